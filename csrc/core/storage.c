/* Using a storage, and the ways in which it ends. */
#include "core/backend.h"
#include "core/budget.h"
#include "core/fusion.h"
#include "core/host_memory.h"
#include "core/os.h"
#include "core/site.h"
#include "core/storage_parts.h"
#include "core/streams.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct deletion {
  void (*deleter)(void *user);
  void *user;
} deletion;

static void run_deleter(void *argument) {
  const deletion *d = argument;
  d->deleter(d->user);
}

void lt_storage_return_memory(lt_storage *storage) {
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

LT_INLINE void release_memory(lt_context *ctx, lt_storage *storage) {
  if (storage->site) lt_site_forget(storage->site);
  if (storage->is_deferred) return;
  if (!storage->has_inline_data || storage->is_pinned_in_place || storage->uses.latest) {
    lt_storage_return_memory(storage);
  }
  lt_budget_refund(ctx, storage->source.device, storage->source.allocator ? storage->nbytes : 0, 1);
  if (storage->debt.quota) lt_debt_settle(&storage->debt);
}

void lt_storage_discard(lt_context *ctx, lt_storage *storage) {
  if (storage->phase != LT_LIVE) return;
  lt_storage_set_direct_bytes(storage, -1);
  release_memory(ctx, storage);
  storage->is_discarded = true;
  storage->phase = LT_RELEASED;
}

void lt_storage_retain(lt_storage *storage) {
  lt_storage_set_direct_bytes(storage, -1);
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
  lt_storage_set_direct_bytes(storage, -1);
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
    lt_storage_set_direct_bytes(storage, storage->nbytes);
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
  lt_storage_set_direct_bytes(storage, -1);
  uint8_t expected = LT_LIVE;
  atomic_compare_exchange_strong(&storage->phase, &expected, LT_REVOKED);
  await_idle(storage);
}

bool lt_storage_revoke(lt_storage *storage, bool despite_exports) {
  if (lt_storage_is_direct(storage, 0) && !storage->exports && !storage->watcher) {
    lt_storage_set_direct_bytes(storage,
                                -1); /* a sole owner, as with most loans, needs no atomic steps */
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
