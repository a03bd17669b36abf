#include "api/dlpack.h"

#include "api/dlpack_dtype.h"
#include "core/backend.h"
#include "core/streams.h"

#include <stdlib.h>

typedef struct exported {
  union {
    DLManagedTensorVersioned versioned;
    DLManagedTensor legacy;
  };
  lt_storage *storage;
  const lt_context *exporter; /* only ever compared, since it may have closed */
  bool has_unseen_work;
  int64_t dims[]; /* the shape, then the strides */
} exported;

lt_status lta_dlpack_check(lt_context *ctx, const lt_storage *storage, bool depends_on_lua,
                           lta_dlpack_terms terms) {
  if (terms.is_legacy && storage->is_readonly) {
    return lt_refuse(ctx, "the tensor is read-only, which the legacy struct cannot say: use the "
                          "versioned one, or {copy = true}");
  }
  /* A watcher means that some state's Lua objects are behind it, if not the caller's. */
  if ((depends_on_lua || storage->watcher) && !terms.is_borrowed) {
    return lt_refuse(ctx, "the memory depends on a Lua object, and ends when its state closes: use "
                          "{copy = true}, or {borrow = true} if the consumer finishes before then");
  }
  return LT_OK;
}

lt_status lta_dlpack_hand_over(lt_context *ctx, lt_storage *storage, void *handle,
                               lta_dlpack_terms *terms) {
  if (!handle || lt_storage_device(storage) == LT_CPU) return lt_storage_expose(ctx, storage);
  /* The per-thread stream and the legacy one wait for each other. */
  bool is_default = (uintptr_t)handle <= LTA_PER_THREAD_STREAM;
  lt_stream stream;
  LT_TRY(lt_stream_borrow(ctx, lt_storage_device(storage), is_default ? NULL : handle, &stream));
  lt_status status = lt_uses_expose(ctx, storage, stream);
  lt_stream_close(stream, true);
  terms->has_unseen_work = !is_default;
  return status;
}

static void end_export(void *argument) {
  exported *e = *(exported **)argument;
  lt_storage *storage = e->storage;
  /* Consumers let go with work still queued, and may have destroyed their stream since. */
  if (e->has_unseen_work) lt_gpu_synchronize(NULL, lt_storage_device(storage));
  free(e);
  lt_storage_unexport(storage);
  lt_storage_release(NULL, storage);
  lt_contexts_tidy();
}

static void delete_export(exported *e) {
  if (e->has_unseen_work) lt_after_capture(end_export, &e, sizeof(exported *));
  else end_export(&e);
}

static void delete_versioned(DLManagedTensorVersioned *self) { delete_export(self->manager_ctx); }
static void delete_legacy(DLManagedTensor *self) { delete_export(self->manager_ctx); }

static DLDevice device_of(const lt_storage *storage, lta_dlpack_terms terms) {
  lt_device device = lt_storage_device(storage);
  if (device != LT_CPU) return (DLDevice){kDLCUDA, device};
  bool is_pinned = storage->pin == LT_PIN_DRIVER && !terms.hides_pinning;
  return (DLDevice){is_pinned ? kDLCUDAHost : kDLCPU, 0};
}

lt_status lta_dlpack_export(lt_context *ctx, const lt_tensor *t, lta_dlpack_terms terms,
                            void **managed) {
  lt_storage *storage = t->storage;
  exported *e = malloc(sizeof *e + 2 * (size_t)t->ndim * sizeof *e->dims);
  if (!e) return lt_fail(ctx, LT_ERROR_MEMORY, "out of memory on cpu: cannot allocate an export");
  DLTensor described = {.data = lt_tensor_numel(t) > 0 ? lt_tensor_data(t) : NULL,
                        .device = device_of(storage, terms),
                        .ndim = t->ndim,
                        .dtype = lta_dlpack_dtype(t->dtype),
                        .shape = e->dims,
                        .strides = e->dims + t->ndim};
  for (int d = 0; d < t->ndim; d++) {
    described.shape[d] = t->shape[d];
    described.strides[d] = t->strides[d];
  }
  if (terms.is_legacy) {
    e->legacy = (DLManagedTensor){described, e, delete_legacy};
  } else {
    uint64_t flags = (storage->is_readonly ? DLPACK_FLAG_BITMASK_READ_ONLY : 0) |
                     (terms.is_copy ? DLPACK_FLAG_BITMASK_IS_COPIED : 0);
    e->versioned = (DLManagedTensorVersioned){
        {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION}, e, delete_versioned, flags, described};
  }
  e->storage = storage;
  e->exporter = ctx;
  e->has_unseen_work = terms.has_unseen_work;
  lt_storage_retain(storage);
  lt_storage_export(storage);
  *managed = e;
  return LT_OK;
}

lt_storage *lta_dlpack_origin(const void *managed, bool is_legacy, const lt_context **ctx) {
  const DLManagedTensor *legacy = managed;
  const DLManagedTensorVersioned *versioned = managed;
  if (is_legacy ? legacy->deleter != delete_legacy : versioned->deleter != delete_versioned) {
    return NULL;
  }
  const exported *e = is_legacy ? legacy->manager_ctx : versioned->manager_ctx;
  *ctx = e->exporter;
  return e->storage;
}
