/* A tensor is a layout over a storage. The struct owns nothing: whoever made it holds the
 * reference. Dimensions and indices start at 0 here. */
#ifndef LT_TENSOR_H
#define LT_TENSOR_H

#include "core/dtype.h"
#include "core/storage.h"

typedef struct lt_tensor {
  lt_storage *storage;
  int64_t offset; /* in elements, as the strides are */
  lt_dtype dtype;
  int ndim;
  int64_t shape[LT_MAX_DIMS], strides[LT_MAX_DIMS];
} lt_tensor;

/* Sizes, strides or indices: one number for each dimension. */
typedef struct lt_dims {
  int count;
  int64_t at[LT_MAX_DIMS];
} lt_dims;

/* The bytes of its storage that a tensor can reach. Both are 0 when it has no elements. */
typedef struct lt_span {
  int64_t begin, end;
} lt_span;

/* Runs a statement with NDIM equal to `ndim`, as a constant for vectors and matrices. Loops over so
 * few dimensions cost several times what their bodies do. */
#define LT_FOR_NDIM(ndim, ...)                                                                     \
  do {                                                                                             \
    const int NDIM = (ndim);                                                                       \
    if (NDIM == 2) { /* NOLINT(bugprone-branch-clone) */                                           \
      __VA_ARGS__;                                                                                 \
    } else if (NDIM == 1) {                                                                        \
      __VA_ARGS__;                                                                                 \
    } else {                                                                                       \
      __VA_ARGS__;                                                                                 \
    }                                                                                              \
  } while (0)

lt_text lt_dims_text(int count, const int64_t *values);

static inline lt_text lt_shape_text(const lt_tensor *t) { return lt_dims_text(t->ndim, t->shape); }

/* Quicker than assignment, which moves all 16 dimensions. */
static inline void lt_tensor_assign(lt_tensor *to, const lt_tensor *from) {
  to->storage = from->storage;
  to->offset = from->offset;
  to->dtype = from->dtype;
  to->ndim = from->ndim;
  LT_FOR_NDIM(
      from->ndim, for (int d = 0; d < NDIM; d++) {
        to->shape[d] = from->shape[d];
        to->strides[d] = from->strides[d];
      });
}

static inline int64_t lt_tensor_numel(const lt_tensor *t) {
  int64_t numel = 1;
  LT_FOR_NDIM(t->ndim, for (int d = 0; d < NDIM; d++) numel *= t->shape[d]);
  return numel;
}

static inline int64_t lt_tensor_nbytes(const lt_tensor *t) {
  return lt_tensor_numel(t) * lt_dtype_size(t->dtype);
}

static inline lt_device lt_tensor_device(const lt_tensor *t) {
  return lt_storage_device(t->storage);
}

static inline lt_span lt_tensor_span(const lt_tensor *t) {
  int64_t lowest = t->offset, highest = t->offset, size = lt_dtype_size(t->dtype);
  LT_FOR_NDIM(
      t->ndim, for (int d = 0; d < NDIM; d++) {
        if (t->shape[d] == 0) return (lt_span){0, 0};
        int64_t reach = (t->shape[d] - 1) * t->strides[d];
        lowest += lt_min(reach, 0);
        highest += lt_max(reach, 0);
      });
  return (lt_span){lowest * size, (highest + 1) * size};
}

/* The first element of an entered tensor that has one. */
static inline char *lt_tensor_data(const lt_tensor *t) {
  return t->storage->data + t->offset * lt_dtype_size(t->dtype);
}

static inline lt_status lt_tensor_enter(lt_context *ctx, const lt_tensor *t) {
  return lt_storage_enter(ctx, t->storage, lt_tensor_span(t).end);
}

static inline lt_status lt_tensor_enter_to_read(lt_context *ctx, const lt_tensor *t) {
  return lt_storage_enter_to_read(ctx, t->storage, lt_tensor_span(t).end);
}

static inline bool lt_tensor_is_contiguous(const lt_tensor *t) {
  int64_t expected = 1;
  bool in_order = true;
  for (int d = t->ndim; d-- > 0;) {
    in_order &= t->shape[d] == 1 || t->strides[d] == expected;
    expected *= t->shape[d];
  }
  return in_order || expected == 0;
}

bool lt_tensor_same_shape(const lt_tensor *a, const lt_tensor *b);

/* Refuses negative sizes, and products past LT_MAX_BYTES even where another size is 0. */
lt_status lt_shape_check(lt_context *ctx, lt_dtype dtype, int ndim, const int64_t *shape);

/* Gives `t` a checked shape and row-major strides. Its dtype must be set. */
lt_status lt_tensor_set_shape(lt_context *ctx, lt_tensor *t, int ndim, const int64_t *shape);

/* Checks that arithmetic on a layout from outside cannot overflow. Needs no storage. */
lt_status lt_tensor_check_layout(lt_context *ctx, const lt_tensor *t);

/* Checks that as well, and that the layout lies aligned within its storage. */
lt_status lt_tensor_lay_over(lt_context *ctx, const lt_tensor *t);

/* Refuses read-only memory, and a view in which two indices name one element. */
lt_status lt_tensor_check_writable(lt_context *ctx, const lt_tensor *t);

/* A contiguous tensor with a new storage, whose reference the caller releases. */
lt_status lt_tensor_new(lt_context *ctx, lt_device device, lt_dtype dtype, int ndim,
                        const int64_t *shape, lt_tensor *out);

#endif
