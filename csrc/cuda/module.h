/* Turns source into code on a device: from the cache on disk, or else through NVRTC. */
#ifndef LT_MODULE_H
#define LT_MODULE_H

#include "cuda/device.h"

#define LT_MAX_EXPRESSIONS 2

typedef struct lt_recipe {
  const char *source; /* ends with a zero byte */
  bool is_generated;  /* by us, so it may include the files that are built into the library */
  const char *expressions[LT_MAX_EXPRESSIONS]; /* C++ names to look up, or NULL */
} lt_recipe;

typedef struct lt_module {
  CUmodule handle;
  char *symbols[LT_MAX_EXPRESSIONS]; /* of the expressions, from malloc, or NULL */
} lt_module;

/* Call with no lock held. The caller unloads the module and frees the symbols. */
lt_status lt_module_load(lt_context *ctx, lt_device device, const lt_recipe *recipe,
                         lt_module *out);

#endif
