#include "bind/options.h"

#include <stdio.h>

#define OPTION_NAME(name) #name,
static const char *const names[] = {LTL_OPTIONS(OPTION_NAME)};

void ltl_push_option_numbers(lua_State *L) {
  lua_createtable(L, 0, LTL_OPTION_COUNT);
  for (int option = 0; option < LTL_OPTION_COUNT; option++) {
    lua_pushinteger(L, option);
    lua_setfield(L, -2, names[option]);
  }
}

static _Noreturn void raise_unknown(lua_State *L, int key, uint64_t allowed) {
  if (lua_type(L, key) != LUA_TSTRING) {
    ltl_raise(L, "options must all be named, but the table has the key %s",
              ltl_describe(L, key).chars);
  }
  char known[512] = "";
  size_t used = 0;
  for (int option = 0; option < LTL_OPTION_COUNT; option++) {
    if (!(allowed >> option & 1)) continue;
    used += (size_t)snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "",
                             names[option]);
  }
  ltl_raise(L, "unknown option %s: the options are %s", ltl_describe(L, key).chars,
            used ? known : "none");
}

ltl_options ltl_read_options(lua_State *L, int index, uint64_t allowed) {
  ltl_options options = {{0}};
  if (lua_isnil(L, index)) return options;
  if (!lua_istable(L, index)) {
    ltl_raise(L, "the options must be a table, got %s", ltl_describe(L, index).chars);
  }
  luaL_checkstack(L, __builtin_popcountll(allowed) + LUA_MINSTACK, NULL);
  ltl_push_slot(L, ltl_state_of(L), LTL_OPTION_NUMBERS);
  int numbers = lua_gettop(L), key = numbers + 1;
  for (lua_pushnil(L); lua_next(L, index); key++) {
    lua_pushvalue(L, key);
    lua_rawget(L, numbers);
    int option = lua_isnil(L, -1) ? -1 : (int)lua_tointeger(L, -1);
    if (option < 0 || !(allowed >> option & 1)) raise_unknown(L, key, allowed);
    lua_pop(L, 1);
    lua_insert(L, key); /* the value stays behind, under the key */
    options.by_number[option] = (uint8_t)key;
  }
  return options;
}

ltl_options ltl_check_dim_and_options(lua_State *L, int index, int ndim, uint64_t allowed,
                                      int *dim) {
  bool has_dim = !lua_istable(L, index);
  *dim =
      ltl_resolve_dim(L, has_dim ? ltl_optional_integer(L, index, "the dimension", -1) : -1, ndim);
  return ltl_check_options(L, index + has_dim, allowed);
}

bool ltl_is_options(lua_State *L, int index) {
  if (!lua_istable(L, index)) return false;
  lua_pushnil(L);
  if (!lua_next(L, index)) return false;
  bool is_named = lua_type(L, -2) == LUA_TSTRING;
  lua_pop(L, 2);
  return is_named;
}

bool ltl_check_flag(lua_State *L, int index, const char *name) {
  if (index && !lua_isboolean(L, index)) {
    ltl_raise(L, "%s must be true or false, got %s", name, ltl_describe(L, index).chars);
  }
  return index && lua_toboolean(L, index);
}
