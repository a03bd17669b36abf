#include "bind/state.h"

#include <stdarg.h>
#include <stdio.h>

void *ltl_to_userdata(lua_State *L, int index, ltl_slot metatable) {
  if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return NULL;
  ltl_push_slot(L, ltl_state_of(L), metatable);
  bool is_ours = lua_rawequal(L, -1, -2);
  lua_pop(L, 2);
  return is_ours ? lua_touserdata(L, index) : NULL;
}

void ltl_set_slot(lua_State *L, const ltl_state *state, ltl_slot slot) {
  lua_rawseti(L, LUA_REGISTRYINDEX, state->slots[slot]);
}

void ltl_push_entry(lua_State *L, const ltl_state *state, ltl_slot slot, const void *object) {
  ltl_push_slot(L, state, slot);
  ltl_push_key(L, object);
  lua_rawget(L, -2);
  lua_remove(L, -2);
}

void ltl_set_entry(lua_State *L, const ltl_state *state, ltl_slot slot, const void *object) {
  ltl_push_slot(L, state, slot);
  ltl_push_key(L, object);
  lua_pushvalue(L, -3);
  lua_rawset(L, -3);
  lua_pop(L, 2);
}

void ltl_push_for_coroutine(lua_State *L, const ltl_state *state, ltl_slot slot) {
  ltl_push_slot(L, state, slot);
  lua_pushthread(L);
  lua_rawget(L, -2);
  lua_remove(L, -2);
}

void ltl_set_for_coroutine(lua_State *L, const ltl_state *state, ltl_slot slot) {
  ltl_push_slot(L, state, slot);
  lua_pushthread(L);
  lua_pushvalue(L, -3);
  lua_rawset(L, -3);
  lua_pop(L, 2);
}

void ltl_push_weak_table(lua_State *L, const char *mode) {
  lua_newtable(L);
  lua_createtable(L, 0, 1);
  lua_pushstring(L, mode);
  lua_setfield(L, -2, "__mode");
  lua_setmetatable(L, -2);
}

void ltl_push_copy_of(lua_State *L, int table) {
  lua_newtable(L);
  for (lua_pushnil(L); lua_next(L, table);) {
    lua_pushvalue(L, -2);
    lua_insert(L, -2);
    lua_rawset(L, -4);
  }
}

bool ltl_push_helper(lua_State *L, const char *name) {
  ltl_push_slot(L, ltl_state_of(L), LTL_HELPERS);
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
  if (!lua_isnil(L, -1)) return true;
  lua_pop(L, 1);
  return false;
}

void ltl_push_error(lua_State *L, const char *format, ...) {
  char message[1536]; /* copied first: a finalizer could overwrite the context's */
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  luaL_checkstack(L, 8, NULL);
  luaL_where(L, 1);
  lua_pushfstring(L, "%s: %s", lua_tostring(L, LTL_NAME_UPVALUE), message);
  lua_concat(L, 2);
}

void ltl_throw(lua_State *L) {
  lua_error(L);
  __builtin_unreachable();
}
