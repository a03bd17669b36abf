/* Freeing handles, keeping them, and sharing their memory with other states. */
#include "bind/allocation.h"
#include "bind/anchor.h"
#include "bind/api.h"
#include "bind/fuse.h"
#include "bind/pacer.h"
#include "core/share.h"

int ltl_finalize(lua_State *L) {
  ltl_release(L, 1, lua_touserdata(L, 1));
  return 0;
}

int ltl_free_tensor(lua_State *L) {
  ltl_release(L, 1, ltl_check_handle(L, 1, LTL_TENSOR));
  return 0;
}

int ltl_free_storage(lua_State *L) {
  ltl_release(L, 1, ltl_check_handle(L, 1, LTL_STORAGE));
  return 0;
}

static ltl_handle *check_either(lua_State *L) {
  ltl_handle *h = ltl_to_handle(L, 1, LTL_STORAGE);
  return h ? h : ltl_check_handle(L, 1, LTL_TENSOR);
}

int ltl_keep(lua_State *L) {
  ltl_handle *h = check_either(L);
  ltl_check_no_more(L, 1);
  if (!ltl_is_live(h)) ltl_check_usable(L, h);
  h->is_kept = true;
  lt_fusion_keep(NULL, h->link->storage, true);
  lua_settop(L, 1);
  return 1;
}

int ltl_is_valid(lua_State *L) {
  const ltl_handle *h = check_either(L);
  lua_pushboolean(L, ltl_is_live(h) && lt_storage_check(NULL, h->link->storage, h->end) == LT_OK);
  return 1;
}

static int l_share(lua_State *L) {
  ltl_state *state = ltl_check(L, 1, LTL_TENSOR)->state;
  ltl_check_no_more(L, 1);
  ltl_check_open(L, state);
  lt_token token;
  ltl_check_status(L, lt_token_choose(&state->ctx, &token));
  lua_pushstring(L, token.chars);
  const ltl_handle *h = ltl_check(L, 1, LTL_TENSOR);
  ltl_catch_up(L, h, true);
  ltl_anchor_lease(L, 1, h);
  lt_tensor t;
  ltl_unpack(h, &t);
  /* Again, for what a finalizer has recorded since. */
  lt_status status = state->ctx.fusion ? lt_fusion_settle(&state->ctx, t.storage, true) : LT_OK;
  if (status == LT_OK) status = lt_share_new(&state->ctx, &t, &token);
  if (status != LT_OK && h->link->is_anchored) {
    ltl_get_user_value(L, 1);
    ltl_anchor_settle(L, h->link);
  }
  ltl_check_status(L, status);
  return 1;
}

static int l_from_shared(lua_State *L) {
  ltl_state *state = ltl_state_of(L);
  ltl_check_open(L, state);
  ltl_check_no_more(L, 1);
  if (lua_type(L, 1) != LUA_TSTRING) {
    ltl_raise(L, "expected a token from share(), got %s", ltl_describe(L, 1).chars);
  }
  ltl_anchors_poll(L, state);
  ltl_pacer_expect(L, &state->pacer, 0);
  ltl_handle *h = ltl_push_handle(L, state, LTL_TENSOR, LT_MAX_DIMS, false);
  size_t length;
  const char *token = lua_tolstring(L, 1, &length);
  ltl_link *link = ltl_check_new_link(L, state);
  lt_tensor t;
  lt_status status = lt_share_take(&state->ctx, token, length, &t);
  ltl_attach_or_raise(L, h, link, status);
  link->storage = t.storage;
  link->came_from_share = true;
  ltl_set_layout(h, &t);
  /* This state may well be its last user. The next call pays, since this one must not raise now. */
  ltl_pacer_weigh(&state->pacer, link, t.storage->nbytes + LTL_STORAGE_OVERHEAD);
  state->pacer.debt += t.storage->nbytes;
  return 1;
}

static int l_poll(lua_State *L) {
  ltl_check_no_more(L, 0);
  ltl_anchors_poll(L, ltl_state_of(L));
  return 0;
}

static int l_on_error(lua_State *L) {
  ltl_state *state = ltl_state_of(L);
  ltl_check_no_more(L, 1);
  lua_settop(L, 1);
  if (!lua_isnil(L, 1) && !ltl_is_callable(L, 1)) {
    ltl_raise(L, "expected a function or nil, got %s", ltl_describe(L, 1).chars);
  }
  ltl_push_slot(L, state, LTL_ERROR_HANDLER);
  if (!lua_toboolean(L, -1)) lua_pushnil(L);
  if (lua_isnil(L, 1)) lua_pushboolean(L, false); /* nil would free the slot */
  else lua_pushvalue(L, 1);
  ltl_set_slot(L, state, LTL_ERROR_HANDLER);
  return 1;
}

const luaL_Reg ltl_lifetime_methods[] = {
    {"free", ltl_free_tensor}, {"keep", ltl_keep}, {"share", l_share}, {NULL, NULL}};

const luaL_Reg ltl_lifetime_functions[] = {
    {"from_shared", l_from_shared}, {"poll", l_poll}, {"on_error", l_on_error}, {NULL, NULL}};
