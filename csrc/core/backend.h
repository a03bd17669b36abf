/* What the core asks of a device. csrc/cpu and csrc/cuda implement it. */
#ifndef LT_BACKEND_H
#define LT_BACKEND_H

#include "core/allocator.h"

typedef struct lt_compute lt_compute;
typedef struct lt_plan lt_plan;
typedef struct lt_pool lt_pool;

/* Operands arrive entered, with broadcasting and overlap settled. Each backend orders its work
 * after what is pending on them. */
typedef struct lt_backend {
  /* Fails, saying why, if there is no such device. */
  lt_status (*open)(lt_context *ctx, lt_device device, lt_pool **pool);
  /* Operand 1 into operand 0, converting. May rearrange the plan. */
  lt_status (*copy)(lt_context *ctx, lt_plan *plan, bool non_blocking);
  const lt_compute *compute;
} lt_backend;

extern const lt_backend lt_cpu_backend, lt_cuda_backend;

static inline const lt_backend *lt_backend_of(lt_device device) {
  return device == LT_CPU ? &lt_cpu_backend : &lt_cuda_backend;
}

lt_text lt_device_text(lt_device device);

/* Reads "cpu", "cuda" or "cuda:N". Does not start the device. */
lt_status lt_device_parse(lt_context *ctx, const char *name, size_t length, lt_device *out);

/* Host memory needs the following of the GPU's driver too. */

/* Loads the driver on first use. */
lt_status lt_gpu_count(lt_context *ctx, int *count);

typedef struct lt_gpu_properties {
  char name[256];
  int64_t total_memory;
  int major, minor, multiprocessors;
} lt_gpu_properties;

lt_status lt_gpu_describe(lt_context *ctx, lt_device device, lt_gpu_properties *out);
lt_status lt_gpu_synchronize(lt_context *ctx, lt_device device);

/* Every device that has been opened, or the first if none has. */
lt_status lt_gpu_synchronize_all(lt_context *ctx);

/* The driver's version once it is loaded and usable, and 0 until then. */
int lt_gpu_started_version(void);

/* Gives back the driver objects that no storage needs. They are made again on demand. */
void lt_gpu_go_idle(void);

lt_status lt_fence_wait(lt_context *ctx, lt_fence fence);
bool lt_fence_has_passed(lt_fence fence);

/* Whether the context's next work on the device would follow it without a wait. */
bool lt_fence_is_behind(const lt_context *ctx, lt_device device, lt_fence fence);

/* For releases, which cannot fail: returns once the work is done or can never run. */
void lt_fence_wait_out(lt_fence fence);

/* The pool of memory that the driver pins, or NULL without a usable driver. */
lt_pool *lt_gpu_pinned_pool(void);

/* LT_ERROR_STATE means that this range cannot be registered, but the driver is well. */
lt_status lt_gpu_register(lt_context *ctx, void *data, int64_t nbytes, bool is_readonly);
void lt_gpu_unregister(void *data);

/* Checks that foreign bytes lie on `device`, as far as a started driver can tell. */
lt_status lt_gpu_check_address(lt_context *ctx, lt_device device, const char *data, int64_t nbytes,
                               lt_pin *pin);

#endif
