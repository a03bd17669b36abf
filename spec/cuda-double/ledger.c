/* Counts what callers have not given back. */
#include "double.h"

#include <stdio.h>

static struct { size_t count, bytes, unexcused; } live[RESOURCE_KINDS];
static uint64_t era;

size_t ledger_unexcused(const context *owner) {
  return owner->era == era ? owner->resources_of_era : 0;
}

resource ledger_add(resource_kind kind, context *owner, size_t size) {
  live[kind].count++;
  live[kind].bytes += size;
  live[kind].unexcused++;
  owner->resources++;
  owner->resources_of_era = ledger_unexcused(owner) + 1;
  owner->era = era;
  return (resource){kind, owner, size, era};
}

void ledger_remove(const resource *entry) {
  live[entry->kind].count--;
  live[entry->kind].bytes -= entry->size;
  if (entry->era == era) live[entry->kind].unexcused--;
  entry->owner->resources--;
  if (entry->era == entry->owner->era) entry->owner->resources_of_era--;
}

size_t ledger_bytes(resource_kind kind) { return live[kind].bytes; }

void ledger_excuse_live(void) {
  era++;
  for (int kind = 0; kind < RESOURCE_KINDS; kind++) live[kind].unexcused = 0;
}

bool ledger_print_report(void) {
  static const char *const names[RESOURCE_KINDS] = {
      [RESOURCE_DEVICE_MEMORY] = "device blocks",
      [RESOURCE_PINNED_MEMORY] = "pinned blocks",
      [RESOURCE_REGISTRATION] = "registrations",
      [RESOURCE_EVENT] = "events",
      [RESOURCE_STREAM] = "streams",
      [RESOURCE_MODULE] = "modules",
      [RESOURCE_GRAPH] = "graphs",
      [RESOURCE_BLAS_HANDLE] = "cuBLAS handles",
      [RESOURCE_GRAPHICS] = "OpenGL registrations",
  };
  bool has_leaks = false;
  for (int kind = 0; kind < RESOURCE_KINDS; kind++) {
    if (live[kind].unexcused == 0) continue;
    fprintf(stderr, "cuda-double: leaked %s: %zu\n", names[kind], live[kind].unexcused);
    has_leaks = true;
  }
  return has_leaks;
}

cuda_double_resources cuda_double_live(void) {
  double_lock();
  cuda_double_resources resources = {
      .device_blocks = live[RESOURCE_DEVICE_MEMORY].count,
      .device_bytes = live[RESOURCE_DEVICE_MEMORY].bytes,
      .pinned_blocks = live[RESOURCE_PINNED_MEMORY].count,
      .pinned_bytes = live[RESOURCE_PINNED_MEMORY].bytes,
      .registrations = live[RESOURCE_REGISTRATION].count,
      .events = live[RESOURCE_EVENT].count,
      .streams = live[RESOURCE_STREAM].count,
      .modules = live[RESOURCE_MODULE].count,
      .graphs = live[RESOURCE_GRAPH].count,
      .graphics = live[RESOURCE_GRAPHICS].count,
      .blas_handles = live[RESOURCE_BLAS_HANDLE].count,
  };
  double_unlock();
  return resources;
}

void cuda_double_excuse_leaks(void) {
  double_lock();
  ledger_excuse_live();
  double_unlock();
}
