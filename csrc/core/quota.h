/* A bound on what one context allocates, on all devices together. It lasts as long as the memory
 * that it counts, which any thread may give back. NULL stands for no quota. */
#ifndef LT_QUOTA_H
#define LT_QUOTA_H

#include "core/context.h"

struct lt_quota {
  int64_t limit;
  _Atomic int64_t used, references;
};

/* For good. From now on the context's new storages are zeroed, too. */
lt_status lt_quota_impose(lt_context *ctx, int64_t limit);

/* For a context that is closing, which may allocate nothing more. */
void lt_quota_close(lt_context *ctx);

/* For memory that is given back before the call ends. `ctx` may be NULL. */
lt_status lt_quota_charge(lt_context *ctx, int64_t nbytes);
void lt_quota_refund(lt_context *ctx, int64_t nbytes);

/* What the holder of some memory owes. All zeroes is nothing. */
typedef struct lt_debt {
  lt_quota *quota;
  int64_t nbytes;
} lt_debt;

/* Charges the context, which has a quota. */
lt_status lt_debt_incur(lt_context *ctx, int64_t nbytes, lt_debt *out);
void lt_debt_settle(lt_debt *debt);

/* Whether the context could owe `nbytes` in place of `debt`, whoever's that is. */
lt_status lt_debt_check_change(lt_context *ctx, const lt_debt *debt, int64_t nbytes);

/* Does so, once that is checked. */
void lt_debt_change(lt_context *ctx, lt_debt *debt, int64_t nbytes);

#endif
