#include "core/context.h"

#include "core/backend.h"
#include "core/budget.h"
#include "core/fusion.h"
#include "core/os.h"
#include "core/pool.h"
#include "core/share.h"
#include "core/site.h"
#include "core/storage.h"
#include "core/streams.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_int open_contexts;

void lt_context_open(lt_context *ctx) {
  lt_os_init();
  *ctx = (lt_context){.is_open = true};
  lt_budget_join(ctx);
  atomic_fetch_add(&open_contexts, 1);
}

void lt_context_set_host_stream(lt_context *ctx, lt_device device, lt_stream stream) {
  lt_stream before = ctx->host_streams[device];
  ctx->host_streams[device] = stream;
  if (ctx->streams[device] == before) ctx->streams[device] = stream;
  lt_stream_close(before, true);
}

void lt_context_close(lt_context *ctx) {
  for (lt_device gpu = 0; gpu < LT_MAX_GPUS; gpu++) lt_context_set_host_stream(ctx, gpu, 0);
  ctx->is_open = false;
  lt_fusion_close(ctx);
  lt_shares_withdraw(ctx);
  lt_quota_close(ctx);
  lt_sites_close(ctx);
  lt_budget_leave(ctx);
  lt_recycler_empty(&ctx->small_storages, LT_SMALL_STORAGE_SIZE);
  atomic_fetch_sub(&open_contexts, 1);
  lt_contexts_tidy();
}

void lt_contexts_tidy(void) {
  if (open_contexts > 0) return;
  lt_pools_empty();
  lt_gpu_go_idle();
}

void lt_set_message(lt_context *ctx, const char *format, ...) {
  if (!ctx) return;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(ctx->message, sizeof ctx->message, format, arguments);
  va_end(arguments);
}
