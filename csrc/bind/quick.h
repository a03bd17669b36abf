/* A short cut for where planning would cost more than the work: contiguous tensors of one shape and
 * one working dtype. Small ones that this state alone may touch need no job either. Whatever it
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
  ltl_handle *handles[LT_MAX_INPUTS];
  lt_scalar numbers[LT_MAX_INPUTS];
} ltl_operands;

/* The elements of a tensor that is contiguous and of a working dtype, or 0. */
LT_INLINE int64_t ltl_plain_numel(const ltl_handle *h) {
  lt_dtype dtype = (lt_dtype)h->dtype;
  bool suits = h->is_contiguous && h->end > 0 && !lt_dtype_is_half(dtype);
  return suits ? (h->end >> __builtin_ctzll((uint64_t)lt_dtype_size(dtype))) - h->offset : 0;
}

/* Likewise if it is small, and needs no job. */
LT_INLINE int64_t ltl_quick_numel(const ltl_handle *h) {
  bool suits = h->end - h->offset * lt_dtype_size(h->dtype) <= LTL_QUICK_BYTES && ltl_is_direct(h);
  return suits ? ltl_plain_numel(h) : 0;
}

static inline char *ltl_quick_data(const ltl_handle *h) {
  return h->link->storage->data + h->offset * lt_dtype_size(h->dtype);
}

/* Frees and pops a new result, once a finalizer has changed an operand. Gives false. */
bool ltl_drop_result(lua_State *L);

/* For an op that need not be recorded. */
bool ltl_quick_map(lt_op op, const ltl_operands *operands, const ltl_handle *target);

/* Likewise, into a new tensor that it pushes. If it declines, Lua may have run. */
bool ltl_push_quick_map(lua_State *L, lt_op op, const ltl_operands *operands);

#endif
