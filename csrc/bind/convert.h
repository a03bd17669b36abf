#ifndef LTL_CONVERT_H
#define LTL_CONVERT_H

#include "bind/allocation.h"

/* Pushes a contiguous copy of `source`, a layout over the storage of the handle `h`. */
ltl_handle *ltl_push_copy(lua_State *L, const ltl_handle *h, const lt_tensor *source,
                          const ltl_placement *placement, bool non_blocking);

/* lt_copy between layouts over two handles, trying again if memory runs out. */
lt_status ltl_copy(lua_State *L, const ltl_handle *target_handle, const lt_tensor *target,
                   const ltl_handle *source_handle, const lt_tensor *source, bool non_blocking);

static inline ltl_placement ltl_placement_like(const lt_tensor *t) {
  return (ltl_placement){.dtype = t->dtype, .device = lt_tensor_device(t)};
}

#endif
