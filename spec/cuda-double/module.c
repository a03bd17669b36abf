/* Modules and their functions. What runs is the PTX that came with the image. */
#include "module.h"

#include "capture.h"
#include "image.h"

#include <stdio.h>
#include <stdlib.h>

/* Reads no further than the first difference, as nothing tells how long an image is. */
static bool starts_with(const char *bytes, const char *prefix) {
  while (*prefix && *bytes == *prefix) bytes++, prefix++;
  return *prefix == '\0';
}

static const char *ptx_of_cubin(const char *image) {
  const char *trailer = image + image_cubin_size(image);
  return starts_with(trailer, IMAGE_MARK) ? trailer + strlen(IMAGE_MARK) : NULL;
}

/* Machine code runs within its major version only. PTX runs on any later device too, but the driver
 * has to know it: PTX 8 came with CUDA 12, and PTX 9 with CUDA 13. */
static CUresult check_fit(const ptx_module *code, bool is_cubin) {
  int device = device_architecture(context_current()->device), target = ptx_target(code);
  if (target > device || (is_cubin && target / 10 != device / 10))
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  if (!is_cubin && ptx_version(code) / 10 + 4 > settings.driver_version / 1000)
    return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  return CUDA_SUCCESS;
}

static CUresult load_code(const char *image, ptx_module **code) {
  bool is_cubin = starts_with(image, ELFMAG);
  const char *text = is_cubin ? ptx_of_cubin(image) : image;
  if (!text || !strstr(text, ".version")) return CUDA_ERROR_INVALID_IMAGE;
  char error[PTX_MESSAGE_SIZE];
  *code = ptx_load(text, strlen(text), error);
  if (!*code) {
    fprintf(stderr, "cuda-double: cannot load the PTX: %s\n", error);
    return CUDA_ERROR_INVALID_PTX;
  }
  CUresult result = check_fit(*code, is_cubin);
  if (result != CUDA_SUCCESS) ptx_unload(*code);
  return result;
}

CUresult cuModuleLoadData(CUmodule *handle, const void *image) {
  ENTER(cuModuleLoadData);
  REQUIRE(handle != NULL && image != NULL);
  TRY(capture_check_unsafe_call());
  ptx_module *code;
  TRY(load_code(image, &code));
  module *loaded = heap_zeroed(sizeof *loaded);
  loaded->resource = ledger_add(RESOURCE_MODULE, context_current(), 0);
  loaded->code = code;
  *handle = handle_open(HANDLE_MODULE, loaded);
  return CUDA_SUCCESS;
}

static CUresult find_module(CUmodule handle, module **found) {
  *found = handle_object(HANDLE_MODULE, handle);
  if (!*found)
    return VIOLATION(CUDA_ERROR_INVALID_HANDLE, "%p is not a live module", (void *)handle);
  return context_check_owner(&(*found)->resource, "module", handle);
}

CUresult cuModuleUnload(CUmodule handle) {
  ENTER(cuModuleUnload);
  module *ending;
  TRY(find_module(handle, &ending));
  TRY(capture_check_stalling_call());
  if (ending->users > 0)
    return VIOLATION(CUDA_ERROR_ILLEGAL_STATE, "queued work or a graph still uses module %p",
                     (void *)handle);
  while (ending->functions) {
    function *first = ending->functions;
    ending->functions = first->next;
    handle_close(first->handle);
    free(first);
  }
  ptx_unload(ending->code);
  ledger_remove(&ending->resource);
  handle_close(handle);
  free(ending);
  return CUDA_SUCCESS;
}

static function *function_for(module *home, const ptx_kernel *kernel) {
  for (function *known = home->functions; known; known = known->next)
    if (known->kernel == kernel) return known;
  size_t fixed = ptx_kernel_facts(kernel)->shared_bytes;
  function *added = heap_zeroed(sizeof *added);
  *added = (function){handle_open(HANDLE_FUNCTION, added), home, kernel,
                      fixed < DEFAULT_SHARED ? DEFAULT_SHARED - fixed : 0, home->functions};
  return home->functions = added;
}

CUresult cuModuleGetFunction(CUfunction *handle, CUmodule module_handle, const char *name) {
  ENTER(cuModuleGetFunction);
  REQUIRE(handle != NULL && name != NULL);
  module *home;
  TRY(find_module(module_handle, &home));
  const ptx_kernel *kernel = ptx_find(home->code, name);
  if (!kernel) return CUDA_ERROR_NOT_FOUND;
  *handle = function_for(home, kernel)->handle;
  return CUDA_SUCCESS;
}

CUresult function_find(CUfunction handle, function **found) {
  *found = handle_object(HANDLE_FUNCTION, handle);
  if (!*found)
    return VIOLATION(CUDA_ERROR_INVALID_HANDLE, "%p is not a live function", (void *)handle);
  return context_check_owner(&(*found)->home->resource, "function", handle);
}

unsigned function_max_threads(const function *asked) {
  unsigned bound = ptx_kernel_facts(asked->kernel)->max_threads;
  return bound > 0 && bound < MAX_THREADS ? bound : MAX_THREADS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction handle) {
  ENTER(cuFuncGetAttribute);
  REQUIRE(value != NULL);
  function *asked;
  TRY(function_find(handle, &asked));
  const ptx_facts *facts = ptx_kernel_facts(asked->kernel);
  switch (attribute) {
  case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *value = (int)function_max_threads(asked); break;
  case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: *value = (int)facts->shared_bytes; break;
  case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: *value = (int)facts->local_bytes; break;
  case CU_FUNC_ATTRIBUTE_PTX_VERSION: *value = ptx_target(asked->home->code); break;
  case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
    *value = (int)asked->max_dynamic_shared;
    break;
  default:
    return VIOLATION(CUDA_ERROR_INVALID_VALUE, "attribute %d is not modelled", (int)attribute);
  }
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  ENTER(cuFuncSetAttribute);
  function *changed;
  TRY(function_find(handle, &changed));
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
    return VIOLATION(CUDA_ERROR_INVALID_VALUE, "attribute %d is not modelled", (int)attribute);
  size_t fixed = ptx_kernel_facts(changed->kernel)->shared_bytes;
  if (value < 0 || fixed + (size_t)value > device_max_shared(context_current()->device))
    return CUDA_ERROR_INVALID_VALUE;
  changed->max_dynamic_shared = (size_t)value;
  return CUDA_SUCCESS;
}

/* An index past the end is no violation: that is how a caller counts the parameters. */
CUresult cuFuncGetParamInfo(CUfunction handle, size_t index, size_t *offset, size_t *size) {
  ENTER(cuFuncGetParamInfo);
  REQUIRE(offset != NULL);
  function *asked;
  TRY(function_find(handle, &asked));
  const ptx_facts *facts = ptx_kernel_facts(asked->kernel);
  if (index >= facts->parameter_count) return CUDA_ERROR_INVALID_VALUE;
  *offset = facts->parameters[index].offset;
  if (size) *size = facts->parameters[index].size;
  return CUDA_SUCCESS;
}
