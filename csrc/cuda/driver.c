#include "cuda/driver.h"

#include "core/os.h"
#include "cuda/toolkit.h"

#include <stdatomic.h>
#include <string.h>

lt_driver lt_cu;

static struct {
  atomic_bool was_tried;
  lt_status status;
  lt_context failure;
  unsigned fork_depth;
  int version, device_count;
} driver;

static bool ends_context(CUresult result) {
  return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
         result == CUDA_ERROR_ASSERT ||
         (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
}

void lt_driver_explain(lt_context *ctx, const char *function, CUresult result) {
  if (!ctx) return;
  const char *name = NULL, *meaning = NULL;
  lt_cu.GetErrorName(result, &name);
  lt_cu.GetErrorString(result, &meaning);
  lt_set_message(ctx, "%s failed with %s (%d): %s%s", function, name ? name : "an unknown error",
                 (int)result, meaning ? meaning : "no description",
                 ends_context(result) ? "; earlier GPU work caused this, and the GPU cannot be "
                                        "used again until the process restarts"
                                      : "");
}

static _Thread_local CUstreamCaptureMode hosts_mode;

void lt_driver_relax(void) {
  hosts_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  lt_cu.ThreadExchangeStreamCaptureMode(&hosts_mode);
}

int lt_driver_restore(int result) {
  if (hosts_mode != CU_STREAM_CAPTURE_MODE_RELAXED)
    lt_cu.ThreadExchangeStreamCaptureMode(&hosts_mode);
  return result;
}

static lt_status too_old(lt_context *ctx, const char *function) {
  return lt_fail(ctx, LT_ERROR_DEVICE,
                 "the NVIDIA driver does not offer %s: it must support CUDA 12.0 or later",
                 function);
}

static lt_status resolve_functions(lt_context *ctx, void *library) {
  static const struct {
    const char *name;
    void *slot;
  } functions[] = {
#define DESCRIBE_FUNCTION(name, version) {"cu" #name, &lt_cu.name},
      LT_DRIVER_FUNCTIONS(DESCRIBE_FUNCTION)};
  PFN_cuGetProcAddress_v12000 resolve =
      (PFN_cuGetProcAddress_v12000)lt_os_find_symbol(library, "cuGetProcAddress_v2");
  if (!resolve) return too_old(ctx, "cuGetProcAddress_v2");
  for (int i = 0; i < LT_COUNT(functions); i++) {
    void *address = NULL; /* a missing function is a success that leaves this alone */
    CUresult result = resolve(functions[i].name, &address, LT_DRIVER_VERSION,
                              CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
    if (result == CUDA_ERROR_STUB_LIBRARY) {
      return lt_fail(ctx, LT_ERROR_DEVICE,
                     LT_DRIVER_FILE " is the CUDA Toolkit's stub, not an NVIDIA driver");
    }
    if (!address) return too_old(ctx, functions[i].name);
    memcpy(functions[i].slot, &address, sizeof address);
  }
  return LT_OK;
}

static lt_status load(lt_context *ctx) {
  const char *reason;
  void *library = lt_os_load_library(LT_DRIVER_FILE, &reason);
  if (!library) {
    return lt_fail(ctx, LT_ERROR_DEVICE, "no NVIDIA driver was found (%s)", reason);
  }
  LT_TRY(resolve_functions(ctx, library));
  LT_TRY(LT_CU(ctx, Init, 0));
  LT_TRY(LT_CU(ctx, DriverGetVersion, &driver.version));
  LT_TRY(LT_CU(ctx, DeviceGetCount, &driver.device_count));
  if (driver.device_count > 0) return LT_OK;
  return lt_fail(ctx, LT_ERROR_DEVICE, "the NVIDIA driver sees no device");
}

static void try_to_load(void) {
  driver.status = load(&driver.failure);
  driver.fork_depth = lt_os_fork_depth();
  driver.was_tried = true;
}

lt_status lt_gpu_count(lt_context *ctx, int *count) {
  /* Not under a lock of ours: cuInit may fork a helper, and a fork takes them all. */
  static lt_once once = LT_ONCE_INIT;
  lt_os_once(&once, try_to_load);
  if (driver.status != LT_OK) {
    return lt_fail(ctx, LT_ERROR_DEVICE, "CUDA is not available: %s", driver.failure.message);
  }
  if (driver.fork_depth != lt_os_fork_depth()) {
    return lt_fail(ctx, LT_ERROR_DEVICE,
                   "CUDA is not available: this process was forked after CUDA had started; "
                   "fork first, and start CUDA in the child");
  }
  *count = (int)lt_min(driver.device_count, LT_MAX_GPUS);
  return LT_OK;
}

int lt_gpu_started_version(void) {
  int count;
  return driver.was_tried && lt_gpu_count(NULL, &count) == LT_OK ? driver.version : 0;
}
