/* A texture has no address, so it is mapped only for the length of a copy. */
#include "core/copy.h"
#include "cuda/gl.h"
#include "cuda/queue.h"

static lt_status find_dtype(lt_context *ctx, CUarray_format format, lt_dtype *out) {
  static const struct {
    CUarray_format first, last;
    lt_dtype dtype;
  } formats[] = {
#define ONE(name, dtype) {CU_AD_FORMAT_##name, CU_AD_FORMAT_##name, dtype}
#define NORMALISED(name, dtype)                                                                    \
  { CU_AD_FORMAT_##name##X1, CU_AD_FORMAT_##name##X4, dtype }
      ONE(UNSIGNED_INT8, LT_UINT8),
      ONE(UNSIGNED_INT16, LT_UINT16),
      ONE(UNSIGNED_INT32, LT_UINT32),
      ONE(SIGNED_INT8, LT_INT8),
      ONE(SIGNED_INT16, LT_INT16),
      ONE(SIGNED_INT32, LT_INT32),
      ONE(HALF, LT_FLOAT16),
      ONE(FLOAT, LT_FLOAT32),
      NORMALISED(UNORM_INT8, LT_UINT8),
      NORMALISED(UNORM_INT16, LT_UINT16),
      NORMALISED(SNORM_INT8, LT_INT8),
      NORMALISED(SNORM_INT16, LT_INT16)};
  for (int i = 0; i < LT_COUNT(formats); i++) {
    *out = formats[i].dtype;
    if (format >= formats[i].first && format <= formats[i].last) return LT_OK;
  }
  return lt_refuse(ctx, "no dtype matches the texture's format, which CUDA numbers %d",
                   (int)format);
}

/* Maps the texture, and notes its form as the driver has it now. */
static lt_status open_array(lt_context *ctx, lt_graphics *texture, CUstream stream, CUarray *out) {
  CUDA_ARRAY_DESCRIPTOR found;
  lt_dtype dtype;
  LT_TRY(lt_gl_map(ctx, texture, stream));
  LT_TRY(LT_CU(ctx, GraphicsSubResourceGetMappedArray, out, texture->resource, 0, 0));
  LT_TRY(LT_CU(ctx, ArrayGetDescriptor, &found, *out));
  LT_TRY(find_dtype(ctx, found.Format, &dtype));
  lt_dims shape = {3, {lt_max((int64_t)found.Height, 1), (int64_t)found.Width, found.NumChannels}};
  texture->form = (lt_form){dtype, texture->device, shape};
  return LT_OK;
}

/* Keeps the first failure. */
static lt_status close_array(lt_context *ctx, lt_graphics *texture, CUstream stream,
                             lt_status status) {
  lt_status unmapped = lt_gl_unmap(status == LT_OK ? ctx : NULL, texture, stream);
  return status == LT_OK ? unmapped : status;
}

lt_status lt_gl_measure_texture(lt_context *ctx, lt_graphics *texture, CUstream stream) {
  CUarray array;
  return close_array(ctx, texture, stream, open_array(ctx, texture, stream, &array));
}

const lt_form *lt_graphics_form(const lt_graphics *texture) { return &texture->form; }

static lt_status check_fits(lt_context *ctx, const lt_form *form, const lt_tensor *t) {
  bool fits = t->dtype == form->dtype && (t->ndim == 3 || (t->ndim == 2 && form->shape.at[2] == 1));
  for (int d = 0; fits && d < t->ndim; d++) fits = t->shape[d] == form->shape.at[d];
  if (fits) return LT_OK;
  return lt_refuse(ctx,
                   "the texture is %s of %s (height, width, channels), but the tensor is %s of %s",
                   lt_dims_text(3, form->shape.at).chars, lt_dtype_name(form->dtype),
                   lt_shape_text(t).chars, lt_dtype_name(t->dtype));
}

static lt_status queue_copy(lt_context *ctx, CUarray array, const lt_tensor *t,
                            bool writes_tensor) {
  size_t height = (size_t)t->shape[0], row = (size_t)lt_tensor_nbytes(t) / height;
  CUdeviceptr data = lt_device_pointer(lt_tensor_data(t));
  CUDA_MEMCPY2D area = writes_tensor ? (CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                                                       .srcArray = array,
                                                       .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                                       .dstDevice = data,
                                                       .dstPitch = row}
                                     : (CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                                       .srcDevice = data,
                                                       .srcPitch = row,
                                                       .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                                       .dstArray = array};
  area.WidthInBytes = row;
  area.Height = height;
  lt_queue *queue;
  LT_TRY(lt_queue_begin(ctx, lt_tensor_device(t), &queue));
  lt_status status = lt_queue_access(ctx, queue, (lt_access){t->storage, writes_tensor});
  if (status == LT_OK) status = LT_CU(ctx, Memcpy2DAsync, &area, lt_queue_stream(queue));
  lt_queue_end();
  return status;
}

/* `t` is contiguous, and on the texture's device. */
static lt_status copy_packed(lt_context *ctx, lt_graphics *texture, CUstream stream,
                             const lt_tensor *t, bool writes_tensor) {
  CUarray array;
  LT_TRY(lt_tensor_enter(ctx, t));
  lt_status status = open_array(ctx, texture, stream, &array);
  if (status == LT_OK) status = check_fits(ctx, &texture->form, t);
  if (status == LT_OK) status = queue_copy(ctx, array, t, writes_tensor);
  lt_storage_leave(t->storage);
  return close_array(ctx, texture, stream, status);
}

static lt_status copy_any(lt_context *ctx, lt_graphics *texture, CUstream stream,
                          const lt_tensor *t, bool writes_tensor) {
  if (lt_tensor_device(t) == texture->device && lt_tensor_is_contiguous(t)) {
    return copy_packed(ctx, texture, stream, t, writes_tensor);
  }
  lt_tensor packed;
  LT_TRY(lt_tensor_new(ctx, texture->device, t->dtype, t->ndim, t->shape, &packed));
  lt_status status = writes_tensor ? LT_OK : lt_copy(ctx, &packed, t, true);
  if (status == LT_OK) status = copy_packed(ctx, texture, stream, &packed, writes_tensor);
  if (status == LT_OK && writes_tensor) status = lt_copy(ctx, t, &packed, false);
  lt_storage_release(ctx, packed.storage);
  return status;
}

lt_status lt_graphics_copy(lt_context *ctx, lt_graphics *texture, const lt_tensor *t,
                           bool writes_tensor) {
  LT_TRY(check_fits(ctx, &texture->form, t));
  if (writes_tensor) LT_TRY(lt_tensor_check_writable(ctx, t));
  CUstream stream;
  LT_TRY(lt_gl_enter(ctx, texture, &stream));
  lt_status status = copy_any(ctx, texture, stream, t, writes_tensor);
  lt_gpu_leave();
  return status;
}
