#include "core/budget.h"

#include "core/backend.h"
#include "core/pool.h"

#include <inttypes.h>
#include <stdatomic.h>

typedef struct budget {
  _Alignas(64) _Atomic int64_t allocated;
  _Atomic int64_t peak, storages;
  _Atomic int64_t below_no_limit; /* so that zero means no limit */
} budget;

static budget budgets[1 + LT_MAX_GPUS];

static budget *budget_of(lt_device device) { return &budgets[device - LT_CPU]; }
static int64_t limit_of(const budget *b) { return LT_NO_LIMIT - b->below_no_limit; }

lt_status lt_budget_charge(lt_context *ctx, lt_device device, int64_t nbytes) {
  budget *b = budget_of(device);
  int64_t limit = limit_of(b), before = b->allocated;
  do {
    if (nbytes > limit - before) {
      return lt_fail(ctx, LT_ERROR_MEMORY,
                     "out of memory on %s: %" PRId64 " bytes on top of %" PRId64
                     " would pass the memory limit of %" PRId64,
                     lt_device_text(device).chars, nbytes, before, limit);
    }
  } while (!atomic_compare_exchange_weak(&b->allocated, &before, before + nbytes));
  return LT_OK;
}

void lt_budget_refund(lt_device device, int64_t nbytes) { budget_of(device)->allocated -= nbytes; }

void lt_budget_confirm(lt_device device) {
  budget *b = budget_of(device);
  int64_t allocated = b->allocated, peak = b->peak, limit = limit_of(b);
  while (allocated > peak && !atomic_compare_exchange_weak(&b->peak, &peak, allocated)) continue;
  if (limit != LT_NO_LIMIT) lt_pools_trim(device, limit - allocated);
}

void lt_budget_count_storages(lt_device device, int change) {
  budget_of(device)->storages += change;
}

void lt_budget_set_limit(lt_device device, int64_t nbytes) {
  budget_of(device)->below_no_limit = LT_NO_LIMIT - nbytes;
  lt_budget_confirm(device);
}

lt_memory_stats lt_budget_stats(lt_device device) {
  const budget *b = budget_of(device);
  return (lt_memory_stats){b->allocated, lt_pools_cached(device), b->peak, b->storages};
}
