/* Lua states for the C test programs. */
#ifndef STATE_H
#define STATE_H

#include "check.h"

#include <luatensor_lua.h>

#include <lualib.h>

/* Leaves the chunk's results on the stack. */
static inline void run(lua_State *L, const char *source) {
  if (luaL_dostring(L, source) == 0) return;
  fprintf(stderr, "%s\n", lua_tostring(L, -1));
  _Exit(1);
}

/* Sets the globals `lt` and `raises(text, fn, ...)`. */
static inline lua_State *prepare_state(lua_State *L) {
  CHECK(L != NULL);
  luaL_openlibs(L);
  run(L, "package.path, package.cpath = '', ''\n"
         "function raises(text, ...)\n"
         "  local succeeded, message = pcall(...)\n"
         "  assert(not succeeded and message:find(text, 1, true), message)\n"
         "end");
  OK(luatensor_open(L));
  lua_setglobal(L, "lt");
  return L;
}

static inline lua_State *new_state(void) { return prepare_state(luaL_newstate()); }

#endif
