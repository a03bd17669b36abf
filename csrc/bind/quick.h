/* A short cut for small operations, where planning would cost more than the work: contiguous
 * tensors of one shape and one working dtype, which this state alone may touch. Whatever it
 * declines goes the usual way, so it reports no errors. */
#ifndef LTL_QUICK_H
#define LTL_QUICK_H

#include "bind/handle.h"
#include "core/ops.h"
#include "core/scalar.h"

/* Live handles, or NULL where there is a number. */
typedef struct ltl_operands {
  const ltl_handle *handles[LT_MAX_INPUTS];
  lt_scalar numbers[LT_MAX_INPUTS];
} ltl_operands;

/* The elements of a tensor that the short cuts take, or 0. */
int64_t ltl_quick_numel(const ltl_handle *h);

static inline char *ltl_quick_data(const ltl_handle *h) {
  return h->link->storage->data + h->offset * lt_dtype_size(h->dtype);
}

/* Gives the tensor whose shape the result has, and the result's dtype, or NULL. */
const ltl_handle *ltl_quick_model(lt_op op, const ltl_operands *operands, lt_dtype *dtype);

bool ltl_quick_map(lt_op op, const ltl_operands *operands, const ltl_handle *target);

#endif
