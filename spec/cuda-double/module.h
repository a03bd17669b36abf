/* Loaded code, as module.c and launch.c share it. */
#ifndef CUDA_DOUBLE_MODULE_H
#define CUDA_DOUBLE_MODULE_H

#include "double.h"
#include "ptx/ptx.h"

#pragma GCC visibility push(hidden)

typedef struct function function;

typedef struct {
  resource resource;
  ptx_module *code;
  size_t users; /* queued launches, and those that a graph holds */
  function *functions;
} module;

struct function {
  CUfunction handle;
  module *home;
  const ptx_kernel *kernel;
  size_t max_dynamic_shared;
  function *next;
};

CUresult function_find(CUfunction handle, function **found);
unsigned function_max_threads(const function *asked);

#pragma GCC visibility pop

#endif
