/* Loading the real NVRTC from the folder that the build names. */
#include "real.h"

#include <cuda.h>
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef TOOLKIT_LIBRARIES
#define TOOLKIT_LIBRARIES "/usr/local/cuda/lib64"
#endif

enum { MAJOR = CUDA_VERSION / 1000 };

static real_nvrtc functions;

static void *or_abort(void *found) {
  if (found) return found;
  fprintf(stderr, "cuda-double: the stand-in needs the real NVRTC: %s\n", dlerror());
  abort();
}

static void resolve(void *library, const char *name, void *function) {
  void *symbol = or_abort(dlsym(library, name));
  memcpy(function, &symbol, sizeof symbol);
}

static void load(void) {
  char path[PATH_MAX];
  real_work_begin();
  snprintf(path, sizeof path, "%s/libnvrtc.so.%d", TOOLKIT_LIBRARIES, MAJOR);
  void *library = or_abort(dlopen(path, RTLD_NOW));
#define RESOLVE(name) resolve(library, "nvrtc" #name, &functions.name);
  REAL_FUNCTIONS(RESOLVE)
  /* NVRTC asks for this one by name alone, and its folder need not be on the loader's path. */
  int major = 0, minor = 0;
  functions.Version(&major, &minor);
  snprintf(path, sizeof path, "%s/libnvrtc-builtins.so.%d.%d", TOOLKIT_LIBRARIES, major, minor);
  or_abort(dlopen(path, RTLD_NOW));
  real_work_end();
}

const real_nvrtc *real(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return &functions;
}

static void call_if_present(const char *name) {
  void (*function)(void);
  void *symbol = dlsym(RTLD_DEFAULT, name);
  memcpy(&function, &symbol, sizeof symbol);
  if (function) function();
}

void real_work_begin(void) { call_if_present("__lsan_disable"); }

void real_work_end(void) { call_if_present("__lsan_enable"); }
