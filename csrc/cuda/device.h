/* One GPU, reached through its primary context. */
#ifndef LT_CUDA_DEVICE_H
#define LT_CUDA_DEVICE_H

#include "core/pool.h"
#include "cuda/driver.h"

typedef struct lt_gpu {
  CUcontext context;
  int64_t max_pitch;
  int architecture;    /* 90 for sm_90 */
  unsigned fork_depth; /* of the process that opened it */
} lt_gpu;

/* Valid once the device has been opened. */
const lt_gpu *lt_gpu_of(lt_device device);

/* Loads the driver and retains the context, both for good. */
lt_status lt_gpu_open(lt_context *ctx, lt_device device);

/* Opens the device and makes its context current. lt_gpu_leave brings the host's back. */
lt_status lt_gpu_enter(lt_context *ctx, lt_device device);
void lt_gpu_leave(void);

/* Waits for all of the device's work. It is entered, and LT_LOCK_GPU is held but let go meanwhile.
 * This would end a capture, so none begins until it returns. */
lt_status lt_gpu_drain(lt_context *ctx, lt_device device);

/* Needs LT_LOCK_GPU, and may let go of it likewise. */
void lt_gpu_await_drains(lt_device device);

/* For a release whose own wait has failed. If this fails too the context is lost, and its work. */
void lt_gpu_wait_out(lt_device device);

/* For calls that any context serves: the first one opened, since each costs device memory, and so
 * that host memory is unpinned in the context that pinned it. */
lt_device lt_gpu_any(void);

/* The pool of an open device. */
lt_pool *lt_gpu_pool(lt_device device);
void lt_gpu_create_pool(lt_device device, int64_t total_memory);

#endif
