/* Registering OpenGL objects, and letting them go. Only the driver ever calls OpenGL. */
#include "cuda/gl.h"

#include "core/fusion.h"
#include "core/os.h"
#include "cuda/graph.h"

#include <inttypes.h>
#include <stdlib.h>

enum { GL_TEXTURE_2D = 0x0DE1, GL_DEVICE_LIST_ALL = 1 };

static lt_graphics *_Atomic orphans;

static lt_status find_device(lt_context *ctx, lt_device *out) {
  int count;
  LT_TRY(lt_gpu_count(ctx, &count));
  unsigned found = 0;
  CUdevice handle, other;
  CUresult result = lt_cu.GLGetDevices(&found, &handle, 1, GL_DEVICE_LIST_ALL);
  if (result == CUDA_ERROR_INVALID_GRAPHICS_CONTEXT) {
    return lt_fail(ctx, LT_ERROR_STATE, "no OpenGL context of NVIDIA's is current on this thread");
  }
  if (result != CUDA_ERROR_NO_DEVICE) LT_TRY(lt_driver_check(ctx, "cuGLGetDevices", result));
  for (*out = 0; found > 0 && *out < count; ++*out) {
    LT_TRY(LT_CU(ctx, DeviceGet, &other, *out));
    if (other == handle) return LT_OK;
  }
  return lt_fail(ctx, LT_ERROR_DEVICE, "the current OpenGL context is not on a CUDA device");
}

static void add_orphan(lt_graphics *graphics) {
  graphics->next_orphan = orphans;
  while (!atomic_compare_exchange_weak(&orphans, &graphics->next_orphan, graphics)) continue;
}

/* Gives false if it needs another GL context. Any other failure leaves nothing to try again. All
 * work on its memory is done, so any stream serves. */
static bool end_registration(lt_graphics *graphics) {
  if (lt_gpu_enter(NULL, graphics->device) != LT_OK) return true;
  CUresult result = graphics->is_mapped
                        ? lt_cu.GraphicsUnmapResources(1, &graphics->resource, CU_STREAM_LEGACY)
                        : CUDA_SUCCESS;
  if (result != CUDA_ERROR_INVALID_GRAPHICS_CONTEXT) {
    graphics->is_mapped = false;
    result = LT_RELAXED(lt_cu.GraphicsUnregisterResource(graphics->resource));
  }
  lt_gpu_leave();
  return result != CUDA_ERROR_INVALID_GRAPHICS_CONTEXT;
}

void lt_gl_end_orphans(void) {
  lt_device unused;
  if (!orphans || find_device(NULL, &unused) != LT_OK) return;
  for (lt_graphics *next = atomic_exchange(&orphans, NULL); next;) {
    lt_graphics *graphics = next;
    next = graphics->next_orphan;
    if (end_registration(graphics)) free(graphics);
    else add_orphan(graphics);
  }
}

static void end_orphans_as_chore(void *nothing) {
  (void)nothing;
  lt_gl_end_orphans();
}

void lt_gl_release(void *graphics) {
  if (--((lt_graphics *)graphics)->references > 0) return;
  add_orphan(graphics);
  lt_after_capture(end_orphans_as_chore, &(char){0}, 0);
}

static lt_status check_caller(lt_context *ctx, lt_device *device) {
  LT_TRY(lt_check_not_capturing(ctx, "OpenGL interop"));
  LT_TRY(find_device(ctx, device));
  lt_gl_end_orphans();
  return LT_OK;
}

/* Mapping may wait for OpenGL, so the queue's lock is let go. */
static lt_status enter_stream(lt_context *ctx, lt_device device, CUstream *stream) {
  lt_queue *queue;
  LT_TRY(lt_queue_begin(ctx, device, &queue));
  *stream = lt_queue_stream(queue);
  lt_unlock(LT_LOCK_GPU);
  return LT_OK;
}

lt_status lt_gl_enter(lt_context *ctx, const lt_graphics *graphics, CUstream *stream) {
  lt_device unused;
  LT_TRY(check_caller(ctx, &unused));
  return enter_stream(ctx, graphics->device, stream);
}

lt_status lt_gl_map(lt_context *ctx, lt_graphics *graphics, CUstream stream) {
  if (!graphics->is_mapped)
    LT_TRY(LT_CU(ctx, GraphicsMapResources, 1, &graphics->resource, stream));
  graphics->is_mapped = true;
  return LT_OK;
}

lt_status lt_gl_unmap(lt_context *ctx, lt_graphics *graphics, CUstream stream) {
  if (graphics->is_mapped)
    LT_TRY(LT_CU(ctx, GraphicsUnmapResources, 1, &graphics->resource, stream));
  graphics->is_mapped = false;
  return LT_OK;
}

static lt_status register_object(lt_context *ctx, lt_graphics_kind kind, uint32_t id,
                                 CUgraphicsResource *out) {
  bool is_buffer = kind == LT_GL_BUFFER;
  CUresult result = is_buffer
                        ? LT_RELAXED(lt_cu.GraphicsGLRegisterBuffer(out, id, 0))
                        : LT_RELAXED(lt_cu.GraphicsGLRegisterImage(out, id, GL_TEXTURE_2D, 0));
  if (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_INVALID_HANDLE) {
    return lt_refuse(ctx, "%" PRIu32 " is not %s of the current OpenGL context", id,
                     is_buffer ? "a buffer with data"
                               : "an uncompressed 2-D texture with 1, 2 or 4 colour channels");
  }
  return lt_driver_check(
      ctx, is_buffer ? "cuGraphicsGLRegisterBuffer" : "cuGraphicsGLRegisterImage", result);
}

lt_status lt_graphics_open(lt_context *ctx, lt_graphics_kind kind, uint32_t id, lt_graphics **out) {
  lt_device device;
  CUstream stream;
  LT_TRY(check_caller(ctx, &device));
  LT_TRY(enter_stream(ctx, device, &stream));
  lt_graphics *graphics = *out = calloc(1, sizeof *graphics);
  lt_status status = graphics ? register_object(ctx, kind, id, &graphics->resource)
                              : lt_fail(ctx, LT_ERROR_MEMORY,
                                        "out of memory on cpu: cannot allocate a registration");
  if (status != LT_OK) {
    free(graphics);
  } else {
    graphics->device = device;
    graphics->references = 1;
    if (kind == LT_GL_TEXTURE) status = lt_gl_measure_texture(ctx, graphics, stream);
    if (status != LT_OK) lt_gl_release(graphics);
  }
  lt_gpu_leave();
  return status;
}

lt_status lt_gl_settle(lt_context *ctx, lt_storage *storage) {
  return ctx->fusion && storage->phase == LT_LIVE ? lt_fusion_settle(ctx, storage, true) : LT_OK;
}

void lt_graphics_close(lt_context *ctx, lt_graphics *graphics, bool revokes) {
  if (graphics->storage && revokes) {
    lt_gl_settle(ctx, graphics->storage); /* on failure, that work fails later */
    lt_storage_revoke(graphics->storage, false);
  }
  if (graphics->storage) lt_storage_release(ctx, graphics->storage);
  lt_gl_release(graphics);
}

lt_device lt_graphics_device(const lt_graphics *graphics) { return graphics->device; }
