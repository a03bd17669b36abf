/* Without a device no kernel is ever made, so only the first of these is reached. */
#include "core/raw_kernel.h"

#include "core/backend.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

lt_status lt_raw_kernel_new(lt_context *ctx, lt_device device, const char *source, const char *name,
                            lt_raw_kernel **out) {
  return lt_gpu_synchronize(ctx, device); /* which says why there is none */
}

void lt_raw_kernel_free(lt_raw_kernel *kernel) {}
const char *lt_raw_kernel_name(const lt_raw_kernel *kernel) { return ""; }

lt_status lt_raw_kernel_launch(lt_context *ctx, lt_raw_kernel *kernel,
                               const lt_raw_launch *launch) {
  return lt_gpu_synchronize_all(ctx);
}
