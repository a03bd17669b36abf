#include "cuda/module.h"

#include "cuda/compiler.h"
#include "cuda/disk_cache.h"

#include <stdlib.h>
#include <string.h>

static lt_status out_of_memory(lt_context *ctx) {
  return lt_fail(ctx, LT_ERROR_MEMORY, "out of memory for a kernel's code");
}

static lt_status load_image(lt_context *ctx, lt_device device, const char *image, CUmodule *out) {
  LT_TRY(lt_gpu_enter(ctx, device));
  lt_status status = LT_CU_RELAXED(ctx, ModuleLoadData, out, image);
  lt_gpu_leave();
  return status;
}

/* `code` is what lt_compile wrote. */
static lt_status load_code(lt_context *ctx, lt_device device, lt_bytes code, lt_module *out) {
  lt_module module = {0};
  lt_status status = LT_OK;
  size_t at = 0;
  for (int i = 0; i < LT_MAX_EXPRESSIONS && at < code.size; i++) {
    size_t length = strnlen(code.data + at, code.size - at);
    if (length > 0) module.symbols[i] = calloc(length + 1, 1);
    if (module.symbols[i]) memcpy(module.symbols[i], code.data + at, length);
    else if (length > 0) status = out_of_memory(ctx);
    at += length + 1;
  }
  at = (size_t)lt_round_up((int64_t)at, LT_IMAGE_ALIGNMENT);
  if (at >= code.size) status = lt_fail(ctx, LT_ERROR_DEVICE, "the compiled kernel is empty");
  if (status == LT_OK) status = load_image(ctx, device, code.data + at, &module.handle);
  if (status == LT_OK) *out = module;
  for (int i = 0; i < LT_MAX_EXPRESSIONS && status != LT_OK; i++) free(module.symbols[i]);
  return status;
}

static lt_status load_afresh(lt_context *ctx, lt_device device, const lt_recipe *recipe,
                             lt_bytes key, lt_module *out) {
  lt_bytes code = {0};
  FILE *stream = lt_os_open_stream(&code);
  if (!stream) return out_of_memory(ctx);
  lt_status status = lt_compile(ctx, recipe, lt_gpu_of(device)->architecture, stream);
  if (!lt_os_close_stream(stream, &code)) status = out_of_memory(ctx);
  if (status == LT_OK) status = load_code(ctx, device, code, out);
  if (status == LT_OK) lt_disk_cache_store(key, code);
  free(code.data);
  return status;
}

static lt_status load(lt_context *ctx, lt_device device, const lt_recipe *recipe, lt_bytes key,
                      lt_module *out) {
  lt_bytes code;
  if (lt_disk_cache_find(key, &code)) {
    lt_status status = load_code(ctx, device, code, out);
    free(code.data);
    /* Another NVRTC may have made an image that this driver refuses. */
    if (status != LT_ERROR_DEVICE) return status;
  }
  return load_afresh(ctx, device, recipe, key, out);
}

lt_status lt_module_load(lt_context *ctx, lt_device device, const lt_recipe *recipe,
                         lt_module *out) {
  LT_TRY(lt_gpu_open(ctx, device));
  lt_bytes key = {0};
  FILE *stream = lt_os_open_stream(&key);
  if (!stream) return out_of_memory(ctx);
  lt_compile_describe(recipe, lt_gpu_of(device)->architecture, stream);
  lt_status status =
      lt_os_close_stream(stream, &key) ? load(ctx, device, recipe, key, out) : out_of_memory(ctx);
  free(key.data);
  return status;
}
