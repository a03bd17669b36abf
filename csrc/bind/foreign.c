#include "bind/foreign.h"

#include "bind/arguments.h"
#include "core/os.h"

enum { ADDRESS = 1, NBYTES, DTYPE, IS_READONLY, IS_LUA_OWNED, KEEPER, RESULT_COUNT = KEEPER };

/* The helpers give a light userdata, a pointer cdata, or a number. */
static bool to_address(lua_State *L, int index, char **out) {
  lt_scalar number;
  if (lua_islightuserdata(L, index)) {
    *out = lua_touserdata(L, index);
  } else if (ltl_to_scalar(L, index, &number)) {
    if (number.kind == LT_KIND_BOOL || !lt_scalar_fits(number, LT_UINT64)) return false;
    lt_scalar_cast(number, LT_UINT64, out);
  } else if (lua_type(L, index) == LTL_TCDATA) {
    *out = (char *)(uintptr_t)*ltl_cdata_bits(L, index);
  } else {
    return false;
  }
  return true;
}

static bool ask_helper(lua_State *L, int index, ltl_foreign *out) {
  int base = lua_gettop(L);
  luaL_checkstack(L, RESULT_COUNT + LUA_MINSTACK, NULL);
  ltl_push_helper(L, "describe_source");
  lua_pushvalue(L, index);
  bool is_found = lua_pcall(L, 1, RESULT_COUNT, 0) == 0;
  bool is_cdata = lua_type(L, index) == LTL_TCDATA;
  if (is_found && is_cdata) out->address = (char *)(uintptr_t)*ltl_cdata_bits(L, base + ADDRESS);
  if (is_found && !is_cdata && !to_address(L, base + ADDRESS, &out->address)) {
    is_found = false;
    lua_pushfstring(L, "%s is not an address", ltl_describe(L, base + ADDRESS).chars);
  } else if (is_found) {
    if (!lua_isnil(L, base + NBYTES)) out->nbytes = (int64_t)lua_tonumber(L, base + NBYTES);
    out->has_dtype = ltl_to_dtype(L, base + DTYPE, &out->dtype);
    out->is_readonly = lua_toboolean(L, base + IS_READONLY);
    out->is_lua_owned = lua_toboolean(L, base + IS_LUA_OWNED);
    out->is_object = out->is_lua_owned || is_cdata;
  }
  lua_insert(L, base + 1);
  lua_settop(L, base + 1);
  if (!is_found && lua_type(L, -1) != LUA_TSTRING) {
    lua_pushfstring(L, "the source raised %s", ltl_describe(L, base + 1).chars);
    lua_remove(L, -2);
  }
  return is_found;
}

bool ltl_find_address(lua_State *L, int index, ltl_foreign *out) {
  *out = (ltl_foreign){.nbytes = -1};
  if (lua_islightuserdata(L, index)) {
    out->address = lua_touserdata(L, index);
  } else if (lua_type(L, index) == LUA_TSTRING) {
    size_t length;
    out->address = (char *)lua_tolstring(L, index, &length);
    out->nbytes = (int64_t)length;
    out->is_readonly = out->is_lua_owned = out->is_object = true;
  } else {
    return ask_helper(L, index, out);
  }
  lua_pushnil(L);
  return true;
}

void *ltl_check_opaque(lua_State *L, int index, const char *what) {
  ltl_foreign found;
  if (!ltl_find_address(L, index, &found) || found.is_lua_owned) {
    ltl_raise(L, "%s must be a light userdata, a pointer cdata or {address = n}, got %s", what,
              ltl_describe(L, index).chars);
  }
  lua_pop(L, 1);
  return found.address;
}

ltl_c_deleter ltl_check_deleter(lua_State *L, int index) {
  if (ltl_is_callable(L, index)) return NULL;
  char *code = lua_islightuserdata(L, index) ? lua_touserdata(L, index) : NULL;
  if (lua_type(L, index) == LTL_TCDATA && ltl_push_helper(L, "function_address")) {
    lua_pushvalue(L, index);
    lua_call(L, 1, 1);
    if (!lua_isnil(L, -1)) to_address(L, lua_gettop(L), &code);
    lua_pop(L, 1);
  }
  if (!code) {
    ltl_raise(L, "the deleter must be a Lua callable or a C function that is not NULL, got %s",
              ltl_describe(L, index).chars);
  }
  ltl_state *state = ltl_state_of(L);
  if (code != state->last_c_deleter && !lt_os_keep_library_of(code)) {
    ltl_raise(L,
              "the deleter is not a function of a loaded C library; in place of an FFI callback, "
              "pass the Lua function itself");
  }
  state->last_c_deleter = code;
  return (ltl_c_deleter)(uintptr_t)code;
}
