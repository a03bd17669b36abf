/* A mapped OpenGL buffer is a storage of foreign memory, which unmapping revokes. */
#include "cuda/gl.h"
#include "cuda/queue.h"

static lt_status wrap(lt_context *ctx, lt_graphics *buffer, lt_tensor *t) {
  CUdeviceptr address;
  size_t size;
  LT_TRY(LT_CU(ctx, GraphicsResourceGetMappedPointer, &address, &size, buffer->resource));
  /* This counts the mapping as foreign work on the current stream, which other streams follow. */
  LT_TRY(
      lt_storage_wrap(ctx, buffer->device, (void *)(uintptr_t)address, (int64_t)size, &t->storage));
  lt_status status = lt_tensor_lay_over(ctx, t);
  if (status != LT_OK) {
    lt_storage_release(ctx, t->storage);
    return status;
  }
  buffer->references++;
  lt_storage_set_deleter(t->storage, lt_gl_release, buffer);
  lt_storage_retain(t->storage);
  buffer->storage = t->storage;
  return LT_OK;
}

lt_status lt_graphics_map(lt_context *ctx, lt_graphics *buffer, lt_tensor *t) {
  if (buffer->storage) return lt_fail(ctx, LT_ERROR_STATE, "the buffer is already mapped");
  CUstream stream;
  LT_TRY(lt_gl_enter(ctx, buffer, &stream));
  lt_status status = lt_gl_map(ctx, buffer, stream);
  if (status == LT_OK) status = wrap(ctx, buffer, t);
  if (status != LT_OK) lt_gl_unmap(NULL, buffer, stream);
  lt_gpu_leave();
  return status;
}

static lt_status check_unexported(lt_context *ctx, const lt_storage *storage) {
  if (!lt_storage_is_exported(storage)) return LT_OK;
  return lt_fail(ctx, LT_ERROR_STATE,
                 "an FFI pointer, an export or a graph still holds the buffer's memory");
}

static lt_status follow_uses(lt_context *ctx, lt_storage *storage) {
  lt_queue *queue;
  LT_TRY(lt_queue_begin(ctx, lt_storage_device(storage), &queue));
  lt_status status = lt_queue_order_access(ctx, queue, (lt_access){storage, true});
  lt_queue_end();
  return status;
}

static lt_status hand_back(lt_context *ctx, lt_graphics *buffer, CUstream stream) {
  lt_storage *storage = buffer->storage;
  LT_TRY(check_unexported(ctx, storage));
  LT_TRY(lt_gl_settle(ctx, storage));
  lt_storage_stop(storage);
  LT_TRY(check_unexported(ctx, storage)); /* by another thread, just now */
  LT_TRY(follow_uses(ctx, storage));
  LT_TRY(lt_gl_unmap(ctx, buffer, stream));
  /* The driver orders OpenGL after that work, so the release need not wait for it. */
  lt_uses_close(&storage->uses, false);
  storage->uses.latest = 0;
  lt_storage_revoke(storage, false);
  lt_storage_release(ctx, storage);
  buffer->storage = NULL;
  return LT_OK;
}

lt_status lt_graphics_unmap(lt_context *ctx, lt_graphics *buffer) {
  if (!buffer->storage) return lt_fail(ctx, LT_ERROR_STATE, "the buffer is not mapped");
  CUstream stream;
  LT_TRY(lt_gl_enter(ctx, buffer, &stream));
  lt_status status = hand_back(ctx, buffer, stream);
  lt_gpu_leave();
  return status;
}

const lt_storage *lt_graphics_storage(const lt_graphics *buffer) { return buffer->storage; }
