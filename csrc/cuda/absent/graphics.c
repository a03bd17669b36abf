/* Without CUDA no OpenGL object can be opened, so only the first of these is ever called. */
#include "core/graphics.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

lt_status lt_graphics_open(lt_context *ctx, lt_graphics_kind kind, uint32_t id, lt_graphics **out) {
  return lt_gpu_count(ctx, &(int){0});
}

void lt_graphics_close(lt_context *ctx, lt_graphics *graphics, bool revokes) {}
lt_device lt_graphics_device(const lt_graphics *graphics) { return 0; }
lt_status lt_graphics_map(lt_context *ctx, lt_graphics *buffer, lt_tensor *t) {
  return LT_ERROR_DEVICE;
}
lt_status lt_graphics_unmap(lt_context *ctx, lt_graphics *buffer) { return LT_ERROR_DEVICE; }
const lt_storage *lt_graphics_storage(const lt_graphics *buffer) { return NULL; }
const lt_form *lt_graphics_form(const lt_graphics *texture) { return NULL; }

lt_status lt_graphics_copy(lt_context *ctx, lt_graphics *texture, const lt_tensor *t,
                           bool writes_tensor) {
  return LT_ERROR_DEVICE;
}
