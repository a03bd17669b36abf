#include "bind/anchor.h"

#include "bind/fuse.h"
#include "bind/pacer.h"
#include "bind/scope.h"
#include "core/os.h"

#include <stdio.h>

/* Lua allows about 200 nested C calls, and a deleter that frees the next tensor takes two. */
#define MAX_CALLBACK_DEPTH 24

static void set_listing(lua_State *L, const ltl_state *state, int anchor, bool is_listed) {
  ltl_push_slot(L, state, LTL_ANCHORS);
  lua_pushvalue(L, anchor);
  if (is_listed) lua_pushboolean(L, true);
  else lua_pushnil(L);
  lua_rawset(L, -3);
  lua_pop(L, 1);
}

void ltl_push_anchor(lua_State *L, const ltl_state *state, bool gets_callback) {
  lua_createtable(L, LTL_ANCHOR_SIZE, 0);
  if (gets_callback) set_listing(L, state, lua_gettop(L), true);
}

void ltl_anchor_install(lua_State *L, int anchor, int handle) {
  lua_pushvalue(L, anchor);
  ltl_set_user_value(L, handle);
}

void ltl_anchor_mark_fragile(lua_State *L, int anchor, ltl_link *link) {
  /* A userdata, since 5.1 leaves any other weak value in place while a finalizer can reach it. */
  ltl_new_userdata(L, 0, false);
  lua_pushvalue(L, -1);
  lua_rawseti(L, anchor, LTL_ANCHOR_CANARY);
  ltl_set_entry(L, link->state, LTL_REACHABLE, link);
  link->is_fragile = true;
}

void ltl_anchor_inherit(lua_State *L, ltl_handle *h, int parent) {
  ltl_get_user_value(L, parent);
  ltl_set_user_value(L, -2);
  if (!h->link->is_fragile) return;
  ltl_push_entry(L, h->state, LTL_REACHABLE, h->link);
  h->is_revived = lua_isnil(L, -1);
  h->link->revived += h->is_revived;
  lua_pop(L, 1);
}

int ltl_call_back(lua_State *L, ltl_state *state, int arguments, int results) {
  int scope = lua_gettop(L) - arguments;
  ltl_scope_suspend(L, state);
  lua_insert(L, scope);
  state->callback_depth++;
  int status = lua_pcall(L, arguments, results, 0);
  state->callback_depth--;
  ltl_scope_resume(L, state, scope);
  lua_remove(L, scope);
  return status;
}

/* Pops an error. */
static void report(lua_State *L, ltl_state *state) {
  ltl_push_slot(L, state, LTL_ERROR_HANDLER);
  if (lua_toboolean(L, -1)) {
    lua_pushvalue(L, -2);
    if (ltl_call_back(L, state, 1, 0) == 0) {
      lua_pop(L, 1);
      return;
    }
  }
  lua_pop(L, 1);
  bool is_text = lua_type(L, -1) == LUA_TSTRING;
  fprintf(stderr, "luatensor: error in a deleter: %s%s\n", is_text ? "" : "a ",
          is_text ? lua_tostring(L, -1) : luaL_typename(L, -1));
  lua_pop(L, 1);
}

static void fire_now(lua_State *L, ltl_state *state, int anchor) {
  int top = lua_gettop(L);
  lua_rawgeti(L, anchor, LTL_ANCHOR_CALLBACK);
  lua_rawgeti(L, anchor, LTL_ANCHOR_SOURCE);
  lua_rawgeti(L, anchor, LTL_ANCHOR_NBYTES);
  if (!lua_toboolean(L, -1)) lua_pop(L, 1);
  bool has_work = lua_toboolean(L, top + 1) && lua_toboolean(L, top + 2);
  if (has_work && ltl_call_back(L, state, lua_gettop(L) - top - 1, 0) != 0) report(L, state);
  lua_settop(L, top);
  for (int field = 1; field <= LTL_ANCHOR_SIZE; field++) {
    lua_pushnil(L);
    lua_rawseti(L, anchor, field);
  }
}

void ltl_anchors_resume(lua_State *L, ltl_state *state) {
  ltl_push_slot(L, state, LTL_POSTPONED);
  int postponed = lua_gettop(L);
  for (int last; state->callback_depth == 0 && (last = (int)ltl_rawlen(L, postponed)) > 0;) {
    lua_rawgeti(L, postponed, last);
    lua_pushnil(L);
    lua_rawseti(L, postponed, last);
    fire_now(L, state, postponed + 1);
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
}

void ltl_anchor_fire(lua_State *L, ltl_state *state, int anchor) {
  lua_checkstack(L, LUA_MINSTACK);
  if (state->callback_depth < MAX_CALLBACK_DEPTH && !state->ctx.capture) {
    fire_now(L, state, anchor);
    ltl_anchors_resume(L, state);
    return;
  }
  ltl_push_slot(L, state, LTL_POSTPONED);
  lua_pushvalue(L, anchor);
  lua_rawseti(L, -2, (int)ltl_rawlen(L, -2) + 1);
  lua_pop(L, 1);
}

static void notify(lt_watcher *watcher) {
  ltl_link *link = LT_OWNER(watcher, ltl_link, watcher);
  if (link->is_noticed) return;
  link->is_noticed = true;
  lt_list_append(&link->state->notices, &link->in_notices);
  link->state->has_notices = true;
}

/* Needs LT_LOCK_WATCHERS. */
static void withdraw_notice(ltl_link *link) {
  if (link->is_noticed) lt_list_remove(&link->state->notices, &link->in_notices);
  link->is_noticed = false;
  link->state->has_notices = link->state->notices.first != NULL;
}

static void stop_watching(ltl_link *link) {
  if (!link->storage->watcher) return;
  lt_storage_watch(link->storage, NULL);
  lt_lock(LT_LOCK_WATCHERS);
  withdraw_notice(link);
  lt_unlock(LT_LOCK_WATCHERS);
}

static void end_memory(ltl_link *link) {
  stop_watching(link);
  ltl_settle_ending(link);
  lt_storage_revoke(link->storage, true);
}

static void forget_entry(lua_State *L, ltl_link *link, ltl_slot slot) {
  ltl_push_entry(L, link->state, slot, link);
  bool is_there = !lua_isnil(L, -1); /* storing nil under a new key could allocate */
  lua_pop(L, 1);
  if (!is_there) return;
  lua_pushnil(L);
  ltl_set_entry(L, link->state, slot, link);
}

static void end_needless_lease(lua_State *L, ltl_link *link) {
  ltl_handle *lease = link->lease;
  if (!lease || (lt_storage_is_shared(link->storage) && link->storage->phase != LT_RELEASED))
    return;
  stop_watching(link);
  ltl_detach(lease);
  forget_entry(L, link, LTL_LEASES);
}

void ltl_anchor_settle(lua_State *L, ltl_link *link) {
  ltl_state *state = link->state;
  lt_storage *storage = link->storage;
  int anchor = lua_gettop(L);
  end_needless_lease(L, link);
  if (link->handles == link->revived) {
    end_memory(link);
    end_needless_lease(L, link);
  }
  bool has_ended = !link->is_settled && storage->phase == LT_RELEASED;
  if (has_ended) {
    link->is_settled = true;
    ltl_pacer_weigh(&state->pacer, link, 0);
    lua_rawgeti(L, anchor, LTL_ANCHOR_CALLBACK);
    if (!lua_isnil(L, -1)) set_listing(L, state, anchor, false);
    lua_pop(L, 1);
    if (lt_storage_is_resizable(storage)) forget_entry(L, link, LTL_ALLOCATIONS);
  }
  /* The callback comes last, since it may do anything. */
  if (link->handles == 0) ltl_discard_link(state, link);
  if (has_ended) ltl_anchor_fire(L, state, anchor);
  lua_pop(L, 1);
}

void ltl_anchor_lease(lua_State *L, int index, const ltl_handle *h) {
  if (!h->link->is_anchored || h->link->lease) return;
  ltl_handle *lease = ltl_push_handle(L, h->state, LTL_LEASE, 0, true);
  ltl_check_usable(L, h);
  ltl_link *link = h->link;
  if (!link->lease) {
    lua_pushvalue(L, -1);
    ltl_set_entry(L, h->state, LTL_LEASES, link);
    ltl_attach_beside(L, lease, index, h);
    link->lease = lease;
    link->watcher.notify = notify;
    lt_storage_watch(link->storage, &link->watcher);
  }
  lua_pop(L, 1);
}

void ltl_anchors_take_notices(lua_State *L, ltl_state *state) {
  lua_checkstack(L, LUA_MINSTACK);
  while (state->has_notices) {
    lt_lock(LT_LOCK_WATCHERS);
    ltl_link *link = LT_OWNER(state->notices.first, ltl_link, in_notices);
    withdraw_notice(link);
    lt_unlock(LT_LOCK_WATCHERS);
    if (!link->lease)
      continue; /* the state is closing, and the link's last handle will settle it */
    ltl_push_entry(L, state, LTL_LEASES, link);
    ltl_get_user_value(L, -1);
    ltl_anchor_settle(L, link);
    lua_pop(L, 1);
  }
}

void ltl_anchors_close(lua_State *L, ltl_state *state) {
  for (lt_node *node = state->links.first; node; node = node->next) {
    ltl_link *link = LT_OWNER(node, ltl_link, in_state);
    if (link->is_anchored) end_memory(link);
  }
  ltl_push_slot(L, state, LTL_ANCHORS);
  for (lua_pushnil(L); lua_next(L, -2);) {
    lua_pop(L, 1);
    ltl_anchor_fire(L, state, lua_gettop(L));
  }
  lua_pop(L, 1);
}
