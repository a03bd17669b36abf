#include "api/dlpack.h"

#include "api/dlpack_dtype.h"
#include "core/backend.h"

#include <inttypes.h>

static lt_status read_dtype(lt_context *ctx, DLDataType given, lt_dtype *out) {
  if (given.lanes != 1) {
    return lt_refuse(ctx, "the dtype has %d lanes, but only 1 is supported", given.lanes);
  }
  for (*out = 0; *out < LT_DTYPE_COUNT; ++*out) {
    DLDataType known = lta_dlpack_dtype(*out);
    if (known.code == given.code && known.bits == given.bits) return LT_OK;
  }
  return lt_refuse(ctx, "the dtype with code %d%s and %d bits is not supported", given.code,
                   given.code == kDLComplex ? " (complex)" : "", given.bits);
}

static lt_status read_device(lt_context *ctx, DLDevice given, lta_dlpack_import *out) {
  int type = (int)given.device_type;
  out->is_pinned = type == kDLCUDAHost;
  out->layout.device = LUATENSOR_CPU;
  if (type == kDLCPU || type == kDLCUDAHost) return LT_OK;
  if (type != kDLCUDA && type != kDLCUDAManaged) {
    return lt_refuse(ctx, "device type %d is not supported: expected 1 (CPU), or 2, 3 or 13 (CUDA)",
                     type);
  }
  if (given.device_id < 0 || given.device_id >= LT_MAX_GPUS) {
    return lt_refuse(ctx, "the CUDA device id is %d, but must be 0 to %d", given.device_id,
                     LT_MAX_GPUS - 1);
  }
  out->layout.device = LUATENSOR_CUDA(given.device_id);
  return LT_OK;
}

static lt_status read_address(lt_context *ctx, const DLTensor *given, void **out) {
  uintptr_t first = 0;
  if (given->data && __builtin_add_overflow((uintptr_t)given->data, given->byte_offset, &first)) {
    return lt_refuse(ctx, "byte_offset %" PRIu64 " reaches past the end of memory",
                     given->byte_offset);
  }
  *out = (void *)first;
  return LT_OK;
}

lt_status lta_dlpack_read(lt_context *ctx, void *managed, bool is_legacy, lta_dlpack_import *out) {
  if (!managed || (uintptr_t)managed % _Alignof(DLTensor) != 0) {
    return lt_refuse(ctx, "the pointer to the DLPack struct is %s",
                     managed ? "misaligned" : "NULL");
  }
  const DLManagedTensorVersioned *versioned = managed;
  if (!is_legacy && versioned->version.major != DLPACK_MAJOR_VERSION) {
    return lt_refuse(ctx,
                     "the DLPack version is %" PRIu32 ".%" PRIu32 ", but only %d.x is supported; a "
                     "DLManagedTensor, which has no version, needs {legacy = true}",
                     versioned->version.major, versioned->version.minor, DLPACK_MAJOR_VERSION);
  }
  const DLTensor *given =
      is_legacy ? &((const DLManagedTensor *)managed)->dl_tensor : &versioned->dl_tensor;
  out->managed = managed;
  out->is_legacy = is_legacy;
  out->layout = (luatensor_layout){.ndim = given->ndim,
                                   .shape = given->shape,
                                   .strides = given->strides,
                                   .is_readonly = !is_legacy &&
                                                  versioned->flags & DLPACK_FLAG_BITMASK_READ_ONLY};
  LT_TRY(read_device(ctx, given->device, out));
  LT_TRY(read_dtype(ctx, given->dtype, &out->layout.dtype));
  LT_TRY(lta_read_layout(ctx, &out->layout, &out->tensor));
  return read_address(ctx, given, &out->first);
}

static void delete_legacy(void *managed) {
  DLManagedTensor *self = managed;
  if (self->deleter) self->deleter(self);
}

static void delete_versioned(void *managed) {
  DLManagedTensorVersioned *self = managed;
  if (self->deleter) self->deleter(self);
}

void lta_dlpack_delete(void *managed, bool is_legacy) {
  if (managed) (is_legacy ? delete_legacy : delete_versioned)(managed);
}

/* A second storage over the same bytes would know nothing of the first one's pending work. */
static lt_status rejoin(lt_context *ctx, lta_dlpack_import *import, lt_storage *origin) {
  lt_tensor *t = &import->tensor;
  t->storage = origin;
  LT_TRY(lt_storage_enter(ctx, origin, 0));
  int64_t distance = (int64_t)((uintptr_t)import->first - (uintptr_t)origin->data);
  if (lt_tensor_numel(t) > 0) t->offset = distance / lt_dtype_size(t->dtype);
  lt_status status = lt_tensor_lay_over(ctx, t);
  if (status == LT_OK) lt_storage_retain(origin);
  lt_storage_leave(origin);
  if (status == LT_OK) lta_dlpack_delete(import->managed, import->is_legacy);
  return status;
}

lt_status lta_dlpack_adopt(lt_context *ctx, lta_dlpack_import *import) {
  void *managed = import->managed;
  const lt_context *exporter;
  lt_storage *origin = lta_dlpack_origin(managed, import->is_legacy, &exporter);
  /* Whoever passed it on may have changed it. */
  if (origin && origin->is_readonly == import->layout.is_readonly &&
      (uintptr_t)import->first % (uintptr_t)lt_dtype_size(import->layout.dtype) == 0) {
    return rejoin(ctx, import, origin);
  }
  /* Only a driver that has started can confirm the pinning. */
  if (import->is_pinned) lt_gpu_count(NULL, &(int){0});
  LT_TRY(lta_wrap(ctx, &import->layout, import->first,
                  import->is_legacy ? delete_legacy : delete_versioned, managed, &import->tensor));
  lta_keep_code(import->is_legacy ? (void (*)(void))((DLManagedTensor *)managed)->deleter
                                  : (void (*)(void))((DLManagedTensorVersioned *)managed)->deleter);
  return LT_OK;
}
