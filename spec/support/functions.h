/* Registers functions on any Lua: 5.1 lacks luaL_setfuncs. */
#ifndef SPEC_FUNCTIONS_H
#define SPEC_FUNCTIONS_H

#include <lauxlib.h>

/* In the table on top. */
static inline void set_functions(lua_State *L, const luaL_Reg *functions) {
  for (; functions->name; functions++) {
    lua_pushcfunction(L, functions->func);
    lua_setfield(L, -2, functions->name);
  }
}

#endif
