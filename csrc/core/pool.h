/* Reuses freed blocks, within a bound. Safe on any thread. */
#ifndef LT_POOL_H
#define LT_POOL_H

#include "core/allocator.h"
#include "core/list.h"

/* Eight sizes for each power of two, so at most an eighth of a block is wasted. */
#define LT_POOL_BINS (8 * 55)

typedef struct lt_pool lt_pool;
struct lt_pool {
  lt_status (*acquire)(lt_context *ctx, const lt_pool *pool, int64_t capacity, lt_block *out);
  void (*discard)(const lt_pool *pool, const lt_block *block);
  int64_t smallest;      /* a power of two that every capacity is a multiple of */
  _Atomic int64_t bound; /* on cached bytes; it never rises */
  lt_device device;

  /* The rest starts as zeroes and is guarded by LT_LOCK_POOLS. */
  bool is_listed;
  int64_t cached;
  lt_pool *next;
  lt_list by_age;
  lt_list bins[LT_POOL_BINS];
};

/* A host block comes with no work pending. A device block keeps its fence, since whatever uses it
 * next queues behind that. */
lt_status lt_pool_take(lt_context *ctx, lt_pool *pool, int64_t nbytes, lt_block *out);
void lt_pool_put(lt_pool *pool, const lt_block *block);

/* Discards blocks, oldest first, until at most `keep` bytes are cached. */
void lt_pool_trim(lt_pool *pool, int64_t keep);

/* Its `user` is the pool. */
extern const lt_allocator lt_pool_allocator;

#define LT_POOL_SOURCE(pool) ((lt_source){&lt_pool_allocator, pool, (pool)->device})

/* What a host has put in the place of each device's own pool, from LT_CPU on, or NULL. */
extern lt_pool *_Atomic lt_replacement_pools[1 + LT_MAX_GPUS];

/* Where the memory that `own` would give comes from now. */
static inline lt_pool *lt_pool_in_use(lt_pool *own) {
  lt_pool *replacement = lt_replacement_pools[own->device - LT_CPU];
  return replacement ? replacement : own;
}

int64_t lt_pools_cached(lt_device device);

/* Likewise, over all the pools of a device. */
void lt_pools_trim(lt_device device, int64_t keep);
void lt_pools_empty(void);

#endif
