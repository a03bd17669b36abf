/* The table of address ranges. A freed allocation stays in it for a while, inaccessible, so that a
 * late use faults or is reported, and cannot land in a newer block. */
#include "double.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { QUARANTINE_BLOCKS = 1024 };
static const size_t QUARANTINE_BYTES = (size_t)4 << 30;
static const int RESERVATION = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

static block **blocks; /* disjoint, by ascending address */
static size_t block_count, block_capacity;

static block *quarantine[QUARANTINE_BLOCKS]; /* a ring */
static size_t quarantine_start, quarantine_count, quarantine_bytes;

size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

static size_t first_index_ending_after(uintptr_t address) {
  size_t low = 0, high = block_count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (blocks[middle]->address + blocks[middle]->resource.size <= address) low = middle + 1;
    else high = middle;
  }
  return low;
}

block *block_overlapping(uintptr_t address, size_t size) {
  size_t index = first_index_ending_after(address);
  if (index == block_count) return NULL;
  block *next = blocks[index];
  return next->address <= address || next->address - address < size ? next : NULL;
}

bool block_contains(const block *memory, uintptr_t address, size_t size) {
  size_t offset = address - memory->address;
  return offset <= memory->resource.size && size <= memory->resource.size - offset;
}

block *block_insert(resource_kind kind, uintptr_t address, size_t size) {
  static uint64_t last_serial;
  block *added = heap_zeroed(sizeof *added);
  added->resource = ledger_add(kind, context_current(), size);
  added->address = address;
  added->serial = ++last_serial;
  size_t index = first_index_ending_after(address);
  blocks = heap_grow(blocks, &block_capacity, block_count, sizeof(block *));
  memmove(blocks + index + 1, blocks + index, (block_count++ - index) * sizeof(block *));
  blocks[index] = added;
  return added;
}

/* A search by address could miss: a registration whose pages were unmapped may overlap others. */
static void remove_block(block *memory) {
  size_t index = 0;
  while (blocks[index] != memory) index++;
  memmove(blocks + index, blocks + index + 1, (--block_count - index) * sizeof(block *));
  free(memory);
}

/* Leaves a guard page on either side of the block, wherever in its first page that starts. */
static size_t reservation_size(size_t size) { return size + 3 * page_size(); }

static void *reservation_start(const block *memory) {
  return (void *)(memory->address - memory->address % page_size() - page_size());
}

block *block_reserve(resource_kind kind, size_t size, size_t misalignment) {
  void *start = mmap(NULL, reservation_size(size), PROT_NONE, RESERVATION, -1, 0);
  if (start == MAP_FAILED) return NULL;
  return block_insert(kind, (uintptr_t)start + page_size() + misalignment, size);
}

static void evict_oldest(void) {
  block *oldest = quarantine[quarantine_start];
  quarantine_start = (quarantine_start + 1) % QUARANTINE_BLOCKS;
  quarantine_count--;
  quarantine_bytes -= oldest->resource.size;
  munmap(reservation_start(oldest), reservation_size(oldest->resource.size));
  remove_block(oldest);
}

static void put_in_quarantine(block *memory) {
  while (quarantine_count == QUARANTINE_BLOCKS || quarantine_bytes > QUARANTINE_BYTES)
    evict_oldest();
  /* Mapping over the range also gives its pages back. */
  if (mmap(reservation_start(memory), reservation_size(memory->resource.size), PROT_NONE,
           RESERVATION | MAP_FIXED, -1, 0) == MAP_FAILED)
    abort();
  memory->is_freed = true;
  quarantine[(quarantine_start + quarantine_count++) % QUARANTINE_BLOCKS] = memory;
  quarantine_bytes += memory->resource.size;
}

CUresult block_to_release(resource_kind kind, uintptr_t address, block **found) {
  block *memory = *found = block_overlapping(address, 1);
  if (!memory || memory->address != address || memory->resource.kind != kind)
    return VIOLATION(kind == RESOURCE_REGISTRATION ? CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED
                                                   : CUDA_ERROR_INVALID_VALUE,
                     "%p is not the start of a block that this call releases", (void *)address);
  if (memory->is_freed)
    return VIOLATION(CUDA_ERROR_INVALID_VALUE, "%p is already freed", (void *)address);
  if (memory->queued_uses > 0)
    return VIOLATION(CUDA_ERROR_ILLEGAL_STATE, "queued work still uses %p", (void *)address);
  return CUDA_SUCCESS;
}

void block_release(block *memory) {
  ledger_remove(&memory->resource);
  if (memory->resource.kind == RESOURCE_REGISTRATION) remove_block(memory);
  else put_in_quarantine(memory);
}
