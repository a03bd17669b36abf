/* Filling device memory. No form of it waits. */
#include "double.h"

#include <string.h>

typedef struct {
  block *memory;
  uintptr_t address;
  size_t size, element_size;
  unsigned char element[sizeof(uint32_t)];
} fill;

static void run_fill(void *arguments) {
  const fill *job = arguments;
  unsigned char *bytes = device_memory_bytes(job->memory, job->address, job->size);
  memcpy(bytes, job->element, job->element_size);
  for (size_t done = job->element_size; done < job->size; done *= 2)
    memcpy(bytes + done, bytes, done < job->size - done ? done : job->size - done);
}

static CUresult submit_fill(CUdeviceptr address, const void *element, size_t element_size,
                            size_t count, CUstream handle) {
  stream *target;
  TRY(stream_find_for_work(handle, &target));
  if (count == 0) return CUDA_SUCCESS;
  REQUIRE(count <= SIZE_MAX / element_size);
  if (address % element_size != 0)
    return VIOLATION(CUDA_ERROR_INVALID_VALUE, "%p is not aligned to %zu bytes",
                     (void *)(uintptr_t)address, element_size);
  block *memory;
  TRY(device_memory_find(context_current()->device, address, count * element_size, &memory));
  fill *job = heap_zeroed(sizeof *job);
  *job = (fill){memory, address, count * element_size, element_size, {0}};
  memcpy(job->element, element, element_size);
  stream_submit(target, &(work){run_fill, job, sizeof *job, &memory, 1});
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8(CUdeviceptr address, unsigned char value, size_t count) {
  ENTER(cuMemsetD8);
  return submit_fill(address, &value, sizeof value, count, CU_STREAM_LEGACY);
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t count, CUstream handle) {
  ENTER(cuMemsetD8Async);
  return submit_fill(address, &value, sizeof value, count, handle);
}

CUresult cuMemsetD16(CUdeviceptr address, unsigned short value, size_t count) {
  ENTER(cuMemsetD16);
  return submit_fill(address, &value, sizeof value, count, CU_STREAM_LEGACY);
}

CUresult cuMemsetD16Async(CUdeviceptr address, unsigned short value, size_t count,
                          CUstream handle) {
  ENTER(cuMemsetD16Async);
  return submit_fill(address, &value, sizeof value, count, handle);
}

CUresult cuMemsetD32(CUdeviceptr address, unsigned value, size_t count) {
  ENTER(cuMemsetD32);
  return submit_fill(address, &value, sizeof value, count, CU_STREAM_LEGACY);
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count, CUstream handle) {
  ENTER(cuMemsetD32Async);
  return submit_fill(address, &value, sizeof value, count, handle);
}
