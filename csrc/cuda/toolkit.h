/* The CUDA Toolkit's libraries, each loaded on first use. */
#ifndef LT_TOOLKIT_H
#define LT_TOOLKIT_H

#include "core/context.h"

#define LT_TOOLKIT_MAJOR (CUDA_VERSION / 1000)
#define LT_TOOLKIT_MINOR (CUDA_VERSION % 1000 / 10)

/* NVIDIA's files. The formats take a major version, and the built-ins a minor one too. */
#if defined(_WIN32)
#define LT_DRIVER_FILE "nvcuda.dll"
#define LT_NVRTC_FILE "nvrtc64_%d0_0.dll"
#define LT_NVRTC_BUILTINS_FILE "nvrtc-builtins64_%d%d.dll"
#define LT_CUBLAS_FILE "cublas64_%d.dll"
#define LT_CUBLAS_LT_FILE "cublasLt64_%d.dll"
#define LT_TOOLKIT_FOLDERS "bin/x64", "bin"
#define LT_LIBRARY_PLACE "beside the program"
#else
#define LT_DRIVER_FILE "libcuda.so.1"
#define LT_NVRTC_FILE "libnvrtc.so.%d"
#define LT_NVRTC_BUILTINS_FILE "libnvrtc-builtins.so.%d.%d"
#define LT_CUBLAS_FILE "libcublas.so.%d"
#define LT_CUBLAS_LT_FILE "libcublasLt.so.%d"
#define LT_TOOLKIT_FOLDERS "lib64", "lib"
#define LT_LIBRARY_PLACE "on LD_LIBRARY_PATH"
#endif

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
