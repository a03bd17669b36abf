/* What benchmarks need of C on every Lua: a clock, and the cheapest possible calls to compare with.
 */
#include <lauxlib.h>
#include <lua.h>
#include <time.h>

static int now(lua_State *L) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  lua_pushnumber(L, (double)time.tv_sec + (double)time.tv_nsec * 1e-9);
  return 1;
}

/* Reads one number and returns one. */
static int bare(lua_State *L) {
  lua_pushnumber(L, luaL_checknumber(L, 2));
  return 1;
}

int luaopen_probe(lua_State *L) {
  lua_newtable(L);
  lua_pushcfunction(L, now);
  lua_setfield(L, -2, "now");
  lua_pushcfunction(L, bare);
  lua_setfield(L, -2, "bare");
  /* A userdata whose methods are the module's functions. */
  lua_newuserdata(L, 8);
  lua_newtable(L);
  lua_pushvalue(L, -3);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);
  lua_setfield(L, -2, "object");
  return 1;
}
