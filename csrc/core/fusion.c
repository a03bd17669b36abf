/* Fused calls, and the lives of their temporaries. */
#include "core/fusion_values.h"

#include <stdlib.h>

#define BYTES_TO_PASS (256 * LT_KIB)

static lt_status no_memory(lt_context *ctx) {
  return lt_fail(ctx, LT_ERROR_MEMORY, "out of memory on cpu: cannot record a fused call");
}

lt_status lt_fusion_begin(lt_context *ctx, lt_fused_call *call, lt_fusion_memo memo) {
  if (!ctx->fusion_room) {
    ctx->fusion_room = calloc(1, sizeof *ctx->fusion_room);
    if (!ctx->fusion_room) return no_memory(ctx);
    ctx->fusion_room->ctx = ctx;
  }
  ctx->fusion = ctx->fusion_room;
  ctx->fusion->bytes_to_pass = BYTES_TO_PASS;
  *call = (lt_fused_call){.memo = memo};
  lt_list_append(&ctx->fusion->calls, &call->node);
  lt_fusion_select(ctx, call);
  return LT_OK;
}

void lt_fusion_select(lt_context *ctx, lt_fused_call *call) { ctx->fusion->selected = call; }

bool lt_fusion_is_full(const lt_context *ctx) { return ctx->fusion->leaf_count > LT_MOST_LEAVES; }

bool lt_fusion_lets_pass(lt_context *ctx, const lt_tensor *target) {
  lt_fusion *fusion = ctx->fusion;
  int64_t nbytes = lt_tensor_nbytes(target);
  bool is_idle = fusion && fusion->leaf_count == 0 && fusion->write_count == 0 && !ctx->capture;
  /* A write that is not recorded would make a temporary outlast the call. */
  bool suits = lt_tensor_device(target) == LT_CPU && !target->storage->temporary;
  if (!is_idle || !suits || nbytes > fusion->bytes_to_pass) return false;
  fusion->bytes_to_pass -= nbytes;
  return true;
}

static void give_to(lt_fused_call *call, lt_temporary *temporary) {
  temporary->call = call;
  temporary->is_returned = false;
  lt_list_append(&call->temporaries, &temporary->node);
}

lt_status lt_fusion_new_storage(lt_context *ctx, const lt_source *source, int64_t nbytes,
                                lt_watcher *owner, lt_storage **out) {
  lt_temporary *temporary = lt_recycler_take(&ctx->fusion->spare_temporaries, sizeof *temporary);
  lt_status status = temporary ? lt_storage_new_deferred(ctx, source, nbytes, out) : no_memory(ctx);
  if (status != LT_OK) {
    free(temporary);
    return status;
  }
  *temporary = (lt_temporary){ctx->fusion, .storage = *out, .owner = owner};
  give_to(ctx->fusion->selected, temporary);
  (*out)->temporary = temporary;
  return LT_OK;
}

void lt_temporary_forget(lt_temporary *temporary) {
  temporary->storage->temporary = NULL;
  lt_list_remove(&temporary->call->temporaries, &temporary->node);
  lt_temporary_set(temporary, NULL);
  lt_recycler_put(&temporary->fusion->spare_temporaries, temporary, sizeof *temporary);
}

void lt_temporary_disown(lt_temporary *temporary) { temporary->owner = NULL; }

static void make_ordinary(lt_temporary *temporary) {
  if (temporary->owner) temporary->owner->notify(temporary->owner);
  lt_temporary_forget(temporary);
}

/* By address, since two storages may wrap one buffer. */
static bool shares_memory(const lt_storage *storage, const lt_tensor *t) {
  lt_tensor bytes = {(lt_storage *)storage, 0, LT_UINT8, 1, {storage->nbytes}, {1}};
  return lt_find_overlap(&bytes, t) != LT_DISJOINT;
}

static lt_value *find_leaf_in(const lt_fusion *fusion, const lt_storage *storage) {
  for (lt_node *node = fusion->leaves.first; node; node = node->next) {
    lt_value *leaf = LT_OWNER(node, lt_value, in_leaves);
    if (shares_memory(storage, &leaf->layout)) return leaf;
  }
  return NULL;
}

lt_status lt_fusion_settle(lt_context *ctx, lt_storage *storage, bool writes) {
  lt_fusion *fusion = ctx->fusion;
  /* A stored value is a leaf too, for as long as another waits to be made from it. */
  if (fusion->leaf_count > 2 * LT_MOST_LEAVES) LT_TRY(lt_fusion_flush(ctx, true));
  if (storage->temporary) LT_TRY(lt_temporary_store(storage->temporary));
  if (storage->is_deferred) LT_TRY(lt_storage_fill_in(ctx, storage));
  bool must_commit = writes && fusion->write_count > 0 && find_leaf_in(fusion, storage);
  for (int w = 0; w < fusion->write_count; w++) {
    must_commit |= shares_memory(storage, &fusion->writes[w].target);
  }
  if (must_commit) LT_TRY(lt_fusion_commit(fusion, NULL));
  if (!writes) return LT_OK;
  for (lt_value *leaf; (leaf = find_leaf_in(fusion, storage));) {
    LT_TRY(lt_value_preserve(fusion, leaf));
  }
  if (storage->temporary) make_ordinary(storage->temporary);
  return LT_OK;
}

lt_status lt_fusion_flush(lt_context *ctx, bool with_temporaries) {
  lt_fusion *fusion = ctx->fusion;
  if (!fusion) return LT_OK;
  for (lt_node *node = with_temporaries ? fusion->calls.first : NULL; node; node = node->next) {
    LT_TRY(lt_fusion_commit(fusion, LT_OWNER(node, lt_fused_call, node)));
  }
  return lt_fusion_commit(fusion, NULL);
}

void lt_fusion_keep(const lt_fused_call *call, lt_storage *storage, bool for_good) {
  lt_temporary *temporary = storage->temporary;
  if (!temporary) return;
  temporary->is_kept |= for_good;
  temporary->is_returned |= temporary->call == call;
}

static bool is_wanted(const lt_temporary *temporary) {
  return temporary->is_returned || temporary->is_kept;
}

/* They are marked at once, since the collector may run before the call ends. */
static void drop_values(lt_context *ctx, lt_fused_call *call, bool wanted_too) {
  for (lt_node *node = call->temporaries.first; node; node = node->next) {
    lt_temporary *temporary = LT_OWNER(node, lt_temporary, node);
    if (!temporary->value || (is_wanted(temporary) && !wanted_too)) continue;
    lt_temporary_set(temporary, NULL);
    lt_storage_discard(ctx, temporary->storage);
  }
}

lt_status lt_fusion_finish(lt_context *ctx, lt_fused_call *call) {
  lt_fusion_select(ctx, call);
  drop_values(ctx, call, false);
  return lt_fusion_commit(ctx->fusion, call);
}

void lt_fusion_end(lt_context *ctx, lt_fused_call *call, lt_fused_call *outer) {
  lt_fusion *fusion = ctx->fusion;
  drop_values(ctx, call, !outer);
  /* Results that did not fit must not take the writes with them. */
  if (!outer && fusion->write_count > 0) lt_fusion_commit(fusion, NULL);
  while (!outer && fusion->write_count > 0) lt_fusion_drop_write(fusion, fusion->write_count - 1);
  while (call->temporaries.first) {
    lt_temporary *temporary = LT_OWNER(call->temporaries.first, lt_temporary, node);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): what is forgotten leaves the list */
    lt_storage *storage = temporary->storage;
    bool is_in_use = lt_storage_is_shared(storage) || lt_storage_is_exported(storage);
    if (outer && (is_wanted(temporary) || is_in_use)) {
      lt_list_remove(&call->temporaries, &temporary->node);
      give_to(outer, temporary);
      continue;
    }
    bool has_values = !temporary->value && !storage->is_deferred;
    if (has_values && (is_wanted(temporary) || is_in_use)) {
      make_ordinary(temporary);
    } else {
      lt_storage_discard(ctx, storage);
      lt_temporary_forget(temporary);
    }
  }
  lt_list_remove(&fusion->calls, &call->node);
  fusion->selected = outer;
  if (!fusion->calls.first) ctx->fusion = NULL;
}

lt_fused_call *lt_fusion_open_call(const lt_context *ctx) {
  return ctx->fusion ? LT_OWNER(ctx->fusion->calls.last, lt_fused_call, node) : NULL;
}

void lt_fusion_close(lt_context *ctx) {
  lt_fusion *fusion = ctx->fusion_room;
  if (!fusion) return;
  lt_recycler_empty(&fusion->spare_values, sizeof(lt_value));
  lt_recycler_empty(&fusion->spare_temporaries, sizeof(lt_temporary));
  free(fusion);
  ctx->fusion_room = NULL;
}
