/* Reading arguments and pushing results. */
#include "foreign.h"

size_t check_size(lua_State *L, int index) {
  lua_Integer size = luaL_checkinteger(L, index);
  luaL_argcheck(L, size >= 0, index, "negative");
  return (size_t)size;
}

void *check_pointer(lua_State *L, int index) {
  if (lua_type(L, index) == LUA_TNUMBER) return (void *)(uintptr_t)check_size(L, index);
  luaL_checktype(L, index, LUA_TLIGHTUSERDATA);
  return lua_touserdata(L, index);
}

void *opt_pointer(lua_State *L, int index) {
  return lua_isnoneornil(L, index) ? NULL : check_pointer(L, index);
}

CUdeviceptr check_address(lua_State *L, int index) { return (uintptr_t)check_pointer(L, index); }

bool is_mode(lua_State *L, int index, const char *usual, const char *other) {
  const char *const modes[] = {usual, other, NULL};
  return luaL_checkoption(L, index, usual, modes) == 1;
}

lua_Integer integer_field(lua_State *L, int table, const char *key, lua_Integer fallback) {
  lua_getfield(L, table, key);
  if (!lua_isnil(L, -1) && !lua_isnumber(L, -1)) luaL_error(L, "%s must be a number", key);
  lua_Integer value = lua_isnil(L, -1) ? fallback : lua_tointeger(L, -1);
  lua_pop(L, 1);
  return value;
}

void *pointer_field(lua_State *L, int table, const char *key) {
  lua_getfield(L, table, key);
  void *pointer = opt_pointer(L, lua_gettop(L));
  lua_pop(L, 1);
  return pointer;
}

int push_pointer(lua_State *L, void *pointer) {
  if (pointer) lua_pushlightuserdata(L, pointer);
  else lua_pushnil(L);
  return 1;
}

int push_integer(lua_State *L, int64_t value) {
  lua_pushinteger(L, (lua_Integer)value);
  return 1;
}

int push_boolean(lua_State *L, bool value) {
  lua_pushboolean(L, value);
  return 1;
}

int push_readiness(lua_State *L, const char *call, CUresult result) {
  if (result != CUDA_ERROR_NOT_READY) check(L, call, result);
  return push_boolean(L, result == CUDA_SUCCESS);
}

void set_integer(lua_State *L, const char *key, size_t value) {
  lua_pushinteger(L, (lua_Integer)value);
  lua_setfield(L, -2, key);
}
