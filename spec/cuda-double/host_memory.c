/* Page-locked host memory, allocated or registered. Nothing is really locked. */
#include "capture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef enum { PAGES_INACCESSIBLE, PAGES_READ_ONLY, PAGES_WRITABLE } page_access;

/* The least access that the process has to any page of the range. */
static page_access access_to(uintptr_t address, size_t size) {
  FILE *maps = fopen("/proc/self/maps", "re");
  if (!maps) {
    perror("cuda-double: /proc/self/maps");
    abort();
  }
  page_access least = PAGES_WRITABLE;
  uintptr_t checked = address, end = address + size;
  char *line = NULL;
  size_t capacity = 0;
  while (checked < end && getline(&line, &capacity, maps) > 0) {
    char *rest; /* of "start-stop rwxp ..." */
    uintptr_t start = strtoull(line, &rest, 16);
    uintptr_t stop = strtoull(rest + 1, &rest, 16);
    if (stop <= checked) continue;
    if (start > checked || rest[1] != 'r') break;
    if (rest[2] != 'w') least = PAGES_READ_ONLY;
    checked = stop;
  }
  free(line);
  fclose(maps);
  return checked < end ? PAGES_INACCESSIBLE : least;
}

static CUresult allocate_pinned(void **pointer, size_t size) {
  REQUIRE(pointer != NULL && size > 0);
  TRY(capture_check_unsafe_call());
  /* Poisoning touches every page, so more than this could get the process killed. */
  size_t limit = (size_t)sysconf(_SC_PHYS_PAGES) / 2 * page_size();
  if (size > limit - ledger_bytes(RESOURCE_PINNED_MEMORY)) return CUDA_ERROR_OUT_OF_MEMORY;
  block *memory = block_reserve(RESOURCE_PINNED_MEMORY, size, 0);
  if (!memory) return CUDA_ERROR_OUT_OF_MEMORY;
  void *bytes = (void *)memory->address;
  if (mprotect(bytes, size, PROT_READ | PROT_WRITE) != 0) {
    block_release(memory);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  *pointer = memset(bytes, CUDA_DOUBLE_POISON, size);
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags) {
  ENTER(cuMemHostAlloc);
  REQUIRE(flags <=
          (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED));
  return allocate_pinned(pointer, size);
}

CUresult cuMemAllocHost(void **pointer, size_t size) {
  ENTER(cuMemAllocHost);
  return allocate_pinned(pointer, size);
}

CUresult cuMemFreeHost(void *pointer) {
  ENTER(cuMemFreeHost);
  if (!pointer) return CUDA_SUCCESS;
  TRY(capture_check_stalling_call());
  block *memory;
  TRY(block_to_release(RESOURCE_PINNED_MEMORY, (uintptr_t)pointer, &memory));
  block_release(memory);
  return CUDA_SUCCESS;
}

static bool shares_page_with_block(uintptr_t address, size_t size) {
  size_t page = page_size(), lead = address % page;
  return block_overlapping(address - lead, (lead + size + page - 1) / page * page) != NULL;
}

CUresult cuMemHostRegister(void *pointer, size_t size, unsigned flags) {
  ENTER(cuMemHostRegister);
  TRY(capture_check_unsafe_call());
  uintptr_t address = (uintptr_t)pointer;
  REQUIRE(pointer != NULL && size > 0 && size <= UINTPTR_MAX - address);
  REQUIRE(!(flags & ~(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP |
                      CU_MEMHOSTREGISTER_READ_ONLY)));
  bool is_read_only = flags & CU_MEMHOSTREGISTER_READ_ONLY;
  page_access allowed = access_to(address, size);
  if (allowed == PAGES_INACCESSIBLE)
    return VIOLATION(CUDA_ERROR_INVALID_VALUE, "%zu bytes at %p are not all host memory", size,
                     pointer);
  if (shares_page_with_block(address, size)) return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
  /* Not a violation: trying is how a caller learns that lent pages are unwritable. */
  if (allowed == PAGES_READ_ONLY && !is_read_only) return CUDA_ERROR_INVALID_VALUE;
  block_insert(RESOURCE_REGISTRATION, address, size)->is_read_only = is_read_only;
  return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *pointer) {
  ENTER(cuMemHostUnregister);
  TRY(capture_check_unsafe_call());
  block *memory;
  TRY(block_to_release(RESOURCE_REGISTRATION, (uintptr_t)pointer, &memory));
  bool is_mapped = access_to(memory->address, memory->resource.size) != PAGES_INACCESSIBLE;
  block_release(memory);
  if (is_mapped) return CUDA_SUCCESS;
  return VIOLATION(CUDA_ERROR_INVALID_VALUE, "%p was unmapped while registered", pointer);
}
