/* The CUDA backend of a build without the toolkit's headers. No device ever opens, so there are no
 * fences and no device memory. */
#include "core/backend.h"

static lt_status absent(lt_context *ctx) {
  return lt_fail(ctx, LT_ERROR_DEVICE,
                 "CUDA is not available: luatensor was built without the CUDA Toolkit's headers; "
                 "install them, or set CUDA_HOME, and build again");
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

static lt_status open_gpu(lt_context *ctx, lt_device device, lt_pool **pool) { return absent(ctx); }

const lt_backend lt_cuda_backend = {.open = open_gpu};

lt_status lt_gpu_count(lt_context *ctx, int *count) { return absent(ctx); }
lt_status lt_gpu_synchronize(lt_context *ctx, lt_device device) { return absent(ctx); }
lt_status lt_gpu_synchronize_all(lt_context *ctx) { return absent(ctx); }
int lt_gpu_started_version(void) { return 0; }
void lt_gpu_go_idle(void) {}
bool lt_fence_is_behind(const lt_context *ctx, lt_device device, lt_fence fence) { return true; }
lt_status lt_fence_wait(lt_context *ctx, lt_fence fence) { return LT_OK; }
bool lt_fence_has_passed(lt_fence fence) { return true; }
void lt_fence_wait_out(lt_fence fence) {}
lt_pool *lt_gpu_pinned_pool(void) { return NULL; }
void lt_gpu_unregister(void *data) {}

lt_status lt_gpu_describe(lt_context *ctx, lt_device device, lt_gpu_properties *out) {
  return absent(ctx);
}

lt_status lt_gpu_register(lt_context *ctx, void *data, int64_t nbytes, bool is_readonly) {
  return absent(ctx);
}

lt_status lt_gpu_check_address(lt_context *ctx, lt_device device, const char *data, int64_t nbytes,
                               lt_pin *pin) {
  return device == LT_CPU ? LT_OK : absent(ctx);
}
