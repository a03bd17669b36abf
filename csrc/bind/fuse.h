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

/* For t:keep(). */
void ltl_keep_temporary(const ltl_handle *h);

/* Before a storage's memory goes or moves. */
static inline lt_status ltl_settle(ltl_state *state, lt_storage *storage) {
  return state->ctx.fusion ? lt_fusion_settle(&state->ctx, storage, true) : LT_OK;
}

/* For a link that is ending: its owner may take the memory back as soon as it has. On failure the
 * work that needed it fails later. */
static inline void ltl_settle_foreign(const ltl_link *link) {
  lt_storage *storage = link->storage;
  if (!link->state->ctx.fusion || storage->source.allocator == &lt_pool_allocator) return;
  if (storage->phase == LT_LIVE) lt_fusion_settle(&link->state->ctx, storage, true);
}

/* Before a script waits for work, or chooses where it runs. */
static inline void ltl_flush(lua_State *L, bool with_temporaries) {
  ltl_select_streams(L, ltl_state_of(L));
  ltl_check_status(L, lt_fusion_flush(ltl_context(L), with_temporaries));
}

/* begin_fusion(memo) gives a call, and the one around it. end_fusion(call, outer, memo, pcall(...))
 * gives the results or raises. A memo comes from new_memo(). */
int ltl_new_memo(lua_State *L);
int ltl_begin_fusion(lua_State *L);
int ltl_end_fusion(lua_State *L);

#endif
