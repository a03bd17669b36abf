#include "core/quota.h"

#include <inttypes.h>
#include <stdlib.h>

lt_status lt_quota_impose(lt_context *ctx, int64_t limit) {
  lt_quota *quota = malloc(sizeof *quota);
  if (!quota) return lt_fail(ctx, LT_ERROR_MEMORY, "out of memory on cpu: cannot allocate a quota");
  *quota = (lt_quota){.limit = limit, .references = 1};
  ctx->quota = quota;
  return LT_OK;
}

static void release(lt_quota *quota) {
  if (--quota->references == 0) free(quota);
}

void lt_quota_close(lt_context *ctx) {
  static lt_quota spent = {.references = 1};
  if (!ctx->quota) return;
  release(ctx->quota);
  ctx->quota = &spent;
}

/* Only the context's own thread charges, so room that it has seen stays there. */
static lt_status check_room(lt_context *ctx, int64_t nbytes) {
  int64_t used = ctx->quota->used, limit = ctx->quota->limit;
  if (nbytes <= limit - used) return LT_OK;
  return lt_fail(ctx, LT_ERROR_MEMORY,
                 "out of memory: %" PRId64 " bytes on top of %" PRId64
                 " would pass the sandbox's memory limit of %" PRId64,
                 nbytes, used, limit);
}

lt_status lt_quota_charge(lt_context *ctx, int64_t nbytes) {
  if (!ctx || !ctx->quota) return LT_OK;
  LT_TRY(check_room(ctx, nbytes));
  ctx->quota->used += nbytes;
  return LT_OK;
}

void lt_quota_refund(lt_context *ctx, int64_t nbytes) {
  if (ctx && ctx->quota) ctx->quota->used -= nbytes;
}

static lt_debt owe(lt_quota *quota, int64_t nbytes) {
  quota->references++;
  quota->used += nbytes;
  return (lt_debt){quota, nbytes};
}

lt_status lt_debt_incur(lt_context *ctx, int64_t nbytes, lt_debt *out) {
  LT_TRY(check_room(ctx, nbytes));
  *out = owe(ctx->quota, nbytes);
  return LT_OK;
}

void lt_debt_settle(lt_debt *debt) {
  if (!debt->quota) return;
  debt->quota->used -= debt->nbytes;
  release(debt->quota);
  *debt = (lt_debt){NULL, 0};
}

lt_status lt_debt_check_change(lt_context *ctx, const lt_debt *debt, int64_t nbytes) {
  if (!ctx->quota) return LT_OK;
  return check_room(ctx, debt->quota == ctx->quota ? nbytes - debt->nbytes : nbytes);
}

void lt_debt_change(lt_context *ctx, lt_debt *debt, int64_t nbytes) {
  lt_debt_settle(debt);
  if (ctx->quota) *debt = owe(ctx->quota, nbytes);
}
