#include "bind/scope.h"

#include "bind/handle.h"

enum { PARENT = 1, COUNT };

/* Pushes nil, false for a suspended scope, or the scope. */
static void push_current(lua_State *L, const ltl_state *state) {
  ltl_push_for_coroutine(L, state, LTL_SCOPES);
}

static void pop_into_current(lua_State *L, const ltl_state *state) {
  ltl_set_for_coroutine(L, state, LTL_SCOPES);
}

static int64_t count_of(lua_State *L, int scope) {
  lua_rawgeti(L, scope, COUNT);
  int64_t count = (int64_t)lua_tonumber(L, -1);
  lua_pop(L, 1);
  return count;
}

static void add(lua_State *L, int scope, int handle) {
  int64_t place = count_of(L, scope) + 1;
  ltl_push_integer(L, place);
  lua_rawseti(L, scope, COUNT);
  lua_pushvalue(L, handle);
  ltl_push_integer(L, place);
  lua_rawset(L, scope);
}

bool ltl_scope_owns(lua_State *L, const ltl_state *state) {
  int handle = lua_gettop(L), scope = handle + 1;
  bool owns = false;
  for (push_current(L, state); !owns && lua_istable(L, scope); lua_settop(L, scope)) {
    lua_pushvalue(L, handle);
    lua_rawget(L, scope);
    owns = !lua_isnil(L, -1);
    lua_rawgeti(L, scope, PARENT);
    lua_replace(L, scope);
  }
  lua_pop(L, 1);
  return owns;
}

void ltl_scope_adopt(lua_State *L, ltl_state *state) {
  int handle = lua_gettop(L);
  push_current(L, state);
  if (lua_istable(L, -1)) add(L, handle + 1, handle);
  lua_pop(L, 1);
}

void ltl_scope_suspend(lua_State *L, const ltl_state *state) {
  push_current(L, state);
  if (!lua_istable(L, -1)) return;
  lua_pushboolean(L, false);
  pop_into_current(L, state);
}

void ltl_scope_resume(lua_State *L, const ltl_state *state, int scope) {
  if (!lua_istable(L, scope)) return;
  lua_pushvalue(L, scope);
  pop_into_current(L, state);
}

int ltl_open_scope(lua_State *L) {
  ltl_state *state = ltl_state_of(L);
  lua_settop(L, 0);
  lua_createtable(L, COUNT, 4);
  ltl_push_slot(L, state, LTL_SCOPES);
  lua_getmetatable(L, -1); /* weak keys */
  lua_setmetatable(L, 1);
  push_current(L, state);
  bool is_outermost = lua_isnil(L, -1);
  lua_rawseti(L, 1, PARENT);
  lua_pushvalue(L, 1);
  pop_into_current(L, state);
  state->scoped_coroutines += is_outermost;
  lua_settop(L, 1);
  return 1;
}

/* Adds the value on top to the set `reached`, and to the list `unread` if it is a new table. */
static void reach(lua_State *L, int reached, int unread, int *unread_count) {
  int type = lua_type(L, -1);
  if (type != LUA_TTABLE && type != LUA_TUSERDATA) return;
  lua_pushvalue(L, -1);
  lua_rawget(L, reached);
  bool is_new = lua_isnil(L, -1);
  lua_pop(L, 1);
  if (!is_new) return;
  lua_pushvalue(L, -1);
  lua_pushboolean(L, true);
  lua_rawset(L, reached);
  if (type != LUA_TTABLE) return;
  lua_pushvalue(L, -1);
  lua_rawseti(L, unread, ++*unread_count);
}

void ltl_push_reached(lua_State *L, int first, int last) {
  lua_newtable(L);
  lua_newtable(L);
  int unread = lua_gettop(L), reached = unread - 1, unread_count = 0;
  for (int i = first; i <= last; i++) {
    lua_pushvalue(L, i);
    reach(L, reached, unread, &unread_count);
    lua_pop(L, 1);
  }
  while (unread_count > 0) {
    lua_rawgeti(L, unread, unread_count--);
    for (lua_pushnil(L); lua_next(L, -2);) {
      reach(L, reached, unread, &unread_count);
      lua_pop(L, 1);
      reach(L, reached, unread, &unread_count);
    }
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
}

/* Pushes the scope's live handles by their place, so that deleters run in one order on every Lua.
 */
static void push_in_order(lua_State *L, int scope) {
  lua_newtable(L);
  for (lua_pushnil(L); lua_next(L, scope); lua_pop(L, 1)) {
    const ltl_handle *h = lua_touserdata(L, -2);
    if (!h || !ltl_is_live(h)) continue;
    lua_pushvalue(L, -1);
    lua_pushvalue(L, -3);
    lua_rawset(L, -5);
  }
}

static void free_unreturned(lua_State *L, int scope, int parent, int first_result,
                            int last_result) {
  ltl_push_reached(L, first_result, last_result);
  push_in_order(L, scope);
  int in_order = lua_gettop(L), returned = in_order - 1, handle = in_order + 1;
  for (int64_t place = count_of(L, scope); place > 0; place--, lua_settop(L, in_order)) {
    ltl_push_integer(L, place);
    lua_rawget(L, in_order);
    ltl_handle *h = lua_touserdata(L, handle);
    if (!h || h->is_kept) continue;
    lua_pushvalue(L, handle);
    lua_rawget(L, returned);
    if (!lua_toboolean(L, -1)) ltl_release(L, handle, h);
    else if (lua_istable(L, parent)) add(L, parent, handle);
  }
}

int ltl_close_scope(lua_State *L) {
  ltl_state *state = ltl_state_of(L);
  int last = lua_gettop(L), parent = last + 1;
  bool succeeded = lua_toboolean(L, 2);
  lua_rawgeti(L, 1, PARENT);
  state->scoped_coroutines -= lua_isnil(L, parent);
  lua_pushvalue(L, parent);
  pop_into_current(L, state);
  if (count_of(L, 1) > 0) free_unreturned(L, 1, parent, 3, succeeded ? last : 0);
  lua_settop(L, last);
  if (!succeeded) ltl_throw(L);
  return last - 2;
}
