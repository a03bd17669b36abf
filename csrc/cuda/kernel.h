/* The kernels that are loaded. Past a bound, those that nobody holds are unloaded. */
#ifndef LT_KERNEL_H
#define LT_KERNEL_H

#include "cuda/module.h"

#include <stdio.h>

typedef struct lt_kernel {
  lt_device device;
  CUfunction function;
  lt_module module;
} lt_kernel;

/* Whatever decides a kernel's code, with no stray bytes in it. */
typedef struct lt_kernel_key {
  const void *bytes;
  size_t size;
  /* Writes the source, and fills in the rest of the recipe. The kernel is its first expression, or
   * else the function called `lt_kernel`. */
  void (*write)(const void *bytes, FILE *source, lt_recipe *recipe);
} lt_kernel_key;

/* Gives one reference. Call with no lock held. */
lt_status lt_kernel_get(lt_context *ctx, lt_device device, const lt_kernel_key *key,
                        lt_kernel **out);

/* Neither calls the driver. */
void lt_kernel_retain(lt_kernel *kernel);
void lt_kernel_release(lt_kernel *kernel);

/* Unloads all that nobody holds. */
void lt_kernels_unload(void);

#endif
