/* Which calls are recorded: those that a fused function makes itself, on its own coroutine. */
#ifndef LTL_FUSE_H
#define LTL_FUSE_H

#include "bind/handle.h"
#include "bind/streams.h"
#include "core/fusion.h"
#include "core/pool.h"

bool ltl_select_fused_call(lua_State *L, ltl_state *state);

/* If it gives true, the core records for that call until Lua next runs. Runs no Lua. */
static inline bool ltl_is_fusing(lua_State *L, ltl_state *state) {
  return state->ctx.fusion && ltl_select_fused_call(L, state);
}

/* Has the collector answer for the memory that the running fused call has taken. */
void ltl_pace_fused_call(lua_State *L, ltl_state *state);

/* For the watcher of a link whose storage starts as a temporary. */
void ltl_weigh_former_temporary(lt_watcher *watcher);

void ltl_catch_up_slowly(lua_State *L, const ltl_handle *h, bool writes);

/* Runs the fused work that an access depends on. Entering the storage would too, but this can
 * collect garbage to make room for it. So it may run Lua, and raises if that frees `h`. */
static inline void ltl_catch_up(lua_State *L, const ltl_handle *h, bool writes) {
  if (h->state->ctx.fusion) ltl_catch_up_slowly(L, h, writes);
}

/* For a link that is ending. The owner of foreign memory may take it back as soon as it has, so
 * work that needs it and cannot run now must fail later. */
static inline void ltl_settle_ending(const ltl_link *link) {
  lt_context *ctx = &link->state->ctx;
  lt_storage *storage = link->storage;
  if (!ctx->fusion) return;
  if (storage->temporary) lt_temporary_disown(storage->temporary);
  if (storage->source.allocator == &lt_pool_allocator || storage->phase != LT_LIVE) return;
  bool has_settled = lt_fusion_settle(ctx, storage, true) == LT_OK;
  if (!has_settled && !storage->deleter && !link->came_from_share)
    lt_storage_revoke(storage, false);
}

/* Before a script waits for work, or chooses where it runs. May run Lua. */
void ltl_flush(lua_State *L, bool with_temporaries);

/* Ends the calls that finalizers of a closing state have left open. */
void ltl_fused_calls_close(lua_State *L, ltl_state *state);

/* begin_fusion(memo) gives a call, and the one around it. end_fusion(call, outer, memo, pcall(...))
 * gives the results or raises. A memo comes from new_memo(). */
int ltl_new_memo(lua_State *L);
int ltl_begin_fusion(lua_State *L);
int ltl_end_fusion(lua_State *L);

#endif
