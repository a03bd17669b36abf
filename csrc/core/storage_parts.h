/* What storage.c, storage_new.c and storage_resize.c share. */
#ifndef LT_STORAGE_PARTS_H
#define LT_STORAGE_PARTS_H

#include "core/pool.h"
#include "core/storage.h"

static inline void lt_storage_set_direct_bytes(lt_storage *storage, int64_t nbytes) {
  if (nbytes < 0 && lt_storage_is_direct(storage, 0)) lt_storage_count_change(storage);
  atomic_store_explicit(&storage->direct_bytes, nbytes, memory_order_relaxed);
}

/* A pool's smallest block is the least that a storage can cost. */
static inline int64_t lt_storage_cost(const lt_source *source, int64_t nbytes) {
  bool is_pooled = source->allocator == &lt_pool_allocator;
  return is_pooled ? lt_max(nbytes, ((const lt_pool *)source->user)->smallest) : nbytes;
}

/* Fills in a record with fresh memory, which nothing has counted yet. */
lt_status lt_storage_allocate(lt_context *ctx, const lt_source *source, int64_t nbytes,
                              lt_storage *storage, bool *is_zeroed);

/* Gives the bytes back to their allocator or deleter. */
void lt_storage_return_memory(lt_storage *storage);

#endif
