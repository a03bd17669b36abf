#include "core/share.h"

#include "core/os.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct share {
  lt_token token; /* first, so that a token serves as the key */
  lt_tensor tensor;
  lt_context *sandbox; /* that made it, or NULL */
  lt_node in_sandbox;
  lt_debt debt;
} share;

static void *shares;

static int compare_tokens(const void *a, const void *b) { return strcmp(a, b); }

lt_status lt_share_new(lt_context *ctx, const lt_tensor *t, const lt_token *token) {
  lt_debt debt = {NULL, 0};
  if (ctx->quota) LT_TRY(lt_debt_incur(ctx, sizeof(share), &debt));
  share *entry = malloc(sizeof *entry);
  bool is_listed = false;
  if (entry) {
    *entry = (share){*token, *t, ctx->quota ? ctx : NULL, .debt = debt};
    lt_lock(LT_LOCK_SHARES);
    is_listed = lt_tree_add(&shares, entry, compare_tokens) != NULL;
    if (is_listed) lt_storage_retain(t->storage);
    if (is_listed && entry->sandbox) lt_list_append(&ctx->shares, &entry->in_sandbox);
    lt_unlock(LT_LOCK_SHARES);
  }
  if (is_listed) return LT_OK; /* NOLINT(clang-analyzer-unix.Malloc): the tree holds it */
  free(entry);
  lt_debt_settle(&debt);
  return lt_fail(ctx, LT_ERROR_MEMORY, "out of memory on cpu: cannot allocate a share");
}

lt_status lt_token_choose(lt_context *ctx, lt_token *token) {
  uint64_t secret[2];
  if (!lt_os_random(secret, sizeof secret)) {
    return lt_fail(ctx, LT_ERROR_STATE, "the system gave no random bytes for a token");
  }
  snprintf(token->chars, sizeof token->chars, "luatensor:%016" PRIx64 "%016" PRIx64, secret[0],
           secret[1]);
  return LT_OK;
}

/* Needs the lock. */
static void unlist(share *entry) {
  lt_tree_remove(&shares, entry, compare_tokens);
  if (entry->sandbox) lt_list_remove(&entry->sandbox->shares, &entry->in_sandbox);
  lt_debt_settle(&entry->debt);
}

void lt_shares_withdraw(lt_context *ctx) {
  lt_lock(LT_LOCK_SHARES);
  while (ctx->shares.first) {
    share *entry = LT_OWNER(ctx->shares.first, share, in_sandbox);
    unlist(entry);
    lt_unlock(LT_LOCK_SHARES);
    lt_storage_release(ctx, entry->tensor.storage);
    free(entry);
    lt_lock(LT_LOCK_SHARES);
  }
  lt_unlock(LT_LOCK_SHARES);
}

lt_status lt_share_take(lt_context *ctx, const char *token, size_t length, lt_tensor *out) {
  lt_lock(LT_LOCK_SHARES);
  share *entry = strlen(token) == length ? lt_tree_find(&shares, token, compare_tokens) : NULL;
  if (entry) unlist(entry);
  lt_unlock(LT_LOCK_SHARES);
  if (!entry) {
    return lt_refuse(ctx, "\"%.48s\" is not a token from share(), or it was already used", token);
  }
  *out = entry->tensor;
  free(entry);
  lt_status status = lt_storage_check(ctx, out->storage, 0);
  if (status != LT_OK) lt_storage_release(ctx, out->storage);
  return status;
}
