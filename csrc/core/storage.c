#include "core/storage.h"

#include "core/backend.h"
#include "core/budget.h"
#include "core/copy.h"
#include "core/fusion.h"
#include "core/host_memory.h"
#include "core/os.h"
#include "core/site.h"
#include "core/streams.h"

#include <inttypes.h>
#include <stdlib.h>

#define INLINE_UP_TO 1024

static void set_direct_bytes(lt_storage *storage, int64_t nbytes) {
  if (nbytes < 0 && lt_storage_is_direct(storage, 0)) lt_storage_count_change(storage);
  atomic_store_explicit(&storage->direct_bytes, nbytes, memory_order_relaxed);
}

static void initialize(lt_storage *storage, const lt_source *source, const lt_block *block,
                       int64_t nbytes) {
  *storage = (lt_storage){.data = block->data,
                          .direct_bytes = source->device == LT_CPU ? nbytes : -1,
                          .nbytes = nbytes,
                          .capacity = block->capacity,
                          .uses = {block->fence, block->fence},
                          .source = *source,
                          .references = 1,
                          .pin = (uint8_t)block->pin,
                          .alignment = 1};
}

void lt_storage_borrow(lt_storage *storage, void *data, int64_t nbytes) {
  initialize(storage, &(lt_source){.device = LT_CPU}, &(lt_block){.data = data}, nbytes);
  storage->is_scratch = true;
}

static lt_status no_record(lt_context *ctx) {
  return lt_fail(ctx, LT_ERROR_MEMORY, "out of memory on cpu: cannot allocate a storage");
}

typedef struct deletion {
  void (*deleter)(void *user);
  void *user;
} deletion;

static void run_deleter(void *argument) {
  const deletion *d = argument;
  d->deleter(d->user);
}

/* Gives the bytes back to their allocator or deleter. */
static void return_memory(lt_storage *storage) {
  const lt_source *source = &storage->source;
  bool waits = !source->allocator || !source->allocator->takes_fences ||
               storage->is_pinned_in_place || storage->has_inline_data;
  lt_block block = {storage->data, storage->capacity,
                    storage->uses.latest ? lt_uses_close(&storage->uses, waits) : 0, storage->pin,
                    false};
  if (storage->is_pinned_in_place) {
    lt_storage_unpin(storage);
    block.pin = LT_PIN_NONE;
  }
  if (storage->deleter) {
    lt_after_capture(run_deleter, &(deletion){storage->deleter, source->user}, sizeof(deletion));
  } else if (source->allocator && source->allocator->release && block.data &&
             !storage->has_inline_data) {
    source->allocator->release(source->user, &block);
  }
}

/* Fills in a record with fresh memory, which nothing has counted yet. */
static lt_status allocate(lt_context *ctx, const lt_source *source, int64_t nbytes,
                          lt_storage *storage, bool *is_zeroed) {
  lt_block block = {.is_zeroed = true};
  if (nbytes > 0) LT_TRY(source->allocator->allocate(ctx, source->user, nbytes, &block));
  initialize(storage, source, &block, nbytes);
  *is_zeroed = block.is_zeroed;
  return LT_OK;
}

static lt_status new_inline(lt_context *ctx, const lt_source *source, int64_t nbytes, bool zeroed,
                            lt_storage **out) {
  size_t size = sizeof(lt_storage) + LT_ALIGNMENT + (size_t)nbytes;
  bool is_small = size <= LT_SMALL_STORAGE_SIZE;
  lt_storage *storage =
      is_small ? lt_recycler_take(&ctx->small_storages, LT_SMALL_STORAGE_SIZE) : malloc(size);
  if (!storage) return no_record(ctx);
  char *after = (char *)(storage + 1), *data = after + -(uintptr_t)after % LT_ALIGNMENT;
  initialize(storage, source, &(lt_block){.data = data, .capacity = nbytes}, nbytes);
  storage->has_inline_data = true;
  storage->is_small_record = is_small;
  if (zeroed) memset(data, 0, (size_t)nbytes);
  *out = storage;
  return LT_OK;
}

static lt_status new_separate(lt_context *ctx, const lt_source *source, int64_t nbytes, bool zeroed,
                              lt_storage **out) {
  lt_storage *storage = lt_recycler_take(&ctx->small_storages, LT_SMALL_STORAGE_SIZE);
  if (!storage) return no_record(ctx);
  bool is_zeroed;
  lt_status status = allocate(ctx, source, nbytes, storage, &is_zeroed);
  storage->is_small_record = true;
  if (status == LT_OK && zeroed && !is_zeroed) {
    status = lt_zero_bytes(ctx, storage, 0, nbytes);
    if (status != LT_OK) return_memory(storage);
  }
  storage->is_small_record = true;
  if (status == LT_OK) *out = storage;
  else free(storage);
  return status;
}

static lt_status new_counted(lt_context *ctx, const lt_source *source, int64_t nbytes, bool zeroed,
                             lt_storage **out) {
  LT_TRY(lt_budget_charge(ctx, source->device, nbytes, 1));
  lt_status status = source->user == &lt_host_pool && nbytes <= INLINE_UP_TO
                         ? new_inline(ctx, source, nbytes, zeroed, out)
                         : new_separate(ctx, source, nbytes, zeroed, out);
  if (status == LT_OK) lt_budget_confirm(ctx, source->device);
  else lt_budget_refund(ctx, source->device, nbytes, 1);
  return status;
}

/* A graph keeps its temporaries, so they must serve again within it. */
LT_NOINLINE static lt_status new_in_capture(lt_context *ctx, const lt_source *source,
                                            int64_t nbytes, bool zeroed, lt_storage **out) {
  bool is_pooled = source->device != LT_CPU && source->allocator == &lt_pool_allocator;
  lt_storage *storage = is_pooled ? lt_graph_reuse(ctx->capture, source->user, nbytes) : NULL;
  bool is_on_host = source->device == LT_CPU;
  if (!storage) LT_TRY(new_counted(ctx, source, nbytes, zeroed && is_on_host, &storage));
  lt_graph_note_birth(ctx->capture, storage);
  lt_status status = zeroed && !is_on_host ? lt_zero_bytes(ctx, storage, 0, nbytes) : LT_OK;
  if (status == LT_OK) *out = storage;
  else lt_storage_release(ctx, storage);
  return status;
}

/* A pool's smallest block is the least that a storage can cost. */
static int64_t cost_of(const lt_source *source, int64_t nbytes) {
  bool is_pooled = source->allocator == &lt_pool_allocator;
  return is_pooled ? lt_max(nbytes, ((const lt_pool *)source->user)->smallest) : nbytes;
}

/* Always zeroed, since a block may have been anybody's. A sandbox never captures. */
LT_NOINLINE static lt_status new_in_sandbox(lt_context *ctx, const lt_source *source,
                                            int64_t nbytes, lt_storage **out) {
  lt_debt debt;
  LT_TRY(lt_debt_incur(ctx, cost_of(source, nbytes), &debt));
  lt_status status = new_counted(ctx, source, nbytes, true, out);
  if (status == LT_OK) (*out)->debt = debt;
  else lt_debt_settle(&debt);
  return status;
}

lt_status lt_storage_new(lt_context *ctx, const lt_source *source, int64_t nbytes, bool zeroed,
                         lt_storage **out) {
  if (ctx->quota) return new_in_sandbox(ctx, source, nbytes, out);
  if (ctx->capture) return new_in_capture(ctx, source, nbytes, zeroed, out);
  return new_counted(ctx, source, nbytes, zeroed, out);
}

lt_status lt_storage_wrap(lt_context *ctx, lt_device device, void *data, int64_t nbytes,
                          lt_storage **out) {
  lt_block block = {.data = data, .capacity = nbytes};
  LT_TRY(lt_gpu_check_address(ctx, device, data, nbytes, &block.pin));
  lt_storage *storage = lt_recycler_take(&ctx->small_storages, LT_SMALL_STORAGE_SIZE);
  if (!storage) return no_record(ctx);
  initialize(storage, &(lt_source){.device = device}, &block, nbytes);
  storage->is_small_record = true;
  lt_status status = device == LT_CPU ? LT_OK : lt_uses_assume_foreign(ctx, storage);
  if (status != LT_OK) {
    free(storage);
    return status;
  }
  lt_budget_charge(ctx, device, 0, 1);
  *out = storage;
  return LT_OK;
}

static void release_memory(lt_context *ctx, lt_storage *storage) {
  if (storage->site) lt_site_forget(storage->site);
  if (storage->is_deferred) return;
  if (!storage->has_inline_data || storage->is_pinned_in_place || storage->uses.latest) {
    return_memory(storage);
  }
  lt_budget_refund(ctx, storage->source.device, storage->source.allocator ? storage->nbytes : 0, 1);
  if (storage->debt.quota) lt_debt_settle(&storage->debt);
}

lt_status lt_storage_new_deferred(lt_context *ctx, const lt_source *source, int64_t nbytes,
                                  lt_storage **out) {
  lt_storage *storage = *out = lt_recycler_take(&ctx->small_storages, LT_SMALL_STORAGE_SIZE);
  if (!storage) return no_record(ctx);
  initialize(storage, source, &(lt_block){NULL}, nbytes);
  set_direct_bytes(storage, -1);
  storage->is_deferred = storage->is_small_record = true;
  return LT_OK;
}

static lt_status fill_in(lt_context *ctx, lt_storage *storage) {
  const lt_source *source = &storage->source;
  if (ctx->capture && source->device != LT_CPU && lt_graph_reuse_for(ctx, storage)) return LT_OK;
  lt_block block;
  LT_TRY(lt_budget_charge(ctx, source->device, storage->nbytes, 1));
  lt_status status = source->allocator->allocate(ctx, source->user, storage->nbytes, &block);
  if (status != LT_OK) {
    lt_budget_refund(ctx, source->device, storage->nbytes, 1);
    return status;
  }
  lt_budget_confirm(ctx, source->device);
  storage->data = block.data;
  storage->capacity = block.capacity;
  storage->uses.latest = storage->uses.written = block.fence;
  storage->is_deferred = false;
  if (ctx->capture) lt_graph_note_birth(ctx->capture, storage);
  return LT_OK;
}

/* Zeroes what fill_in gave, at once and unrecorded, or else takes it back. */
static lt_status zero_filled_in(lt_context *ctx, lt_storage *storage) {
  lt_fusion *fusion = ctx->fusion;
  ctx->fusion = NULL;
  lt_status status = lt_zero_bytes(ctx, storage, 0, storage->nbytes);
  ctx->fusion = fusion;
  set_direct_bytes(storage, -1);
  if (status == LT_OK) return LT_OK;
  return_memory(storage);
  lt_budget_refund(ctx, storage->source.device, storage->nbytes, 1);
  storage->data = NULL;
  storage->uses.latest = storage->uses.written = 0;
  storage->is_deferred = true;
  return status;
}

lt_status lt_storage_fill_in(lt_context *ctx, lt_storage *storage) {
  if (!ctx->quota) return fill_in(ctx, storage);
  LT_TRY(lt_debt_incur(ctx, cost_of(&storage->source, storage->nbytes), &storage->debt));
  lt_status status = fill_in(ctx, storage);
  if (status == LT_OK) status = zero_filled_in(ctx, storage);
  if (status != LT_OK) lt_debt_settle(&storage->debt);
  return status;
}

void lt_storage_discard(lt_context *ctx, lt_storage *storage) {
  if (storage->phase != LT_LIVE) return;
  set_direct_bytes(storage, -1);
  release_memory(ctx, storage);
  storage->is_discarded = true;
  storage->phase = LT_RELEASED;
}

void lt_storage_retain(lt_storage *storage) {
  set_direct_bytes(storage, -1);
  storage->references++;
}

/* Gives whether it was the last. */
static bool drop_reference(lt_storage *storage) {
  if (!storage->watcher) return storage->references == 1 || --storage->references == 0;
  lt_lock(LT_LOCK_WATCHERS);
  lt_watcher *watcher = storage->watcher;
  bool was_last = --storage->references == 0;
  if (watcher && !was_last) watcher->notify(watcher);
  lt_unlock(LT_LOCK_WATCHERS);
  return was_last;
}

void lt_storage_release(lt_context *ctx, lt_storage *storage) {
  if (!drop_reference(storage)) return;
  if (storage->temporary) lt_temporary_forget(storage->temporary);
  if (storage->phase < LT_RELEASING) release_memory(ctx, storage);
  if (storage->is_small_record && ctx && ctx->is_open) {
    lt_recycler_put(&ctx->small_storages, storage, LT_SMALL_STORAGE_SIZE);
  } else {
    free(storage);
  }
}

void lt_storage_watch(lt_storage *storage, lt_watcher *watcher) {
  lt_lock(LT_LOCK_WATCHERS);
  storage->watcher = watcher;
  lt_unlock(LT_LOCK_WATCHERS);
}

lt_status lt_storage_check(lt_context *ctx, const lt_storage *storage, int64_t nbytes) {
  if (storage->phase != LT_LIVE) {
    return lt_fail(ctx, LT_ERROR_STATE, "%s",
                   storage->is_discarded ? "the tensor was a temporary of a fused function; return "
                                           "it, or call keep() on it there"
                                         : "the storage was revoked");
  }
  if (nbytes <= storage->nbytes) return LT_OK;
  return lt_fail(ctx, LT_ERROR_STATE,
                 "the view needs %" PRId64 " bytes, but its storage was resized to %" PRId64,
                 nbytes, storage->nbytes);
}

/* Operations that were running at a fork belong to threads that the child does not have. */
static uint64_t idle_mark(void) { return (uint64_t)lt_os_fork_depth() << 32; }

static void start_running(lt_storage *storage) {
  uint64_t seen = storage->running, idle = idle_mark();
  if (seen < idle) atomic_compare_exchange_strong(&storage->running, &seen, idle);
  storage->running++;
}

static void await_idle(const lt_storage *storage) {
  while (storage->running > idle_mark()) lt_os_yield();
}

LT_INLINE lt_status enter(lt_context *ctx, lt_storage *storage, int64_t nbytes, bool writes) {
  if (ctx && ctx->fusion && storage->phase == LT_LIVE)
    LT_TRY(lt_fusion_settle(ctx, storage, writes));
  start_running(storage); /* before the check, so that a revoke sees one or we see the other */
  lt_status status = lt_storage_check(ctx, storage, nbytes);
  if (status != LT_OK) lt_storage_leave(storage);
  return status;
}

lt_status lt_storage_enter(lt_context *ctx, lt_storage *storage, int64_t nbytes) {
  return enter(ctx, storage, nbytes, true);
}

lt_status lt_storage_enter_to_read(lt_context *ctx, lt_storage *storage, int64_t nbytes) {
  return enter(ctx, storage, nbytes, false);
}

void lt_storage_leave(lt_storage *storage) { storage->running--; }

void lt_storage_set_fence(lt_storage *storage, lt_fence fence) {
  set_direct_bytes(storage, -1);
  storage->uses.latest = fence;
}

lt_status lt_refuse_unwritten(lt_context *ctx, const lt_uses *uses) {
  return lt_fail(ctx, LT_ERROR_STATE, "the tensor is written by a graph that %s",
                 uses->wanting == LT_WANTS_REPLAY ? "has not been replayed yet"
                                                  : "is still being captured");
}

lt_status lt_storage_await(lt_context *ctx, lt_storage *storage) {
  lt_uses *uses = &storage->uses;
  if (uses->wanting) return lt_refuse_unwritten(ctx, uses);
  if (uses->latest) LT_TRY(lt_uses_wait(ctx, uses));
  /* In this order: only a sole owner can trust what it reads next. */
  if (!lt_storage_is_shared(storage) && !uses->latest && storage->phase == LT_LIVE) {
    set_direct_bytes(storage, storage->nbytes);
  }
  return LT_OK;
}

lt_status lt_storage_expose(lt_context *ctx, lt_storage *storage) {
  if (storage->source.device == LT_CPU) return lt_storage_await(ctx, storage);
  lt_stream current;
  LT_TRY(lt_stream_current(ctx, storage->source.device, &current));
  return lt_uses_expose(ctx, storage, current);
}

static void release_revoked(lt_storage *storage) {
  uint8_t expected = LT_REVOKED;
  start_running(storage);
  if (atomic_compare_exchange_strong(&storage->phase, &expected, LT_RELEASING)) {
    release_memory(NULL, storage);
    storage->phase = LT_RELEASED;
  }
  lt_storage_leave(storage);
  await_idle(storage); /* another thread may be the one that releases */
  if (!storage->watcher) return;
  lt_lock(LT_LOCK_WATCHERS);
  lt_watcher *watcher = storage->watcher;
  if (watcher) watcher->notify(watcher);
  lt_unlock(LT_LOCK_WATCHERS);
}

void lt_storage_export(lt_storage *storage) { storage->exports++; }

void lt_storage_unexport(lt_storage *storage) {
  if (--storage->exports == 0 && storage->phase != LT_LIVE) lt_storage_revoke(storage, false);
}

void lt_storage_stop(lt_storage *storage) {
  set_direct_bytes(storage, -1);
  uint8_t expected = LT_LIVE;
  atomic_compare_exchange_strong(&storage->phase, &expected, LT_REVOKED);
  await_idle(storage);
}

bool lt_storage_revoke(lt_storage *storage, bool despite_exports) {
  if (lt_storage_is_direct(storage, 0) && !storage->exports && !storage->watcher) {
    set_direct_bytes(storage, -1); /* a sole owner, as with most loans, needs no atomic steps */
    atomic_store_explicit(&storage->phase, LT_RELEASED, memory_order_relaxed);
    release_memory(NULL, storage);
    return true;
  }
  lt_storage_stop(storage);
  if (storage->phase == LT_RELEASED) return true;
  if (storage->uses.latest) lt_uses_wait_out(&storage->uses);
  if (lt_storage_is_exported(storage) && !despite_exports) return false;
  release_revoked(storage);
  return true;
}

static const char *obstacle_to_moving(const lt_storage *storage) {
  if (!lt_storage_is_resizable(storage)) return "it wraps foreign memory, which has no allocator";
  if (lt_storage_is_shared(storage)) return "it is shared, or held by a graph or a DLPack export";
  if (storage->is_pinned_in_place) return "it is pinned in place";
  if (lt_storage_is_exported(storage)) return "an FFI pointer or a DLPack capsule still holds it";
  return NULL;
}

lt_status lt_storage_check_movable(lt_context *ctx, const lt_storage *storage) {
  LT_TRY(lt_storage_check(ctx, storage, 0));
  const char *obstacle = obstacle_to_moving(storage);
  if (!obstacle) return LT_OK;
  return lt_fail(ctx, LT_ERROR_STATE, "the storage of %" PRId64 " bytes cannot be resized: %s",
                 storage->nbytes, obstacle);
}

static lt_status resize_within_block(lt_context *ctx, lt_storage *storage, int64_t nbytes) {
  int64_t before = storage->nbytes;
  storage->nbytes = nbytes;
  lt_status status = nbytes > before ? lt_zero_bytes(ctx, storage, before, nbytes - before) : LT_OK;
  if (status != LT_OK) storage->nbytes = before;
  return status;
}

static lt_status move_to_new_block(lt_context *ctx, lt_storage *storage, int64_t nbytes) {
  lt_storage moved;
  bool is_zeroed;
  LT_TRY(allocate(ctx, &storage->source, nbytes, &moved, &is_zeroed));
  int64_t kept = lt_min(nbytes, storage->nbytes);
  lt_status status = lt_copy_bytes(ctx, &moved, storage, kept);
  if (status == LT_OK && !is_zeroed) status = lt_zero_bytes(ctx, &moved, kept, nbytes - kept);
  return_memory(status == LT_OK ? storage : &moved);
  if (status != LT_OK) return status;
  storage->data = moved.data;
  storage->nbytes = nbytes;
  storage->capacity = moved.capacity;
  storage->uses = moved.uses;
  storage->pin = moved.pin;
  storage->has_inline_data = false;
  return LT_OK;
}

lt_status lt_storage_resize(lt_context *ctx, lt_storage *storage, int64_t nbytes) {
  LT_TRY(lt_storage_check_movable(ctx, storage));
  if (ctx->capture && storage->source.device != LT_CPU) {
    return lt_fail(ctx, LT_ERROR_STATE, "resizing cannot be captured in a graph");
  }
  lt_device device = storage->source.device;
  int64_t before = storage->nbytes;
  /* Pools round sizes up, which makes growth by small steps linear. */
  bool stays = storage->source.allocator == &lt_pool_allocator && nbytes <= storage->capacity &&
               nbytes > storage->capacity / 2;
  int64_t cost = cost_of(&storage->source, nbytes);
  LT_TRY(lt_debt_check_change(ctx, &storage->debt, cost));
  if (nbytes > before) LT_TRY(lt_budget_charge(ctx, device, nbytes - before, 0));
  lt_status status =
      stays ? resize_within_block(ctx, storage, nbytes) : move_to_new_block(ctx, storage, nbytes);
  lt_budget_refund(ctx, device, lt_max(before, nbytes) - storage->nbytes, 0);
  lt_budget_confirm(ctx, device);
  if (status == LT_OK) lt_debt_change(ctx, &storage->debt, cost);
  if (storage->site) lt_site_resize(storage->site, storage->nbytes);
  set_direct_bytes(storage, -1);
  return status;
}
