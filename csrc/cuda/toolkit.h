/* The CUDA Toolkit's libraries, each loaded on first use. */
#ifndef LT_TOOLKIT_H
#define LT_TOOLKIT_H

#include "core/context.h"

#define LT_TOOLKIT_MAJOR (CUDA_VERSION / 1000)
#define LT_TOOLKIT_MINOR (CUDA_VERSION % 1000 / 10)

typedef struct lt_import {
  const char *name;
  void *slot;
} lt_import;

typedef struct lt_toolkit_library {
  char file[32];
  char companion[40]; /* which it needs, and would not find off the loader's path */
  const lt_import *imports;
  int import_count;
} lt_toolkit_library;

/* Loads it for good and fills the slots. Call with no lock held. */
lt_status lt_toolkit_load(lt_context *ctx, const lt_toolkit_library *library);

#endif
