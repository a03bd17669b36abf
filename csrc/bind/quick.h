/* A short cut for small operations, where planning would cost more than the work: contiguous
 * tensors of one shape and one working dtype, which this state alone may touch. Whatever it
 * declines goes the usual way, so it reports no errors. */
#ifndef LTL_QUICK_H
#define LTL_QUICK_H

#include "bind/handle.h"
#include "core/ops.h"
#include "core/scalar.h"

/* Past this, planning is no longer what an operation costs. */
#define LTL_QUICK_BYTES 2048

/* Live handles, or NULL where there is a number. */
typedef struct ltl_operands {
  const ltl_handle *handles[LT_MAX_INPUTS];
  lt_scalar numbers[LT_MAX_INPUTS];
} ltl_operands;

/* The elements of a tensor that the short cuts take, or 0. */
LT_INLINE int64_t ltl_quick_numel(const ltl_handle *h) {
  lt_dtype dtype = (lt_dtype)h->dtype;
  int64_t size = lt_dtype_size(dtype), nbytes = h->end - h->offset * size;
  bool suits = h->is_contiguous && h->end > 0 && nbytes <= LTL_QUICK_BYTES &&
               !lt_dtype_is_half(dtype) && ltl_is_direct(h);
  return suits ? nbytes >> __builtin_ctzll((uint64_t)size) : 0;
}

static inline char *ltl_quick_data(const ltl_handle *h) {
  return h->link->storage->data + h->offset * lt_dtype_size(h->dtype);
}

/* Frees and pops a new result, once a finalizer has changed an operand. Gives false. */
bool ltl_drop_result(lua_State *L);

bool ltl_quick_map(lt_op op, const ltl_operands *operands, const ltl_handle *target);

/* Likewise, into a new tensor that it pushes. If it declines, Lua may have run. */
bool ltl_push_quick_map(lua_State *L, lt_op op, const ltl_operands *operands);

#endif
