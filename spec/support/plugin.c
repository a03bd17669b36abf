/* A C deleter in a library of its own, which Lua unloads with the state that required it. */
#include <lua.h>

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int luaopen_plugin(lua_State *L);

static void announce_and_free(void *memory) {
  puts("freed by the plugin");
  free(memory);
}

int luaopen_plugin(lua_State *L) {
  lua_pushlightuserdata(L, (void *)(uintptr_t)announce_and_free);
  return 1;
}
