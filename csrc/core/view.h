/* Each function turns `t` into a view of the same storage. The caller has checked that dimensions
 * and indices are in range; whatever depends on sizes is checked here. After a failure `t` is
 * unspecified. */
#ifndef LT_VIEW_H
#define LT_VIEW_H

#include "core/tensor.h"

/* `length` elements from `first`, `step` apart. */
static inline void lt_view_slice(lt_tensor *t, int dim, int64_t first, int64_t length,
                                 int64_t step) {
  if (length > 0) t->offset += first * t->strides[dim];
  if (length > 1) t->strides[dim] *= step;
  t->shape[dim] = length;
}

static inline void lt_view_select(lt_tensor *t, int dim, int64_t index) {
  t->offset += index * t->strides[dim];
  t->ndim--;
  for (int d = dim; d < t->ndim; d++) {
    t->shape[d] = t->shape[d + 1];
    t->strides[d] = t->strides[d + 1];
  }
}

void lt_view_transpose(lt_tensor *t, int a, int b);
void lt_view_permute(lt_tensor *t, const int *order);

/* Puts the dimensions that are set in `dims` after the others. */
void lt_view_move_to_end(lt_tensor *t, unsigned dims);

void lt_view_flip(lt_tensor *t, int dim);
void lt_view_diagonal(lt_tensor *t, int64_t offset, int rows, int columns);
lt_status lt_view_unsqueeze(lt_context *ctx, lt_tensor *t, int dim);
lt_status lt_view_unfold(lt_context *ctx, lt_tensor *t, int dim, int64_t size, int64_t step);

/* A size of -1 keeps the dimension as it is. */
lt_status lt_view_expand(lt_context *ctx, lt_tensor *t, const lt_dims *shape);

/* Reads the same bytes as another dtype; the last dimension makes up for a different width. */
lt_status lt_view_dtype(lt_context *ctx, lt_tensor *t, lt_dtype dtype);

/* Replaces a size of -1, and checks that the shape holds as many elements as `t`. */
lt_status lt_view_resolve_shape(lt_context *ctx, const lt_tensor *t, lt_dims *shape);

/* Takes a resolved shape. Gives false, with `t` unchanged, if no strides can express it. */
bool lt_view_reshape(lt_tensor *t, const lt_dims *shape);

#endif
