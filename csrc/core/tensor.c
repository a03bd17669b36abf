#include "core/tensor.h"

#include "core/backend.h"
#include "core/pool.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

lt_text lt_dims_text(int count, const int64_t *values) {
  lt_text text = {"("};
  size_t used = 1;
  for (int i = 0; i < count; i++) {
    used += (size_t)snprintf(text.chars + used, sizeof text.chars - used, "%s%" PRId64,
                             i > 0 ? ", " : "", values[i]);
  }
  text.chars[used] = ')';
  return text;
}

bool lt_tensor_same_shape(const lt_tensor *a, const lt_tensor *b) {
  if (a->ndim != b->ndim) return false;
  for (int d = 0; d < a->ndim; d++) {
    if (a->shape[d] != b->shape[d]) return false;
  }
  return true;
}

static bool product_fits(int64_t a, int64_t b, int64_t *product) {
  return !__builtin_mul_overflow(a, b, product) && *product >= -LT_MAX_BYTES &&
         *product <= LT_MAX_BYTES;
}

lt_status lt_shape_check(lt_context *ctx, lt_dtype dtype, int ndim, const int64_t *shape) {
  int64_t nbytes = lt_dtype_size(dtype);
  for (int d = 0; d < ndim; d++) {
    if (shape[d] < 0) {
      return lt_refuse(ctx, "shape %s has a negative size", lt_dims_text(ndim, shape).chars);
    }
    if (!product_fits(nbytes, lt_max(shape[d], 1), &nbytes)) {
      return lt_refuse(ctx, "shape %s of %s is too large: the limit is 2^53 bytes",
                       lt_dims_text(ndim, shape).chars, lt_dtype_name(dtype));
    }
  }
  return LT_OK;
}

lt_status lt_tensor_set_shape(lt_context *ctx, lt_tensor *t, int ndim, const int64_t *shape) {
  t->ndim = ndim;
  int64_t stride = 1;
  bool fits = true;
  LT_FOR_NDIM(
      ndim, for (int d = NDIM; d-- > 0;) {
        int64_t size = t->shape[d] = shape[d];
        t->strides[d] = stride;
        fits &= size >= 0 && !__builtin_mul_overflow(stride, lt_max(size, 1), &stride);
      });
  return fits && stride <= LT_MAX_BYTES / 8 ? LT_OK : lt_shape_check(ctx, t->dtype, ndim, shape);
}

lt_status lt_tensor_check_layout(lt_context *ctx, const lt_tensor *t) {
  LT_TRY(lt_shape_check(ctx, t->dtype, t->ndim, t->shape));
  int64_t size = lt_dtype_size(t->dtype), reach;
  bool fits = product_fits(t->offset, size, &reach);
  for (int d = 0; fits && d < t->ndim; d++) {
    int64_t step;
    fits = product_fits(t->strides[d], lt_max(t->shape[d] - 1, 1) * size, &step);
    if (fits) reach = lt_abs(reach) + lt_abs(step);
  }
  if (fits && reach <= LT_MAX_BYTES) return LT_OK;
  return lt_refuse(
      ctx, "shape %s with strides %s and offset %" PRId64 " is too large: the limit is 2^53 bytes",
      lt_shape_text(t).chars, lt_dims_text(t->ndim, t->strides).chars, t->offset);
}

lt_status lt_tensor_lay_over(lt_context *ctx, const lt_tensor *t) {
  LT_TRY(lt_tensor_check_layout(ctx, t));
  lt_storage *storage = t->storage;
  lt_span span = lt_tensor_span(t);
  if (t->offset < 0 || span.begin < 0 || span.end > storage->nbytes) {
    return lt_refuse(ctx,
                     "shape %s with strides %s and offset %" PRId64 " reaches bytes %" PRId64
                     " to %" PRId64 ", outside the storage of %" PRId64 " bytes",
                     lt_shape_text(t).chars, lt_dims_text(t->ndim, t->strides).chars, t->offset,
                     span.begin, span.end, storage->nbytes);
  }
  int64_t size = lt_dtype_size(t->dtype);
  if ((uintptr_t)storage->data % (uintptr_t)size != 0) {
    return lt_refuse(ctx, "the storage is misaligned for %s, which needs a multiple of %" PRId64,
                     lt_dtype_name(t->dtype), size);
  }
  if (size > storage->alignment) storage->alignment = (uint8_t)size;
  return LT_OK;
}

typedef struct axis {
  int64_t size, stride;
} axis;

/* Marks each element reached from `at`, and gives whether one was marked already. */
static bool revisits(uint8_t *seen, int64_t at, const axis *axes, int count) {
  if (count == 0) {
    bool was_seen = seen[at / 8] >> (at % 8) & 1;
    seen[at / 8] |= (uint8_t)(1 << (at % 8));
    return was_seen;
  }
  for (int64_t i = 0; i < axes[count - 1].size; i++) {
    if (revisits(seen, at + i * axes[count - 1].stride, axes, count - 1)) return true;
  }
  return false;
}

static lt_status find_self_overlap(lt_context *ctx, const lt_tensor *t, bool *overlaps) {
  axis axes[LT_MAX_DIMS];
  int count = 0;
  *overlaps = false;
  for (int d = 0; d < t->ndim; d++) {
    if (t->shape[d] == 0) return LT_OK;
    if (t->shape[d] == 1) continue;
    axis next = {t->shape[d], lt_abs(t->strides[d])};
    int at = count++;
    for (; at > 0 && axes[at - 1].stride > next.stride; at--) axes[at] = axes[at - 1];
    axes[at] = next;
  }
  /* An axis that steps past all the finer ones is safe. Only the rest needs a search. */
  int tangled = 0;
  int64_t extent = 1, numel = 1, tangled_extent = 0;
  for (int i = 0; i < count; i++) {
    bool interleaves = axes[i].stride < extent;
    extent += (axes[i].size - 1) * axes[i].stride;
    numel *= axes[i].size;
    *overlaps |= numel > extent;
    if (!interleaves) continue;
    tangled = i + 1;
    tangled_extent = extent;
  }
  if (*overlaps || tangled == 0) return LT_OK;
  int64_t nbytes = lt_ceil_div(tangled_extent, 8);
  LT_TRY(lt_quota_charge(ctx, nbytes));
  uint8_t *seen = calloc((size_t)nbytes, 1);
  lt_quota_refund(ctx, nbytes); /* nothing else is allocated before it is freed */
  if (!seen) return lt_fail(ctx, LT_ERROR_MEMORY, "out of memory on cpu: cannot test for overlap");
  *overlaps = revisits(seen, 0, axes, tangled);
  free(seen);
  return LT_OK;
}

lt_status lt_tensor_check_writable(lt_context *ctx, const lt_tensor *t) {
  if (t->storage->is_readonly) return lt_fail(ctx, LT_ERROR_STATE, "the tensor is read-only");
  if (lt_tensor_is_contiguous(t)) return LT_OK;
  bool overlaps;
  LT_TRY(find_self_overlap(ctx, t, &overlaps));
  if (!overlaps) return LT_OK;
  return lt_refuse(ctx,
                   "cannot write through a view that overlaps itself (shape %s, strides %s); "
                   "clone it first",
                   lt_shape_text(t).chars, lt_dims_text(t->ndim, t->strides).chars);
}

lt_status lt_tensor_new(lt_context *ctx, lt_device device, lt_dtype dtype, int ndim,
                        const int64_t *shape, lt_tensor *out) {
  lt_pool *pool;
  LT_TRY(lt_backend_of(device)->open(ctx, device, &pool));
  out->dtype = dtype;
  out->offset = 0;
  LT_TRY(lt_tensor_set_shape(ctx, out, ndim, shape));
  return lt_storage_new(ctx, &LT_POOL_SOURCE(pool), lt_tensor_nbytes(out), false, &out->storage);
}
