/* One-use tokens that carry a tensor to another context of this process. Safe on any thread. */
#ifndef LT_SHARE_H
#define LT_SHARE_H

#include "core/tensor.h"

typedef struct lt_token {
  char chars[48];
} lt_token;

/* Chooses a token that nobody can guess. It stands for nothing yet. */
lt_status lt_token_choose(lt_context *ctx, lt_token *token);

/* Makes the token stand for `t`. It takes a reference of its own, and keeps it until it is used. */
lt_status lt_share_new(lt_context *ctx, const lt_tensor *t, const lt_token *token);

/* Uses the token up, and passes its reference to the caller. */
lt_status lt_share_take(lt_context *ctx, const char *token, size_t length, lt_tensor *out);

/* Drops the unused tokens of a closing sandbox, which must leave nothing behind. */
void lt_shares_withdraw(lt_context *ctx);

#endif
