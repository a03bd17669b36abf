/* A host's allocator is a pool that stands in for the device's own. */
#include "api/api.h"

#include "core/backend.h"
#include "core/host_memory.h"
#include "core/os.h"
#include "core/streams.h"

#include <inttypes.h>

#define GPU_ALIGNMENT 256

typedef struct host_pool {
  lt_pool pool;
  luatensor_allocator allocator;
  struct host_pool *older;
} host_pool;

/* None is ever freed, since its blocks may come back at any time. */
static host_pool *_Atomic newest;

typedef struct return_trip {
  const luatensor_allocator *allocator;
  void *data;
  size_t nbytes;
} return_trip;

static void deallocate(void *argument) {
  const return_trip *trip = argument;
  trip->allocator->deallocate(trip->allocator->user, trip->data, trip->nbytes);
}

static void discard(const lt_pool *pool, const lt_block *block) {
  return_trip trip = {&((const host_pool *)pool)->allocator, block->data, (size_t)block->capacity};
  lt_after_capture(deallocate, &trip, sizeof trip);
}

static lt_status check_block(lt_context *ctx, const lt_pool *pool, lt_block *block) {
  if ((uintptr_t)block->data % (uintptr_t)pool->smallest != 0) {
    return lt_refuse(ctx, "the host's allocator gave memory that is not aligned to %" PRId64,
                     pool->smallest);
  }
  return lt_gpu_check_address(ctx, pool->device, block->data, block->capacity, &block->pin);
}

static lt_status acquire(lt_context *ctx, const lt_pool *pool, int64_t capacity, lt_block *out) {
  const luatensor_allocator *allocator = &((const host_pool *)pool)->allocator;
  out->data = allocator->allocate(allocator->user, (size_t)capacity, (size_t)pool->smallest);
  if (!out->data) {
    return lt_fail(ctx, LT_ERROR_MEMORY,
                   "out of memory on %s: the host's allocator refused %" PRId64 " bytes",
                   lt_device_text(pool->device).chars, capacity);
  }
  lt_status status = check_block(ctx, pool, out);
  if (status != LT_OK) discard(pool, out);
  return status;
}

static lt_pool *new_pool(lt_device device, const luatensor_allocator *allocator) {
  host_pool *made = malloc(sizeof *made);
  if (!made) return NULL;
  made->pool = (lt_pool){acquire, discard, .device = device,
                         .smallest = device == LT_CPU ? LT_ALIGNMENT : GPU_ALIGNMENT,
                         .bound = lt_min(allocator->cache_bytes, LT_MAX_BYTES)};
  made->allocator = *allocator;
  made->older = atomic_exchange(&newest, made);
  lta_keep_code((void (*)(void))allocator->allocate);
  lta_keep_code((void (*)(void))allocator->deallocate);
  return &made->pool;
}

lt_status luatensor_set_allocator(luatensor_device device, const luatensor_allocator *allocator) {
  lt_context unopened;
  lt_device place;
  LTA_TRY(&unopened, lta_read_device(&unopened, device, &place));
  lt_pool *pool = NULL;
  if (allocator) {
    LTA_NEED(allocator->allocate);
    LTA_NEED(allocator->deallocate);
    if (allocator->cache_bytes < 0) {
      return lta_fail(LT_ERROR_ARGUMENT, "cache_bytes must not be negative, got %" PRId64,
                      allocator->cache_bytes);
    }
    pool = new_pool(place, allocator);
    if (!pool) return lta_fail(LT_ERROR_MEMORY, "out of memory on cpu: cannot allocate a pool");
  }
  lt_os_init();
  lt_pool *replaced = atomic_exchange(&lt_replacement_pools[place - LT_CPU], pool);
  if (replaced) replaced->bound = 0;
  lt_pools_trim(place, 0);
  return LT_OK;
}
