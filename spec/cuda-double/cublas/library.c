/* cuBLAS's handles and statuses. */
#include "../capture.h"
#include "blas.h"

#include <stdlib.h>

enum { WORKSPACE_ALIGNMENT = 256 };

typedef struct {
  cublasStatus_t status;
  const char *name, *description;
} status_row;

#define STATUS(name, description)                                                                  \
  { CUBLAS_STATUS_##name, "CUBLAS_STATUS_" #name, description }

static const status_row statuses[] = {
    STATUS(SUCCESS, "success"),
    STATUS(NOT_INITIALIZED, "the library was not initialized"),
    STATUS(ALLOC_FAILED, "the resource allocation failed"),
    STATUS(INVALID_VALUE, "an unsupported value or parameter was passed"),
    STATUS(ARCH_MISMATCH, "the device lacks a feature that the function needs"),
    STATUS(MAPPING_ERROR, "an access to GPU memory space failed"),
    STATUS(EXECUTION_FAILED, "the function failed to launch on the GPU"),
    STATUS(INTERNAL_ERROR, "an internal operation failed"),
    STATUS(NOT_SUPPORTED, "the requested functionality is not supported"),
    STATUS(LICENSE_ERROR, "the functionality needs a license"),
};

static const status_row *find_status(cublasStatus_t status) {
  for (size_t i = 0; i < COUNT_OF(statuses); i++)
    if (statuses[i].status == status) return &statuses[i];
  return NULL;
}

const char *cublasGetStatusName(cublasStatus_t status) {
  return find_status(status) ? find_status(status)->name : "<unknown>";
}

const char *cublasGetStatusString(cublasStatus_t status) {
  return find_status(status) ? find_status(status)->description : "<unknown>";
}

cublasStatus_t blas_status(CUresult result) {
  switch (result) {
  case CUDA_SUCCESS: return CUBLAS_STATUS_SUCCESS;
  case CUDA_ERROR_INVALID_VALUE: return CUBLAS_STATUS_INVALID_VALUE;
  case CUDA_ERROR_OUT_OF_MEMORY: return CUBLAS_STATUS_ALLOC_FAILED;
  case CUDA_ERROR_NOT_SUPPORTED: return CUBLAS_STATUS_NOT_SUPPORTED;
  case CUDA_ERROR_NOT_INITIALIZED:
  case CUDA_ERROR_INVALID_HANDLE: return CUBLAS_STATUS_NOT_INITIALIZED;
  default: return CUBLAS_STATUS_EXECUTION_FAILED;
  }
}

cublasStatus_t blas_refusal(entry_point entry, CUresult admission) {
  cublasStatus_t as_given = (cublasStatus_t)admission;
  bool is_meant = injection_is_aimed(entry, admission) && find_status(as_given);
  return is_meant ? as_given : blas_status(admission);
}

CUresult blas_find(cublasHandle_t handle, blas_state **found) {
  *found = handle_object(HANDLE_BLAS, handle);
  if (!*found)
    return VIOLATION(CUDA_ERROR_INVALID_HANDLE, "%p is not a live cuBLAS handle", (void *)handle);
  return context_check_owner(&(*found)->resource, "cuBLAS handle", handle);
}

static CUresult create(cublasHandle_t *handle) {
  REQUIRE(handle != NULL);
  TRY(capture_check_stalling_call());
  blas_state *created = heap_zeroed(sizeof *created);
  created->resource = ledger_add(RESOURCE_BLAS_HANDLE, context_current(), 0);
  *handle = handle_open(HANDLE_BLAS, created);
  return CUDA_SUCCESS;
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  ENTER_BLAS(cublasCreate);
  return blas_status(create(handle));
}

static CUresult destroy(cublasHandle_t handle) {
  blas_state *ending;
  TRY(blas_find(handle, &ending));
  TRY(capture_check_stalling_call());
  /* The real one synchronises the device. */
  TRY(capture_check_context_wait(context_current()));
  ledger_remove(&ending->resource);
  handle_close(handle);
  free(ending);
  return CUDA_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  ENTER_BLAS(cublasDestroy);
  return blas_status(destroy(handle));
}

static CUresult set_stream(cublasHandle_t handle, CUstream stream_handle) {
  blas_state *state;
  stream *chosen;
  TRY(blas_find(handle, &state));
  TRY(stream_find(stream_handle, &chosen));
  TRY(context_check_owner(&chosen->resource, "stream", stream_handle));
  state->stream = stream_handle;
  state->workspace_size = 0;
  return CUDA_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream_handle) {
  ENTER_BLAS(cublasSetStream);
  return blas_status(set_stream(handle, stream_handle));
}

static CUresult set_workspace(cublasHandle_t handle, uintptr_t address, size_t size) {
  blas_state *state;
  block *memory;
  TRY(blas_find(handle, &state));
  REQUIRE(address % WORKSPACE_ALIGNMENT == 0);
  if (size > 0) TRY(device_memory_find(context_current()->device, address, size, &memory));
  state->workspace = address;
  state->workspace_size = size;
  return CUDA_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t size) {
  ENTER_BLAS(cublasSetWorkspace);
  return blas_status(set_workspace(handle, (uintptr_t)workspace, size));
}

static CUresult set_math_mode(cublasHandle_t handle, cublasMath_t mode) {
  blas_state *state;
  TRY(blas_find(handle, &state));
  unsigned base = mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
  if (base != CUBLAS_DEFAULT_MATH && base != CUBLAS_PEDANTIC_MATH &&
      base != CUBLAS_TF32_TENSOR_OP_MATH)
    return VIOLATION(CUDA_ERROR_INVALID_VALUE, "math mode %d is not modelled", (int)mode);
  state->math_mode = mode;
  return CUDA_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  ENTER_BLAS(cublasSetMathMode);
  return blas_status(set_math_mode(handle, mode));
}

static CUresult get_math_mode(cublasHandle_t handle, cublasMath_t *mode) {
  REQUIRE(mode != NULL);
  blas_state *state;
  TRY(blas_find(handle, &state));
  *mode = state->math_mode;
  return CUDA_SUCCESS;
}

cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t *mode) {
  ENTER_BLAS(cublasGetMathMode);
  return blas_status(get_math_mode(handle, mode));
}
