/* Making and resizing storages for Lua: pacing the collector, calling Lua allocators, and trying
 * again when memory runs out. Everything here may run Lua. */
#ifndef LTL_ALLOCATION_H
#define LTL_ALLOCATION_H

#include "bind/handle.h"
#include "bind/options.h"

/* What a new tensor holds, and where. */
typedef struct ltl_placement {
  lt_dtype dtype;
  lt_device device;
  bool is_pinned;
  int allocator;        /* a stack index, or 0 */
  bool may_be_deferred; /* its one writer can be fused */
} ltl_placement;

#define LTL_PLACEMENT_OPTIONS                                                                      \
  (LTL_ALLOW(dtype) | LTL_ALLOW(device) | LTL_ALLOW(pinned) | LTL_ALLOW(allocator))

/* Reads the options that end a constructor's arguments. */
ltl_placement ltl_check_placement(lua_State *L, int index, lt_dtype dtype, lt_device device);

/* Pushes a contiguous tensor with a storage of its own, and describes it in `t`. */
ltl_handle *ltl_push_new_tensor(lua_State *L, const ltl_placement *placement, int ndim,
                                const int64_t *shape, bool zeroed, lt_tensor *t);

/* Resizes the storage of the handle at `index`, which may be freed by the time this returns. */
void ltl_resize_storage(lua_State *L, int index, const ltl_handle *h, int64_t nbytes);

/* Collects garbage and empties the caches. Gives true. */
bool ltl_make_room(lua_State *L);

/* Runs the statement that follows, which sets `status`, and if memory ran out, once more after
 * making room. */
#define LTL_RETRYING(L, status)                                                                    \
  for (int attempt = 0;                                                                            \
       attempt == 0 || (attempt == 1 && (status) == LT_ERROR_MEMORY && ltl_make_room(L));          \
       attempt++)

/* Runs `write`, a core call that fills the new tensor at `index`, making room if it must: a GPU
 * needs memory for kernels and stages too. A failure frees the tensor, and raises. */
#define LTL_WRITE_RESULT(L, index, write)                                                          \
  do {                                                                                             \
    lt_status written;                                                                             \
    LTL_RETRYING (L, written) {                                                                    \
      if (attempt > 0) ltl_check_usable(L, lua_touserdata(L, index));                              \
      written = (write);                                                                           \
    }                                                                                              \
    ltl_check_result(L, index, written);                                                           \
  } while (0)

/* The failure of ltl_new_link. */
lt_status ltl_no_link(lt_context *ctx);

/* ltl_new_link, but raises if there is no memory. */
ltl_link *ltl_check_new_link(lua_State *L, ltl_state *state);

/* Takes the status of finding a storage for a new link. On failure discards the link. */
void ltl_attach_or_raise(lua_State *L, ltl_handle *h, ltl_link *link, lt_status status);

#endif
