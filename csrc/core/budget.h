/* Counts memory and enforces limits, per device, for the whole process. Safe on any thread, and
 * `ctx` may be NULL. */
#ifndef LT_BUDGET_H
#define LT_BUDGET_H

#include "core/context.h"

#define LT_NO_LIMIT INT64_MAX

typedef struct lt_memory_stats {
  int64_t allocated, cached, peak, storages;
} lt_memory_stats;

void lt_budget_join(lt_context *ctx);
void lt_budget_leave(lt_context *ctx);

/* Counts what is about to be allocated, unless it would pass the limit. */
lt_status lt_budget_charge(lt_context *ctx, lt_device device, int64_t nbytes, int storages);
void lt_budget_refund(lt_context *ctx, lt_device device, int64_t nbytes, int storages);

/* Call once charged bytes have really been allocated. */
void lt_budget_confirm(lt_context *ctx, lt_device device);

void lt_budget_set_limit(lt_device device, int64_t nbytes);
lt_memory_stats lt_budget_stats(lt_device device);

#endif
