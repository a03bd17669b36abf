/* The differences between Lua versions. For 5.1 only the 5.1 API is used, so that one binary serves
 * both PUC Lua and LuaJIT. */
#ifndef LTL_COMPAT_H
#define LTL_COMPAT_H

#include <lauxlib.h>
#include <lua.h>

#include <stdbool.h>
#include <stdint.h>

/* LuaJIT's type code for cdata, which no other Lua gives to a value. */
#define LTL_TCDATA 10

/* LuaJIT has this option too; PUC 5.1 answers -1. */
#if defined(LUA_GCISRUNNING)
#define LTL_GCISRUNNING LUA_GCISRUNNING
#else
#define LTL_GCISRUNNING 9
#endif

#if LUA_VERSION_NUM == 501
#define ltl_rawlen lua_objlen
#define ltl_get_user_value lua_getfenv
#define ltl_set_user_value lua_setfenv
#else
#define ltl_rawlen lua_rawlen
#define ltl_get_user_value lua_getuservalue
#define ltl_set_user_value lua_setuservalue
#endif

#if LUA_VERSION_NUM >= 504
#define ltl_new_userdata(L, size, has_user_value) lua_newuserdatauv(L, size, (has_user_value) != 0)
#else
#define ltl_new_userdata(L, size, has_user_value) ((void)(has_user_value), lua_newuserdata(L, size))
#endif

#define LTL_HAS_INTEGERS (LUA_VERSION_NUM >= 503)

/* For sizes and addresses, which stay within 2^53. */
static inline void ltl_push_integer(lua_State *L, int64_t value) {
#if LTL_HAS_INTEGERS
  lua_pushinteger(L, (lua_Integer)value);
#else
  lua_pushnumber(L, (lua_Number)value);
#endif
}

/* A table key for a C object. LuaJIT has room for only so many kinds of light userdata. */
static inline void ltl_push_key(lua_State *L, const void *object) {
  ltl_push_integer(L, (int64_t)((uintptr_t)object & ((UINT64_C(1) << 53) - 1)));
}

#endif
