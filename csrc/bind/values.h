/* Elements and numbers, between Lua and C. Reading or making a cdata calls into Lua. */
#ifndef LTL_VALUES_H
#define LTL_VALUES_H

#include "bind/state.h"
#include "core/scalar.h"

/* For booleans and 64-bit cdata. */
bool ltl_to_rare_scalar(lua_State *L, int index, lt_scalar *out);

LT_INLINE bool ltl_to_scalar(lua_State *L, int index, lt_scalar *out) {
#if LTL_HAS_INTEGERS
  if (lua_isinteger(L, index)) {
    *out = lt_scalar_integer(lua_tointeger(L, index));
    return true;
  }
#endif
  if (lua_type(L, index) != LUA_TNUMBER) return ltl_to_rare_scalar(L, index, out);
  *out = lt_scalar_real(lua_tonumber(L, index));
  return true;
}

/* For 64-bit integers that may not suit a Lua number. */
void ltl_push_wide_integer(lua_State *L, lt_scalar value);

LT_INLINE void ltl_push_scalar(lua_State *L, lt_scalar value) {
  if (value.kind == LT_KIND_FLOAT) {
    lua_pushnumber(L, value.real);
  } else if (value.kind == LT_KIND_BOOL) {
    lua_pushboolean(L, (int)value.integer);
  } else if (value.natural <= LT_MAX_BYTES || (value.kind == LT_KIND_SIGNED && value.integer < 0 &&
                                               value.integer >= -LT_MAX_BYTES)) {
    ltl_push_integer(L, value.integer);
  } else {
    ltl_push_wide_integer(L, value);
  }
}

/* The bits of a pointer or 64-bit cdata, which for a new one may be set. */
static inline uint64_t *ltl_cdata_bits(lua_State *L, int index) {
  return (uint64_t *)lua_topointer(L, index);
}

#endif
