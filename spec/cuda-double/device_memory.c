/* Device memory: an address range that faults on the CPU, with the bytes kept elsewhere. */
#include "capture.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
  ALIGNMENT = 256,        /* blocks get this much and no more */
  POISON_CHUNK = 64 << 10 /* poisoned on first use, so that untouched memory costs nothing */
};

static size_t bytes_in_use[MAX_DEVICES];

static CUresult check_device(const block *memory, CUdevice device) {
  CUdevice home = memory->resource.owner->device;
  if (home == device) return CUDA_SUCCESS;
  return VIOLATION(CUDA_ERROR_INVALID_CONTEXT,
                   "%p is on device %d, but the context is on device %d", (void *)memory->address,
                   home, device);
}

CUresult device_memory_find(CUdevice device, uintptr_t address, size_t size, block **found) {
  block *memory = *found = block_overlapping(address, 1);
  if (!memory || memory->resource.kind != RESOURCE_DEVICE_MEMORY)
    return VIOLATION(CUDA_ERROR_INVALID_VALUE, "%p is not device memory", (void *)address);
  if (memory->is_freed)
    return VIOLATION(CUDA_ERROR_INVALID_VALUE, "%p is already freed", (void *)address);
  if (!block_contains(memory, address, size))
    return VIOLATION(CUDA_ERROR_INVALID_VALUE, "%zu bytes at offset %zu overrun a block of %zu",
                     size, (size_t)(address - memory->address), memory->resource.size);
  return check_device(memory, device);
}

unsigned char *device_memory_bytes(block *memory, uintptr_t address, size_t size) {
  size_t offset = address - memory->address;
  for (size_t chunk = offset / POISON_CHUNK; chunk * POISON_CHUNK < offset + size; chunk++) {
    if (memory->is_poisoned[chunk]) continue;
    size_t start = chunk * POISON_CHUNK, rest = memory->resource.size - start;
    memset(memory->data + start, CUDA_DOUBLE_POISON, rest < POISON_CHUNK ? rest : POISON_CHUNK);
    memory->is_poisoned[chunk] = true;
  }
  return memory->data + offset;
}

CUresult device_memory_allocate(size_t size, block **out) {
  size_t *in_use = &bytes_in_use[context_current()->device];
  if (size > settings.device_memory - *in_use) return CUDA_ERROR_OUT_OF_MEMORY;
  void *data =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  block *memory = block_reserve(RESOURCE_DEVICE_MEMORY, size, ALIGNMENT);
  if (!memory) {
    munmap(data, size);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  memory->data = data;
  memory->is_poisoned = heap_zeroed((size / POISON_CHUNK + 1) * sizeof(bool));
  *in_use += size;
  *out = memory;
  return CUDA_SUCCESS;
}

void device_memory_release(block *memory) {
  bytes_in_use[memory->resource.owner->device] -= memory->resource.size;
  munmap(memory->data, memory->resource.size);
  free(memory->is_poisoned);
  block_release(memory);
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
  ENTER(cuMemAlloc);
  REQUIRE(address != NULL && size > 0);
  TRY(capture_check_unsafe_call());
  block *memory;
  TRY(device_memory_allocate(size, &memory));
  *address = memory->address;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  ENTER(cuMemFree);
  if (!address) return CUDA_SUCCESS;
  TRY(capture_check_stalling_call());
  CUdevice device = context_current()->device;
  block *memory;
  TRY(block_to_release(RESOURCE_DEVICE_MEMORY, address, &memory));
  TRY(check_device(memory, device));
  device_memory_release(memory);
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *available, size_t *total) {
  ENTER(cuMemGetInfo);
  if (available) *available = settings.device_memory - bytes_in_use[context_current()->device];
  if (total) *total = settings.device_memory;
  return CUDA_SUCCESS;
}
