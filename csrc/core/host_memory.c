#include "core/host_memory.h"

#include "core/backend.h"
#include "core/budget.h"
#include "core/os.h"
#include "core/storage.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAP_FROM (256 * LT_KIB)
#define CACHE_BOUND (256 * LT_MIB)

static lt_status check_acquired(lt_context *ctx, const lt_block *block) {
  if (block->data) return LT_OK;
  return lt_fail(ctx, LT_ERROR_MEMORY, "out of memory on cpu: cannot allocate %" PRId64 " bytes",
                 block->capacity);
}

/* Operands that start at one offset in their pages compete for the same cache sets, so mapped
 * blocks start at staggered ones. */
#define STAGGER (1024 + LT_ALIGNMENT)
#define STAGGER_ROOM (4 * LT_KIB)

static lt_status acquire(lt_context *ctx, const lt_pool *pool, int64_t capacity, lt_block *out) {
  (void)pool;
  static atomic_uint mapped;
  out->is_zeroed = capacity >= MAP_FROM;
  out->data = out->is_zeroed ? lt_os_map(capacity + STAGGER_ROOM) : lt_os_allocate(capacity);
  LT_TRY(check_acquired(ctx, out));
  if (out->is_zeroed) out->data += (int64_t)(mapped++ % 4) * STAGGER;
  return LT_OK;
}

static void discard(const lt_pool *pool, const lt_block *block) {
  (void)pool;
  if (block->capacity < MAP_FROM) lt_os_free(block->data);
  else
    lt_os_unmap(block->data - (uintptr_t)block->data % STAGGER_ROOM,
                block->capacity + STAGGER_ROOM);
}

lt_pool lt_host_pool = {acquire, discard, .device = LT_CPU, .smallest = LT_ALIGNMENT,
                        .bound = CACHE_BOUND};

static lt_status take_counted(lt_context *ctx, int64_t nbytes, lt_block *out) {
  LT_TRY(lt_budget_charge(ctx, LT_CPU, nbytes, 0));
  lt_pool *pool = lt_pool_in_use(&lt_host_pool);
  lt_status status = lt_pool_take(ctx, pool, nbytes, out);
  out->pool = pool;
  if (status == LT_OK) lt_budget_confirm(ctx, LT_CPU);
  else lt_budget_refund(ctx, LT_CPU, nbytes, 0);
  return status;
}

lt_status lt_scratch_take(lt_context *ctx, int64_t nbytes, lt_block *out) {
  LT_TRY(lt_quota_charge(ctx, nbytes));
  lt_status status = take_counted(ctx, nbytes, out);
  if (status != LT_OK) lt_quota_refund(ctx, nbytes);
  return status;
}

void lt_scratch_put(lt_context *ctx, int64_t nbytes, const lt_block *block) {
  lt_pool_put(block->pool, block);
  lt_budget_refund(ctx, LT_CPU, nbytes, 0);
  lt_quota_refund(ctx, nbytes);
}

/* Cached blocks count against the system's limit, so they give way to live ones. */
static bool lock_pages(void *data, int64_t nbytes);

static lt_status acquire_locked(lt_context *ctx, const lt_pool *pool, int64_t capacity,
                                lt_block *out) {
  (void)pool;
  out->data = lt_os_map(capacity);
  LT_TRY(check_acquired(ctx, out));
  out->is_zeroed = true;
  out->pin = lock_pages(out->data, capacity) ? LT_PIN_OS : LT_PIN_NONE;
  return LT_OK;
}

static void unmap(const lt_pool *pool, const lt_block *block) {
  (void)pool;
  lt_os_unmap(block->data, block->capacity);
}

static lt_pool locked_pool = {acquire_locked, unmap, .device = LT_CPU, .smallest = 4 * LT_KIB,
                              .bound = CACHE_BOUND};

static bool lock_pages(void *data, int64_t nbytes) {
  if (lt_os_lock_pages(data, nbytes)) return true;
  lt_pool_trim(&locked_pool, 0);
  return lt_os_lock_pages(data, nbytes);
}

lt_pool *lt_pinned_pool(void) {
  lt_pool *pool = lt_gpu_pinned_pool();
  return pool ? pool : &locked_pool;
}

/* The system does not count locks, and neighbours share their first and last pages. */
typedef struct edge_page {
  uintptr_t address;
  int users;
} edge_page;

static void *edge_pages;

static bool claim_edge(uintptr_t address) {
  edge_page *fresh = malloc(sizeof *fresh);
  if (!fresh) return false;
  *fresh = (edge_page){address, 0};
  edge_page *found = lt_tree_add(&edge_pages, fresh, lt_order_by_address);
  if (!found || found->users > 0) free(fresh);
  if (found) found->users++;
  return found != NULL; /* NOLINT(clang-analyzer-unix.Malloc): the tree holds it */
}

static void drop_edge(uintptr_t address) {
  edge_page key = {address, 0};
  edge_page *page = lt_tree_find(&edge_pages, &key, lt_order_by_address);
  if (--page->users > 0) return;
  lt_os_unlock_pages((void *)address, 1);
  lt_tree_remove(&edge_pages, &key, lt_order_by_address);
  free(page);
}

static uintptr_t page_of(const char *byte) {
  return (uintptr_t)byte - (uintptr_t)byte % (uintptr_t)lt_os_page_size();
}

static bool lock_in_place(const lt_storage *storage) {
  uintptr_t first = page_of(storage->data), last = page_of(storage->data + storage->nbytes - 1);
  if (!claim_edge(first)) return false;
  if (claim_edge(last)) {
    if (lock_pages(storage->data, storage->nbytes)) return true;
    drop_edge(last);
  }
  drop_edge(first);
  return false;
}

static void unlock_in_place(const lt_storage *storage) {
  uintptr_t first = page_of(storage->data), last = page_of(storage->data + storage->nbytes - 1);
  uintptr_t second = first + (uintptr_t)lt_os_page_size();
  if (last > second) lt_os_unlock_pages((void *)second, (int64_t)(last - second));
  drop_edge(first);
  drop_edge(last);
}

static lt_status pin_in_place(lt_context *ctx, lt_storage *storage, bool has_driver) {
  if (storage->pin != LT_PIN_NONE || storage->nbytes == 0) return LT_OK;
  lt_status status = LT_ERROR_STATE;
  if (has_driver) {
    status = lt_gpu_register(ctx, storage->data, storage->nbytes, storage->is_readonly);
  }
  if (status == LT_OK) storage->pin = LT_PIN_DRIVER;
  else if (status != LT_ERROR_STATE) return status;
  else if (lock_in_place(storage)) storage->pin = LT_PIN_OS;
  storage->is_pinned_in_place = storage->pin != LT_PIN_NONE;
  return LT_OK;
}

lt_status lt_storage_pin(lt_context *ctx, lt_storage *storage) {
  bool has_driver = lt_gpu_pinned_pool() != NULL; /* loading it may fork, which takes every lock */
  lt_lock(LT_LOCK_PINNING);
  lt_status status = pin_in_place(ctx, storage, has_driver);
  lt_unlock(LT_LOCK_PINNING);
  return status;
}

void lt_storage_unpin(lt_storage *storage) {
  lt_lock(LT_LOCK_PINNING);
  if (storage->pin == LT_PIN_DRIVER) lt_gpu_unregister(storage->data);
  else unlock_in_place(storage);
  storage->pin = LT_PIN_NONE;
  lt_unlock(LT_LOCK_PINNING);
}
