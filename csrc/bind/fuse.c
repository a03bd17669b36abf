#include "bind/fuse.h"

#include "bind/allocation.h"
#include "bind/object.h"
#include "bind/pacer.h"
#include "bind/scope.h"
#include "bind/streams.h"

/* The value of an object, whose finalizer ends the call of a coroutine that never goes on. */
typedef struct fusing {
  lt_fused_call call;
  int callback_depth; /* a deleter's work is its own */
  const lt_graph *capture;
  ltl_link ballast; /* weighs what the call has taken since the collector last finished */
} fusing;

/* The call in the object or nil at `index`, if it records what happens now. */
static fusing *to_recording(lua_State *L, int index, const ltl_state *state) {
  const ltl_object *object = lua_touserdata(L, index);
  fusing *f = object && object->release ? object->value : NULL;
  return f && f->callback_depth == state->callback_depth && f->capture == state->ctx.capture ? f
                                                                                             : NULL;
}

static fusing *find_recording(lua_State *L, const ltl_state *state) {
  ltl_push_for_coroutine(L, state, LTL_FUSED_CALLS);
  fusing *f = to_recording(L, -1, state);
  lua_pop(L, 1);
  return f;
}

bool ltl_select_fused_call(lua_State *L, ltl_state *state) {
  fusing *f = find_recording(L, state);
  if (f) lt_fusion_select(&state->ctx, &f->call);
  return f != NULL;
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

static void keep(const lt_fused_call *call, const ltl_handle *h, bool for_good) {
  ltl_link *link = h->link;
  int64_t weight = link->storage->nbytes + LTL_STORAGE_OVERHEAD;
  lt_fusion_keep(call, link->storage, for_good);
  if (!link->is_unweighed) return;
  link->is_unweighed = false;
  ltl_pacer_weigh(&h->state->pacer, link, weight);
  h->state->pacer.debt += weight;
}

void ltl_keep_temporary(const ltl_handle *h) { keep(NULL, h, true); }

static void keep_if_handle(lua_State *L, int index, const fusing *f) {
  const ltl_handle *h = ltl_to_live(L, index, LTL_TENSOR);
  if (!h) h = ltl_to_live(L, index, LTL_STORAGE);
  if (h) keep(&f->call, h, false);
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
  free(f);
}

static void abandon(lua_State *L, ltl_object *object, bool is_collected) {
  (void)is_collected;
  ltl_state *state = ltl_state_of(L);
  fusing *f = object->value;
  lt_fusion_finish(&state->ctx, &f->call);
  end_call(state, f, NULL);
}

int ltl_new_memo(lua_State *L) {
  *(lt_fusion_memo *)ltl_new_userdata(L, sizeof(lt_fusion_memo), false) = 0;
  return 1;
}

int ltl_begin_fusion(lua_State *L) {
  ltl_state *state = ltl_state_of(L);
  if (state->is_closed) return 0;
  ltl_pacer_expect(L, &state->pacer, 0); /* for the results of earlier calls */
  ltl_object *object = ltl_push_object(L, LTL_FUSED_CALL);
  ltl_push_for_coroutine(L, state, LTL_FUSED_CALLS);
  lua_pushvalue(L, -2);
  ltl_set_for_coroutine(L, state, LTL_FUSED_CALLS);
  fusing *f = calloc(1, sizeof *f);
  const lt_fusion_memo *memo = lua_touserdata(L, 1);
  if (f && lt_fusion_begin(&state->ctx, &f->call, *memo) == LT_OK) {
    f->callback_depth = state->callback_depth;
    f->capture = state->ctx.capture;
    object->value = f;
    object->release = abandon;
    state->recordings++;
  } else {
    free(f); /* the function runs eagerly */
  }
  return 2;
}

enum { CALL = 1, OUTER, MEMO, HAS_SUCCEEDED, FIRST_RESULT };

static lt_status finish(lua_State *L, ltl_state *state, fusing *f) {
  lt_status status;
  int attempt = 0;
  do {
    ltl_select_streams(L, state);
    status = lt_fusion_finish(&state->ctx, &f->call);
  } while (status != LT_OK && ltl_makes_room(L, status, attempt++));
  return status;
}

int ltl_end_fusion(lua_State *L) {
  ltl_state *state = ltl_state_of(L);
  ltl_object *object = lua_touserdata(L, CALL);
  int last = lua_gettop(L);
  bool has_succeeded = lua_toboolean(L, HAS_SUCCEEDED);
  lt_status status = LT_OK;
  if (object) {
    lua_pushvalue(L, OUTER);
    ltl_set_for_coroutine(L, state, LTL_FUSED_CALLS);
  }
  if (object && object->release) {
    fusing *f = object->value, *outer = to_recording(L, OUTER, state);
    if (has_succeeded) keep_results(L, FIRST_RESULT, last, f);
    if (!outer) status = finish(L, state, f);
    *(lt_fusion_memo *)lua_touserdata(L, MEMO) = f->call.memo;
    object->release = NULL;
    end_call(state, f, outer);
  }
  if (!has_succeeded) ltl_throw(L);
  ltl_check_status(L, status);
  return last - HAS_SUCCEEDED;
}
