#include "bind/fuse.h"

#include "bind/allocation.h"
#include "bind/object.h"
#include "bind/pacer.h"
#include "bind/scope.h"
#include "bind/streams.h"

/* An object, whose finalizer ends the call of a coroutine that never goes on. */
typedef struct ltl_fusing {
  ltl_object object;
  lt_fused_call call;
  int callback_depth; /* a deleter's work is its own */
  const lt_graph *capture;
  ltl_link ballast; /* weighs what the call has taken since the collector last finished */
} fusing;

/* Gives the call back if it records what happens now. */
static fusing *if_recording(fusing *f, const ltl_state *state) {
  bool records = f && f->object.release && f->callback_depth == state->callback_depth &&
                 f->capture == state->ctx.capture;
  return records ? f : NULL;
}

static fusing *find_in_coroutine(lua_State *L, const ltl_state *state) {
  ltl_push_for_coroutine(L, state, LTL_FUSED_CALLS);
  fusing *f = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return f;
}

LT_INLINE fusing *find_recording(lua_State *L, const ltl_state *state) {
  return if_recording(L == state->main_thread ? state->main_call : find_in_coroutine(L, state),
                      state);
}

/* Makes the call or nil at `index` the coroutine's innermost. */
static void set_innermost(lua_State *L, ltl_state *state, int index) {
  if (!state->main_thread) {
    if (lua_pushthread(L)) state->main_thread = L;
    lua_pop(L, 1);
  }
  lua_pushvalue(L, index);
  ltl_set_for_coroutine(L, state, LTL_FUSED_CALLS);
  if (L == state->main_thread) state->main_call = lua_touserdata(L, index);
}

bool ltl_select_fused_call(lua_State *L, ltl_state *state) {
  fusing *f = find_recording(L, state);
  if (f) lt_fusion_select(&state->ctx, &f->call);
  return f && !lt_fusion_is_full(&state->ctx);
}

/* Temporaries that the script has dropped keep buffers alive until they are collected. */
void ltl_pace_fused_call(lua_State *L, ltl_state *state) {
  fusing *f = find_recording(L, state);
  if (!f || f->call.allocated == 0) return;
  ltl_pacer *pacer = &state->pacer;
  int64_t nbytes = f->call.allocated;
  f->call.allocated = 0;
  ltl_pacer_weigh(pacer, &f->ballast, f->ballast.weight + nbytes);
  ltl_pacer_expect(L, pacer, nbytes);
  if (pacer->floor == pacer->live) ltl_pacer_weigh(pacer, &f->ballast, 0);
}

void ltl_weigh_former_temporary(lt_watcher *watcher) {
  ltl_link *link = LT_OWNER(watcher, ltl_link, watcher);
  int64_t weight = link->storage->nbytes + LTL_STORAGE_OVERHEAD;
  ltl_pacer_weigh(&link->state->pacer, link, weight);
  link->state->pacer.debt += weight;
}

void ltl_catch_up_slowly(lua_State *L, const ltl_handle *h, bool writes) {
  lt_context *ctx = &h->state->ctx;
  lt_status status;
  LTL_RETRYING (L, status) {
    if (!ltl_is_live(h)) ltl_check_usable(L, h);
    lt_storage *storage = h->link->storage;
    if (!ctx->fusion || storage->phase != LT_LIVE) return;
    ltl_select_streams(L, h->state);
    status = lt_fusion_settle(ctx, storage, writes);
  }
  ltl_check_status(L, status);
}

void ltl_flush(lua_State *L, bool with_temporaries) {
  lt_status status;
  LTL_RETRYING (L, status) {
    ltl_select_streams(L, ltl_state_of(L));
    status = lt_fusion_flush(ltl_context(L), with_temporaries);
  }
  ltl_check_status(L, status);
}

static void keep_if_handle(lua_State *L, int index, const fusing *f) {
  const ltl_handle *h = ltl_to_live(L, index, LTL_TENSOR);
  if (!h) h = ltl_to_live(L, index, LTL_STORAGE);
  if (h) lt_fusion_keep(&f->call, h->link->storage, false);
}

static void keep_results(lua_State *L, int first, int last, const fusing *f) {
  bool has_table = false;
  for (int i = first; i <= last; i++) {
    has_table |= lua_istable(L, i);
    keep_if_handle(L, i, f);
  }
  if (!has_table) return;
  ltl_push_reached(L, first, last);
  for (lua_pushnil(L); lua_next(L, last + 1); lua_pop(L, 1)) keep_if_handle(L, last + 2, f);
  lua_pop(L, 1);
}

static void end_call(ltl_state *state, fusing *f, fusing *outer) {
  lt_fusion_end(&state->ctx, &f->call, outer ? &outer->call : NULL);
  if (outer) outer->call.allocated += f->call.allocated;
  ltl_pacer_weigh(&state->pacer, &f->ballast, 0);
  state->recordings--;
  f->object.release = NULL;
}

static void abandon(lua_State *L, ltl_object *object, bool is_collected) {
  (void)is_collected;
  ltl_state *state = ltl_state_of(L);
  fusing *f = (fusing *)object;
  lt_fusion_finish(&state->ctx, &f->call);
  end_call(state, f, NULL);
}

void ltl_fused_calls_close(lua_State *L, ltl_state *state) {
  for (lt_fused_call *call; (call = lt_fusion_open_call(&state->ctx));) {
    abandon(L, &LT_OWNER(call, fusing, call)->object, true);
  }
}

int ltl_new_memo(lua_State *L) {
  *(lt_fusion_memo *)ltl_new_userdata(L, sizeof(lt_fusion_memo), false) = 0;
  return 1;
}

int ltl_begin_fusion(lua_State *L) {
  ltl_state *state = ltl_state_of(L);
  if (state->is_closed) return 0;
  ltl_pacer_expect(L, &state->pacer, 0); /* for the results of earlier calls */
  ltl_push_slot(L, state, LTL_SPARE_CALL);
  fusing *f = lua_touserdata(L, 2);
  if (f) {
    lua_pushboolean(L, false);
    ltl_set_slot(L, state, LTL_SPARE_CALL);
  } else {
    lua_pop(L, 1);
    f = (fusing *)ltl_push_larger_object(L, LTL_FUSED_CALL, sizeof *f);
  }
  ltl_push_for_coroutine(L, state, LTL_FUSED_CALLS);
  set_innermost(L, state, 2);
  const lt_fusion_memo *memo = lua_touserdata(L, 1);
  if (lt_fusion_begin(&state->ctx, &f->call, *memo) != LT_OK) return 2; /* to run eagerly */
  f->callback_depth = state->callback_depth;
  f->capture = state->ctx.capture;
  f->ballast.weight = 0;
  f->object.release = abandon;
  state->recordings++;
  return 2;
}

enum { CALL = 1, OUTER, MEMO, HAS_SUCCEEDED, FIRST_RESULT };

static lt_status finish(lua_State *L, ltl_state *state, fusing *f) {
  lt_status status;
  LTL_RETRYING (L, status) {
    ltl_select_streams(L, state);
    status = lt_fusion_finish(&state->ctx, &f->call);
  }
  return status;
}

int ltl_end_fusion(lua_State *L) {
  ltl_state *state = ltl_state_of(L);
  fusing *f = lua_touserdata(L, CALL);
  int last = lua_gettop(L);
  bool has_succeeded = lua_toboolean(L, HAS_SUCCEEDED);
  lt_status status = LT_OK;
  if (f) set_innermost(L, state, OUTER);
  if (f && f->object.release) {
    fusing *outer = if_recording(lua_touserdata(L, OUTER), state);
    if (has_succeeded) keep_results(L, FIRST_RESULT, last, f);
    if (!outer) status = finish(L, state, f);
    *(lt_fusion_memo *)lua_touserdata(L, MEMO) = f->call.memo;
    end_call(state, f, outer);
    lua_pushvalue(L, CALL);
    ltl_set_slot(L, state, LTL_SPARE_CALL);
  }
  if (!has_succeeded) ltl_throw(L);
  ltl_check_status(L, status);
  return last - HAS_SUCCEEDED;
}
