#include "bind/values.h"

bool ltl_to_rare_scalar(lua_State *L, int index, lt_scalar *out) {
  int type = lua_type(L, index);
  if (type == LUA_TBOOLEAN) {
    *out = (lt_scalar){.kind = LT_KIND_BOOL, .integer = lua_toboolean(L, index)};
    return true;
  }
  if (type != LTL_TCDATA) return false;
  if (index < 0) index += lua_gettop(L) + 1;
  if (!ltl_push_helper(L, "integer_signedness")) return false;
  lua_pushvalue(L, index);
  lua_call(L, 1, 1);
  bool is_integer = !lua_isnil(L, -1);
  if (is_integer) {
    *out = (lt_scalar){.kind = lua_toboolean(L, -1) ? LT_KIND_SIGNED : LT_KIND_UNSIGNED,
                       .natural = *ltl_cdata_bits(L, index)};
  }
  lua_pop(L, 1);
  return is_integer;
}

void ltl_push_wide_integer(lua_State *L, lt_scalar value) {
  bool is_signed = value.kind == LT_KIND_SIGNED;
  double nearest = lt_scalar_to_double(value);
  bool is_exact = is_signed ? nearest < 0x1p63 && (int64_t)nearest == value.integer
                            : nearest < 0x1p64 && (uint64_t)nearest == value.natural;
  if (LTL_HAS_INTEGERS && (is_signed || value.integer >= 0)) {
    ltl_push_integer(L, value.integer);
  } else if (is_exact) {
    lua_pushnumber(L, nearest);
  } else if (ltl_push_helper(L, "new_integer")) {
    lua_pushboolean(L, is_signed);
    lua_call(L, 1, 1);
    *ltl_cdata_bits(L, -1) = value.natural;
  } else {
    ltl_raise(L, "a Lua number cannot hold %s exactly; to(\"float64\") rounds it",
              lt_scalar_text(value).chars);
  }
}
