#include "core/view.h"

#include <inttypes.h>

void lt_view_transpose(lt_tensor *t, int a, int b) {
  int64_t size = t->shape[a], stride = t->strides[a];
  t->shape[a] = t->shape[b];
  t->strides[a] = t->strides[b];
  t->shape[b] = size;
  t->strides[b] = stride;
}

void lt_view_permute(lt_tensor *t, const int *order) {
  int64_t shape[LT_MAX_DIMS], strides[LT_MAX_DIMS];
  for (int d = 0; d < t->ndim; d++) {
    shape[d] = t->shape[order[d]];
    strides[d] = t->strides[order[d]];
  }
  for (int d = 0; d < t->ndim; d++) {
    t->shape[d] = shape[d];
    t->strides[d] = strides[d];
  }
}

void lt_view_move_to_end(lt_tensor *t, unsigned dims) {
  int order[LT_MAX_DIMS] = {0}, others = 0, moved = t->ndim - __builtin_popcount(dims);
  for (int d = 0; d < t->ndim; d++) order[dims >> d & 1 ? moved++ : others++] = d;
  lt_view_permute(t, order);
}

void lt_view_flip(lt_tensor *t, int dim) {
  lt_view_slice(t, dim, t->shape[dim] - 1, t->shape[dim], -1);
}

static void insert_dim(lt_tensor *t, int dim, int64_t size, int64_t stride) {
  for (int d = t->ndim++; d > dim; d--) {
    t->shape[d] = t->shape[d - 1];
    t->strides[d] = t->strides[d - 1];
  }
  t->shape[dim] = size;
  t->strides[dim] = stride;
}

static lt_status check_room(lt_context *ctx, const lt_tensor *t) {
  if (t->ndim < LT_MAX_DIMS) return LT_OK;
  return lt_refuse(ctx, "a tensor has at most %d dimensions", LT_MAX_DIMS);
}

void lt_view_diagonal(lt_tensor *t, int64_t offset, int rows, int columns) {
  offset = lt_max(-t->shape[rows], lt_min(offset, t->shape[columns]));
  int64_t first_row = lt_max(-offset, 0), first_column = lt_max(offset, 0);
  int64_t length = lt_min(t->shape[rows] - first_row, t->shape[columns] - first_column);
  int64_t stride = length > 1 ? t->strides[rows] + t->strides[columns] : 1;
  lt_view_slice(t, rows, first_row, length, 1);
  lt_view_slice(t, columns, first_column, length, 1);
  lt_view_select(t, rows > columns ? rows : columns, 0);
  lt_view_select(t, rows > columns ? columns : rows, 0);
  insert_dim(t, t->ndim, length, stride);
}

lt_status lt_view_unsqueeze(lt_context *ctx, lt_tensor *t, int dim) {
  LT_TRY(check_room(ctx, t));
  insert_dim(t, dim, 1, dim < t->ndim ? lt_max(t->shape[dim], 1) * t->strides[dim] : 1);
  return LT_OK;
}

lt_status lt_view_unfold(lt_context *ctx, lt_tensor *t, int dim, int64_t size, int64_t step) {
  LT_TRY(check_room(ctx, t));
  if (size < 0 || size > t->shape[dim] || step < 1) {
    return lt_refuse(ctx,
                     "cannot take windows of %" PRId64 " every %" PRId64
                     " elements from a dimension of size %" PRId64,
                     size, step, t->shape[dim]);
  }
  insert_dim(t, t->ndim, size, t->strides[dim]);
  lt_view_slice(t, dim, 0, (t->shape[dim] - size) / step + 1, step);
  return lt_tensor_check_layout(ctx, t);
}

lt_status lt_view_expand(lt_context *ctx, lt_tensor *t, const lt_dims *shape) {
  int added = shape->count - t->ndim;
  bool fits = added >= 0;
  for (int d = 0; fits && d < t->ndim; d++) {
    int64_t size = shape->at[d + added];
    fits = size == -1 || size == t->shape[d] || t->shape[d] == 1;
  }
  if (!fits) {
    return lt_refuse(ctx, "shape %s does not broadcast to %s", lt_shape_text(t).chars,
                     lt_dims_text(shape->count, shape->at).chars);
  }
  for (int d = shape->count; d-- > 0;) {
    int64_t size = shape->at[d];
    bool is_kept = d >= added && (size == -1 || size == t->shape[d - added]);
    t->strides[d] = is_kept ? t->strides[d - added] : 0;
    t->shape[d] = is_kept ? t->shape[d - added] : size;
  }
  t->ndim = shape->count;
  return lt_shape_check(ctx, t->dtype, t->ndim, t->shape);
}

/* Recounts a distance in elements of another width. */
static bool rescale(int64_t *count, int64_t from, int64_t to) {
  bool is_whole = *count * from % to == 0;
  *count = *count * from / to;
  return is_whole;
}

lt_status lt_view_dtype(lt_context *ctx, lt_tensor *t, lt_dtype dtype) {
  int64_t from = lt_dtype_size(t->dtype), to = lt_dtype_size(dtype);
  lt_tensor view = *t;
  view.dtype = dtype;
  if (from != to) {
    int last = t->ndim - 1;
    bool fits = last >= 0 && (t->strides[last] == 1 || t->shape[last] <= 1) &&
                rescale(&view.shape[last], from, to) && rescale(&view.offset, from, to);
    for (int d = 0; fits && d < last; d++) {
      fits = rescale(&view.strides[d], from, to) || t->shape[d] <= 1;
    }
    if (!fits) {
      return lt_refuse(ctx,
                       "cannot view %s as %s: the last dimension must be contiguous, and it, the "
                       "strides and the offset must be whole %" PRId64
                       "-byte elements (shape %s, strides %s, offset %" PRId64 ")",
                       lt_dtype_name(t->dtype), lt_dtype_name(dtype), to, lt_shape_text(t).chars,
                       lt_dims_text(t->ndim, t->strides).chars, t->offset);
    }
    view.strides[last] = 1;
  }
  *t = view;
  return lt_tensor_lay_over(ctx, t);
}

lt_status lt_view_resolve_shape(lt_context *ctx, const lt_tensor *t, lt_dims *shape) {
  int64_t numel = lt_tensor_numel(t), known = 1;
  int unknown = -1;
  bool fits = true;
  for (int d = 0; fits && d < shape->count; d++) {
    if (shape->at[d] == -1 && unknown < 0) unknown = d;
    else fits = shape->at[d] >= 0 && !__builtin_mul_overflow(known, shape->at[d], &known);
  }
  if (!fits || (unknown < 0 ? known != numel : known == 0 || numel % known != 0)) {
    return lt_refuse(ctx, "shape %s does not fit the %" PRId64 " elements of shape %s",
                     lt_dims_text(shape->count, shape->at).chars, numel, lt_shape_text(t).chars);
  }
  if (unknown >= 0) shape->at[unknown] = numel / known;
  return numel > 0 ? LT_OK : lt_shape_check(ctx, t->dtype, shape->count, shape->at);
}

bool lt_view_reshape(lt_tensor *t, const lt_dims *shape) {
  if (lt_tensor_is_contiguous(t)) return lt_tensor_set_shape(NULL, t, shape->count, shape->at) == 0;
  /* From the inside out, each new dimension must be cut from one evenly spaced run of elements. */
  int64_t strides[LT_MAX_DIMS], run_left = 1, stride = 1;
  int old = t->ndim - 1;
  for (int d = shape->count; d-- > 0;) {
    int64_t size = shape->at[d];
    for (; run_left % size != 0 && old >= 0; old--) {
      if (t->shape[old] == 1) continue;
      if (run_left == 1) stride = t->strides[old];
      else if (t->strides[old] != stride * run_left) return false;
      run_left *= t->shape[old];
    }
    strides[d] = stride;
    stride *= size;
    run_left /= size;
  }
  t->ndim = shape->count;
  for (int d = 0; d < t->ndim; d++) {
    t->shape[d] = shape->at[d];
    t->strides[d] = strides[d];
  }
  return true;
}
