#include "core/budget.h"

#include "core/backend.h"
#include "core/os.h"
#include "core/pool.h"

#include <inttypes.h>

/* Atomic additions would be a tenth of the cost of a small tensor, so each context keeps up to this
 * much of each device's count in a tally of its own. Statistics and limits add the tallies up; only
 * the peak can be off, by those of other contexts. */
#define TALLY_BYTES (64 * LT_KIB)

typedef struct budget {
  _Alignas(64) _Atomic int64_t allocated;
  _Atomic int64_t peak, storages;
  _Atomic int64_t below_no_limit; /* so that zero means no limit */
} budget;

static budget budgets[1 + LT_MAX_GPUS];
static lt_list contexts; /* guarded by LT_LOCK_BUDGET */

static budget *budget_of(lt_device device) { return &budgets[device - LT_CPU]; }
static int64_t limit_of(const budget *b) { return LT_NO_LIMIT - b->below_no_limit; }

static lt_tally *tally_of(lt_context *ctx, lt_device device) {
  return ctx && ctx->is_open ? &ctx->tallies[device - LT_CPU] : NULL;
}

/* Needs the lock. */
static void hand_over(lt_context *ctx, lt_device device) {
  lt_tally *tally = &ctx->tallies[device - LT_CPU];
  budget_of(device)->allocated += atomic_exchange(&tally->allocated, 0);
  budget_of(device)->storages += atomic_exchange(&tally->storages, 0);
}

void lt_budget_join(lt_context *ctx) {
  lt_lock(LT_LOCK_BUDGET);
  lt_list_append(&contexts, &ctx->in_budget);
  lt_unlock(LT_LOCK_BUDGET);
}

void lt_budget_leave(lt_context *ctx) {
  lt_lock(LT_LOCK_BUDGET);
  for (lt_device device = LT_CPU; device < LT_MAX_GPUS; device++) hand_over(ctx, device);
  lt_list_remove(&contexts, &ctx->in_budget);
  lt_unlock(LT_LOCK_BUDGET);
}

/* Needs the lock. */
static lt_memory_stats add_up(lt_device device) {
  const budget *b = budget_of(device);
  lt_memory_stats stats = {.allocated = b->allocated, .storages = b->storages};
  for (lt_node *node = contexts.first; node; node = node->next) {
    const lt_tally *tally = &LT_OWNER(node, lt_context, in_budget)->tallies[device - LT_CPU];
    stats.allocated += tally->allocated;
    stats.storages += tally->storages;
  }
  /* One thread's release may be read without the allocation that another has just made. */
  stats.allocated = lt_max(stats.allocated, 0);
  stats.storages = lt_max(stats.storages, 0);
  stats.peak = lt_max(b->peak, stats.allocated);
  return stats;
}

LT_NOINLINE static void lock_and_hand_over(lt_context *ctx, lt_device device) {
  lt_lock(LT_LOCK_BUDGET);
  hand_over(ctx, device);
  lt_unlock(LT_LOCK_BUDGET);
}

LT_INLINE void count(lt_context *ctx, lt_device device, int64_t nbytes, int storages) {
  lt_tally *tally = tally_of(ctx, device);
  if (!tally) {
    budget_of(device)->allocated += nbytes;
    budget_of(device)->storages += storages;
    return;
  }
  nbytes += tally->allocated;
  atomic_store_explicit(&tally->allocated, nbytes, memory_order_relaxed);
  atomic_store_explicit(&tally->storages, tally->storages + storages, memory_order_relaxed);
  if (lt_abs(nbytes) > TALLY_BYTES) lock_and_hand_over(ctx, device);
}

LT_NOINLINE static lt_status charge_within(lt_context *ctx, lt_device device, int64_t nbytes,
                                           int storages, int64_t limit) {
  lt_lock(LT_LOCK_BUDGET);
  int64_t before = add_up(device).allocated;
  bool fits = nbytes <= limit - before;
  if (fits) count(NULL, device, nbytes, storages);
  lt_unlock(LT_LOCK_BUDGET);
  if (fits) return LT_OK;
  return lt_fail(ctx, LT_ERROR_MEMORY,
                 "out of memory on %s: %" PRId64 " bytes on top of %" PRId64
                 " would pass the memory limit of %" PRId64,
                 lt_device_text(device).chars, nbytes, before, limit);
}

lt_status lt_budget_charge(lt_context *ctx, lt_device device, int64_t nbytes, int storages) {
  int64_t limit = limit_of(budget_of(device));
  if (limit != LT_NO_LIMIT && nbytes > 0)
    return charge_within(ctx, device, nbytes, storages, limit);
  count(ctx, device, nbytes, storages);
  return LT_OK;
}

void lt_budget_refund(lt_context *ctx, lt_device device, int64_t nbytes, int storages) {
  count(ctx, device, -nbytes, -storages);
}

LT_NOINLINE static void trim_caches(lt_device device) {
  lt_pools_trim(device, limit_of(budget_of(device)) - lt_budget_stats(device).allocated);
}

void lt_budget_confirm(lt_context *ctx, lt_device device) {
  budget *b = budget_of(device);
  const lt_tally *tally = tally_of(ctx, device);
  int64_t allocated = b->allocated + (tally ? tally->allocated : 0);
  int64_t peak = b->peak;
  while (allocated > peak && !atomic_compare_exchange_weak(&b->peak, &peak, allocated)) continue;
  if (limit_of(b) != LT_NO_LIMIT) trim_caches(device);
}

void lt_budget_set_limit(lt_device device, int64_t nbytes) {
  budget_of(device)->below_no_limit = LT_NO_LIMIT - nbytes;
  if (nbytes != LT_NO_LIMIT) trim_caches(device);
}

lt_memory_stats lt_budget_stats(lt_device device) {
  lt_lock(LT_LOCK_BUDGET);
  lt_memory_stats stats = add_up(device);
  lt_unlock(LT_LOCK_BUDGET);
  stats.cached = lt_pools_cached(device);
  return stats;
}
