/* Making, viewing, describing and releasing the handles of C callers. */
#include "api/api.h"

#include "core/backend.h"
#include "core/fusion.h"
#include "core/pool.h"
#include "core/view.h"

#include <inttypes.h>

_Static_assert(sizeof(luatensor_tensor) <= LT_SMALL_STORAGE_SIZE, "a handle fits a small record");

lt_status lta_new_handle(lt_context *ctx, luatensor_tensor **out) {
  *out = lt_recycler_take(&ctx->small_storages, LT_SMALL_STORAGE_SIZE);
  if (!*out) return lt_fail(ctx, LT_ERROR_MEMORY, "out of memory on cpu: cannot allocate a handle");
  (*out)->tensor.storage = NULL;
  (*out)->is_exported = false;
  return LT_OK;
}

static void unexport(luatensor_tensor *t) {
  if (t->is_exported) lt_storage_unexport(t->tensor.storage);
  t->is_exported = false;
}

void luatensor_release(luatensor_context *ctx, luatensor_tensor *t) {
  if (!t) return;
  unexport(t);
  if (t->tensor.storage) lt_storage_release(ctx, t->tensor.storage);
  if (ctx && ctx->is_open) lt_recycler_put(&ctx->small_storages, t, LT_SMALL_STORAGE_SIZE);
  else free(t);
  if (!ctx) lt_contexts_tidy();
}

lt_status lta_deliver(lt_context *ctx, lt_status status, luatensor_tensor *handle,
                      luatensor_tensor **out) {
  if (status == LT_OK) *out = handle;
  else luatensor_release(ctx, handle);
  return status;
}

lt_status lta_read_layout(lt_context *ctx, const luatensor_layout *layout, lt_tensor *t) {
  if ((unsigned)layout->dtype >= LT_DTYPE_COUNT) {
    return lt_refuse(ctx, "unknown dtype %d", (int)layout->dtype);
  }
  if (layout->ndim < 0 || layout->ndim > LT_MAX_DIMS) {
    return lt_refuse(ctx, "ndim must be from 0 to %d, got %d", LT_MAX_DIMS, layout->ndim);
  }
  if (layout->ndim > 0 && !layout->shape) {
    return lt_refuse(ctx, "the shape is NULL, but ndim is %d", layout->ndim);
  }
  t->dtype = layout->dtype;
  t->offset = 0;
  LT_TRY(lt_tensor_set_shape(ctx, t, layout->ndim, layout->shape));
  if (!layout->strides) return LT_OK;
  for (int d = 0; d < t->ndim; d++) t->strides[d] = layout->strides[d];
  return lt_tensor_check_layout(ctx, t);
}

static lt_status allocate(lt_context *ctx, const luatensor_layout *layout, bool zeroed,
                          lt_tensor *t) {
  if (layout->strides || layout->is_readonly) {
    return lt_refuse(ctx, "a new tensor is contiguous and writable, but the layout %s",
                     layout->strides ? "has strides" : "is read-only");
  }
  lt_device device;
  lt_pool *pool;
  LT_TRY(lta_read_layout(ctx, layout, t));
  LT_TRY(lta_read_device(ctx, layout->device, &device));
  LT_TRY(lt_backend_of(device)->open(ctx, device, &pool));
  return lt_storage_new(ctx, &LT_POOL_SOURCE(pool), lt_tensor_nbytes(t), zeroed, &t->storage);
}

static lt_status create(lt_context *ctx, const luatensor_layout *layout, bool zeroed,
                        luatensor_tensor **out) {
  luatensor_tensor *made;
  LT_TRY(lta_new_handle(ctx, &made));
  return lta_deliver(ctx, allocate(ctx, layout, zeroed, &made->tensor), made, out);
}

lt_status luatensor_empty(luatensor_context *ctx, const luatensor_layout *layout,
                          luatensor_tensor **out) {
  LTA_NEED_RESULT(out);
  LTA_NEED(ctx);
  LTA_NEED(layout);
  LTA_TRY(ctx, create(ctx, layout, false, out));
  return LT_OK;
}

lt_status luatensor_zeros(luatensor_context *ctx, const luatensor_layout *layout,
                          luatensor_tensor **out) {
  LTA_NEED_RESULT(out);
  LTA_NEED(ctx);
  LTA_NEED(layout);
  LTA_TRY(ctx, create(ctx, layout, true, out));
  return LT_OK;
}

lt_status lta_wrap(lt_context *ctx, const luatensor_layout *layout, void *data,
                   luatensor_deleter *deleter, void *user, lt_tensor *t) {
  lt_device device;
  LT_TRY(lta_read_device(ctx, layout->device, &device));
  lt_span span = lt_tensor_span(t);
  int64_t size = lt_dtype_size(t->dtype), nbytes = span.end - span.begin;
  uintptr_t address = (uintptr_t)data;
  if (nbytes > 0 && !data) {
    return lt_refuse(ctx, "the address is NULL, but shape %s has elements", lt_shape_text(t).chars);
  }
  if (nbytes > 0 &&
      (address <= (uintptr_t)-span.begin || address + (uintptr_t)span.end < address)) {
    return lt_refuse(ctx, "shape %s with strides %s reaches past an end of memory",
                     lt_shape_text(t).chars, lt_dims_text(t->ndim, t->strides).chars);
  }
  if (nbytes > 0 && address % (uintptr_t)size != 0) {
    return lt_refuse(ctx, "the address is misaligned for %s, which needs a multiple of %" PRId64,
                     lt_dtype_name(t->dtype), size);
  }
  char *start = nbytes > 0 ? (char *)data + span.begin : NULL;
  LT_TRY(lt_storage_wrap(ctx, device, start, nbytes, &t->storage));
  if (span.begin < 0) t->offset = -span.begin / size;
  t->storage->is_readonly = layout->is_readonly;
  lta_keep_code((void (*)(void))deleter);
  lt_storage_set_deleter(t->storage, deleter, user);
  return LT_OK;
}

lt_status luatensor_wrap(luatensor_context *ctx, const luatensor_layout *layout, void *data,
                         luatensor_deleter *deleter, void *user, luatensor_tensor **out) {
  LTA_NEED_RESULT(out);
  LTA_NEED(ctx);
  LTA_NEED(layout);
  luatensor_tensor *made;
  LTA_TRY(ctx, lta_new_handle(ctx, &made));
  lt_status status = lta_read_layout(ctx, layout, &made->tensor);
  if (status == LT_OK) status = lta_wrap(ctx, layout, data, deleter, user, &made->tensor);
  LTA_TRY(ctx, lta_deliver(ctx, status, made, out));
  return LT_OK;
}

static lt_status new_view(lt_context *ctx, const lt_tensor *view, luatensor_tensor **out) {
  LT_TRY(lt_storage_check(ctx, view->storage, 0));
  LT_TRY(lta_new_handle(ctx, out));
  lt_tensor_assign(&(*out)->tensor, view);
  lt_storage_retain(view->storage);
  return LT_OK;
}

static lt_status place_view(lt_context *ctx, const lt_tensor *t, int64_t byte_offset,
                            lt_tensor *view) {
  int64_t size = lt_dtype_size(view->dtype), first = t->offset * lt_dtype_size(t->dtype);
  if (__builtin_add_overflow(first, byte_offset, &first) || first % size != 0) {
    return lt_refuse(ctx, "byte_offset %" PRId64 " does not lead to an aligned %s", byte_offset,
                     lt_dtype_name(view->dtype));
  }
  view->storage = t->storage;
  view->offset = lt_tensor_numel(view) > 0 ? first / size : 0;
  return lt_tensor_lay_over(ctx, view);
}

lt_status luatensor_view(luatensor_context *ctx, const luatensor_tensor *t,
                         const luatensor_layout *layout, int64_t byte_offset,
                         luatensor_tensor **out) {
  LTA_NEED_RESULT(out);
  LTA_NEED(ctx);
  LTA_NEED(t);
  lt_tensor view;
  if (layout) LTA_TRY(ctx, lta_read_layout(ctx, layout, &view));
  else lt_tensor_assign(&view, &t->tensor);
  if (layout || byte_offset) LTA_TRY(ctx, place_view(ctx, &t->tensor, byte_offset, &view));
  LTA_TRY(ctx, new_view(ctx, &view, out));
  return LT_OK;
}

lt_status luatensor_narrow(luatensor_context *ctx, const luatensor_tensor *t, int dim,
                           int64_t first, int64_t length, luatensor_tensor **out) {
  LTA_NEED_RESULT(out);
  LTA_NEED(ctx);
  LTA_NEED(t);
  lt_tensor view;
  lt_tensor_assign(&view, &t->tensor);
  if (dim < 0 || dim >= view.ndim || first < 0 || length < 0 || length > view.shape[dim] - first) {
    return lta_fail(LT_ERROR_ARGUMENT,
                    "%" PRId64 " elements from %" PRId64 " of dimension %d are not within shape %s",
                    length, first, dim, lt_shape_text(&view).chars);
  }
  lt_view_slice(&view, dim, first, length, 1);
  LTA_TRY(ctx, new_view(ctx, &view, out));
  return LT_OK;
}

lt_status luatensor_revoke(luatensor_context *ctx, luatensor_tensor *t, bool *is_released) {
  LTA_NEED_RESULT(is_released);
  LTA_NEED(ctx);
  LTA_NEED(t);
  lt_storage *storage = t->tensor.storage;
  if (ctx->fusion && storage->phase == LT_LIVE) LTA_TRY(ctx, lt_fusion_settle(ctx, storage, true));
  unexport(t);
  *is_released = lt_storage_revoke(storage, false);
  return LT_OK;
}

lt_status luatensor_describe(const luatensor_tensor *t, luatensor_layout *out) {
  LTA_NEED(t);
  LTA_NEED(out);
  const lt_tensor *own = &t->tensor;
  *out = (luatensor_layout){own->dtype,
                            own->ndim,
                            own->shape,
                            own->strides,
                            lta_public_device(lt_tensor_device(own)),
                            own->storage->is_readonly};
  return LT_OK;
}

lt_status luatensor_data(luatensor_context *ctx, luatensor_tensor *t, void **out) {
  LTA_NEED_RESULT(out);
  LTA_NEED(ctx);
  LTA_NEED(t);
  lt_storage *storage = t->tensor.storage;
  LTA_TRY(ctx, lt_tensor_enter(ctx, &t->tensor));
  lt_status status = lt_storage_expose(ctx, storage);
  if (status == LT_OK) {
    if (!t->is_exported) lt_storage_export(storage);
    t->is_exported = true;
    if (lt_tensor_numel(&t->tensor) > 0) *out = lt_tensor_data(&t->tensor);
  }
  lt_storage_leave(storage);
  LTA_TRY(ctx, status);
  return LT_OK;
}
