#include "core/pool.h"

#include "core/backend.h"
#include "core/os.h"

#include <stdlib.h>

#define SPARE_BLOCKS 8

typedef struct entry {
  lt_node in_bin, in_age;
  lt_block block;
} entry;

/* Every pool that has cached something. It only grows, at its head. */
static lt_pool *pools;

/* Guarded by LT_LOCK_POOLS. */
static lt_recycler spare_entries;

lt_pool *_Atomic lt_replacement_pools[1 + LT_MAX_GPUS];

static int size_step_shift(int64_t nbytes) { return 60 - __builtin_clzll((uint64_t)nbytes); }

static int64_t round_up_to_power(int64_t n, int64_t power) { return (n + power - 1) & -power; }

static int64_t capacity_for(const lt_pool *pool, int64_t nbytes) {
  nbytes = round_up_to_power(nbytes, pool->smallest);
  if (nbytes > pool->bound) return nbytes; /* never cached, so worth no rounding */
  return round_up_to_power(nbytes, INT64_C(1) << size_step_shift(nbytes));
}

static lt_list *bin_of(lt_pool *pool, int64_t capacity) {
  int shift = size_step_shift(capacity);
  return &pool->bins[(int64_t)shift * 8 + (capacity >> shift) - 8];
}

static lt_block remove_entry(lt_pool *pool, entry *cached) {
  lt_block block = cached->block;
  lt_list_remove(bin_of(pool, block.capacity), &cached->in_bin);
  lt_list_remove(&pool->by_age, &cached->in_age);
  pool->cached -= block.capacity;
  lt_recycler_put(&spare_entries, cached, sizeof *cached);
  if (pool->device == LT_CPU) LT_UNPOISON(block.data, block.capacity);
  return block;
}

static void discard(lt_pool *pool, const lt_block *block) {
  lt_fence_wait_out(block->fence);
  pool->discard(pool, block);
}

void lt_pool_trim(lt_pool *pool, int64_t keep) {
  lt_lock(LT_LOCK_POOLS);
  while (pool->cached > keep && pool->by_age.first) {
    lt_block oldest = remove_entry(pool, LT_OWNER(pool->by_age.first, entry, in_age));
    lt_unlock(LT_LOCK_POOLS);
    discard(pool, &oldest);
    lt_lock(LT_LOCK_POOLS);
  }
  lt_unlock(LT_LOCK_POOLS);
}

/* The newest is the warmest; the oldest is the likeliest to be done with its transfer. */
static entry *find_on_host(const lt_list *bin) {
  entry *newest = LT_OWNER(bin->last, entry, in_bin), *oldest = LT_OWNER(bin->first, entry, in_bin);
  if (!newest->block.fence) return newest;
  if (!lt_fence_has_passed(oldest->block.fence)) return NULL;
  oldest->block.fence = 0;
  return oldest;
}

/* A block that another stream is using would tie ours to that one, which is worth a few more blocks
 * to avoid. */
static entry *find_on_device(const lt_context *ctx, lt_device device, const lt_list *bin) {
  int passed_over = 0;
  for (lt_node *node = bin->last; node && passed_over < SPARE_BLOCKS; node = node->previous) {
    entry *cached = LT_OWNER(node, entry, in_bin);
    if (lt_fence_is_behind(ctx, device, cached->block.fence)) return cached;
    passed_over++;
  }
  entry *oldest = LT_OWNER(bin->first, entry, in_bin);
  return passed_over == SPARE_BLOCKS || lt_fence_has_passed(oldest->block.fence) ? oldest : NULL;
}

static entry *find_reusable(const lt_context *ctx, const lt_pool *pool, const lt_list *bin) {
  if (!bin->last) return NULL;
  return pool->device == LT_CPU ? find_on_host(bin) : find_on_device(ctx, pool->device, bin);
}

lt_status lt_pool_take(lt_context *ctx, lt_pool *pool, int64_t nbytes, lt_block *out) {
  int64_t capacity = capacity_for(pool, nbytes);
  bool reused = false;
  if (capacity <= pool->bound) {
    lt_lock(LT_LOCK_POOLS);
    entry *cached = find_reusable(ctx, pool, bin_of(pool, capacity));
    reused = cached != NULL;
    if (reused) *out = remove_entry(pool, cached);
    lt_unlock(LT_LOCK_POOLS);
  }
  if (reused) return LT_OK;
  *out = (lt_block){.capacity = capacity};
  lt_status status = pool->acquire(ctx, pool, capacity, out);
  if (status != LT_ERROR_MEMORY || lt_pools_cached(pool->device) == 0) return status;
  lt_pools_trim(pool->device, 0);
  return pool->acquire(ctx, pool, capacity, out);
}

void lt_pool_put(lt_pool *pool, const lt_block *block) {
  lt_lock(LT_LOCK_POOLS);
  entry *cached =
      block->capacity <= pool->bound ? lt_recycler_take(&spare_entries, sizeof *cached) : NULL;
  if (!cached) {
    lt_unlock(LT_LOCK_POOLS);
    discard(pool, block);
    return;
  }
  cached->block = *block;
  cached->block.is_zeroed = false;
  if (pool->device == LT_CPU && !block->fence) LT_POISON(block->data, block->capacity);
  if (!pool->is_listed) {
    pool->is_listed = true;
    pool->next = pools;
    pools = pool;
  }
  lt_list_append(bin_of(pool, block->capacity), &cached->in_bin);
  lt_list_append(&pool->by_age, &cached->in_age);
  pool->cached += block->capacity;
  bool is_over = pool->cached > pool->bound;
  lt_unlock(LT_LOCK_POOLS);
  if (is_over) lt_pool_trim(pool, pool->bound);
}

static lt_status allocate(lt_context *ctx, void *pool, int64_t nbytes, lt_block *out) {
  return lt_pool_take(ctx, pool, nbytes, out);
}

static void release(void *pool, const lt_block *block) { lt_pool_put(pool, block); }

const lt_allocator lt_pool_allocator = {allocate, release, .takes_fences = true};

int64_t lt_pools_cached(lt_device device) {
  int64_t cached = 0;
  lt_lock(LT_LOCK_POOLS);
  for (lt_pool *pool = pools; pool; pool = pool->next) {
    if (pool->device == device) cached += pool->cached;
  }
  lt_unlock(LT_LOCK_POOLS);
  return cached;
}

void lt_pools_trim(lt_device device, int64_t keep) {
  lt_lock(LT_LOCK_POOLS);
  lt_pool *first = pools;
  lt_unlock(LT_LOCK_POOLS);
  for (lt_pool *pool = first; pool; pool = pool->next) {
    if (pool->device != device) continue;
    int64_t excess = lt_pools_cached(device) - keep;
    lt_lock(LT_LOCK_POOLS);
    int64_t own_share = pool->cached - excess;
    lt_unlock(LT_LOCK_POOLS);
    lt_pool_trim(pool, own_share);
  }
}

void lt_pools_empty(void) {
  for (lt_device device = LT_CPU; device < LT_MAX_GPUS; device++) lt_pools_trim(device, 0);
  lt_lock(LT_LOCK_POOLS);
  lt_recycler_empty(&spare_entries, sizeof(entry));
  lt_unlock(LT_LOCK_POOLS);
}
