#include "cuda/device.h"

#include "core/os.h"
#include "cuda/gl.h"
#include "cuda/graph.h"
#include "cuda/matmul.h"

#include <stdatomic.h>

static lt_gpu gpus[LT_MAX_GPUS];
static atomic_bool is_open[LT_MAX_GPUS];
static _Atomic lt_device first_opened;
static int drains[LT_MAX_GPUS]; /* guarded by LT_LOCK_GPU */

const lt_gpu *lt_gpu_of(lt_device device) { return &gpus[device]; }

static lt_status check_exists(lt_context *ctx, lt_device device) {
  int count;
  LT_TRY(lt_gpu_count(ctx, &count));
  if (device < count) return LT_OK;
  return lt_fail(ctx, LT_ERROR_DEVICE, "there is no device cuda:%d: the driver sees %d", device,
                 count);
}

/* Threads that race here each retain the same context, which is never released anyway. */
LT_NOINLINE static lt_status retain_context(lt_context *ctx, lt_device device) {
  LT_TRY(check_exists(ctx, device));
  CUdevice handle;
  CUcontext context;
  size_t total_memory;
  int max_pitch, major, minor;
  LT_TRY(LT_CU(ctx, DeviceGet, &handle, device));
  LT_TRY(LT_CU(ctx, DeviceTotalMem, &total_memory, handle));
  LT_TRY(LT_CU(ctx, DeviceGetAttribute, &max_pitch, CU_DEVICE_ATTRIBUTE_MAX_PITCH, handle));
  LT_TRY(
      LT_CU(ctx, DeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle));
  LT_TRY(
      LT_CU(ctx, DeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, handle));
  LT_TRY(LT_CU(ctx, DevicePrimaryCtxRetain, &context, handle));
  lt_lock(LT_LOCK_GPU);
  if (!is_open[device]) {
    gpus[device] = (lt_gpu){context, max_pitch, 10 * major + minor, lt_os_fork_depth()};
    lt_queue_create_default(device);
    lt_gpu_create_pool(device, (int64_t)total_memory);
    if (!is_open[first_opened]) first_opened = device;
    is_open[device] = true;
  }
  lt_unlock(LT_LOCK_GPU);
  return LT_OK;
}

lt_status lt_gpu_open(lt_context *ctx, lt_device device) {
  if (is_open[device] && gpus[device].fork_depth == lt_os_fork_depth()) return LT_OK;
  return retain_context(ctx, device);
}

lt_status lt_gpu_enter(lt_context *ctx, lt_device device) {
  LT_TRY(lt_gpu_open(ctx, device));
  return LT_CU(ctx, CtxPushCurrent, gpus[device].context);
}

void lt_gpu_leave(void) {
  /* A pop may succeed and still report an earlier error. Another would then take the host's. */
  CUcontext popped = NULL;
  if (lt_cu.CtxPopCurrent(&popped) != CUDA_SUCCESS && !popped) lt_cu.CtxPopCurrent(&popped);
}

lt_device lt_gpu_any(void) { return first_opened; }

lt_status lt_gpu_drain(lt_context *ctx, lt_device device) {
  drains[device]++;
  lt_unlock(LT_LOCK_GPU);
  CUresult result = lt_cu.CtxSynchronize();
  lt_lock(LT_LOCK_GPU);
  if (--drains[device] == 0) lt_wake_all(LT_LOCK_GPU);
  return lt_driver_check(ctx, "cuCtxSynchronize", result);
}

void lt_gpu_await_drains(lt_device device) {
  while (drains[device] > 0) lt_sleep_on(LT_LOCK_GPU);
}

void lt_gpu_wait_out(lt_device device) {
  if (lt_gpu_enter(NULL, device) != LT_OK) return;
  lt_lock(LT_LOCK_GPU);
  lt_gpu_drain(NULL, device);
  lt_queue_end();
}

lt_status lt_gpu_synchronize(lt_context *ctx, lt_device device) {
  LT_TRY(lt_check_not_capturing(ctx, "synchronising"));
  LT_TRY(lt_gpu_enter(ctx, device));
  lt_lock(LT_LOCK_GPU);
  lt_status status =
      lt_gpu_captures(device)
          ? lt_fail(ctx, LT_ERROR_STATE,
                    "%s cannot be synchronised while another Lua state is capturing a graph on it",
                    lt_device_text(device).chars)
          : lt_gpu_drain(ctx, device);
  lt_queue_end();
  return status;
}

void lt_gpu_go_idle(void) {
  if (!lt_gpu_started_version()) return;
  lt_gl_end_orphans();
  lt_cublas_go_idle();
  lt_kernels_unload();
  lt_uses_go_idle();
  for (int slot = 0; slot < LT_MAX_QUEUES; slot++) {
    if (lt_queues[slot]) lt_queue_go_idle(lt_queues[slot]);
  }
}

lt_status lt_gpu_synchronize_all(lt_context *ctx) {
  for (lt_device device = 0; device < LT_MAX_GPUS; device++) {
    if (device == lt_gpu_any() || is_open[device]) LT_TRY(lt_gpu_synchronize(ctx, device));
  }
  return LT_OK;
}

lt_status lt_gpu_describe(lt_context *ctx, lt_device device, lt_gpu_properties *out) {
  LT_TRY(check_exists(ctx, device));
  CUdevice handle;
  size_t total_memory;
  LT_TRY(LT_CU(ctx, DeviceGet, &handle, device));
  LT_TRY(LT_CU(ctx, DeviceGetName, out->name, sizeof out->name, handle));
  LT_TRY(LT_CU(ctx, DeviceTotalMem, &total_memory, handle));
  out->total_memory = (int64_t)total_memory;
  LT_TRY(LT_CU(ctx, DeviceGetAttribute, &out->major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
               handle));
  LT_TRY(LT_CU(ctx, DeviceGetAttribute, &out->minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
               handle));
  return LT_CU(ctx, DeviceGetAttribute, &out->multiprocessors,
               CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, handle);
}
