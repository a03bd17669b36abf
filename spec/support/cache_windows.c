/* The system calls that only CUDA makes, which cannot start under Wine. Links its own copy. */
#include "core/os_files.h"

#include <lauxlib.h>
#include <lua.h>

#include <stdlib.h>

int luaopen_cache_windows(lua_State *L);

static int give(lua_State *L, bool succeeded) {
  lua_pushboolean(L, succeeded);
  return 1;
}

static lt_bytes check_bytes(lua_State *L, int index) {
  lt_bytes bytes;
  bytes.data = (char *)luaL_checklstring(L, index, &bytes.size);
  return bytes;
}

static int l_through_stream(lua_State *L) {
  lt_bytes given = check_bytes(L, 1), got;
  FILE *stream = lt_os_open_stream(&got);
  if (!stream) return 0;
  fwrite(given.data, 1, given.size, stream);
  if (!lt_os_close_stream(stream, &got)) return 0;
  lua_pushlstring(L, got.data, got.size + 1);
  free(got.data);
  return 1;
}

static int l_make_folders(lua_State *L) {
  return give(L, lt_os_make_folders(luaL_checkstring(L, 1)));
}

static int l_remove(lua_State *L) { return give(L, lt_os_remove_file(luaL_checkstring(L, 1))); }

static int l_replace(lua_State *L) {
  lt_bytes bytes = check_bytes(L, 2);
  return give(L, lt_os_replace_file(luaL_checkstring(L, 1), &bytes, 1, true));
}

static int l_read(lua_State *L) {
  lt_bytes bytes;
  if (!lt_os_read_file(luaL_checkstring(L, 1), LT_MIB, &bytes)) return 0;
  lua_pushlstring(L, bytes.data, bytes.size);
  free(bytes.data);
  return 1;
}

static void note_size(const lt_file_info *file, void *L) {
  lua_pushinteger(L, file->size);
  lua_setfield(L, -2, file->name);
}

static int l_list(lua_State *L) {
  lua_newtable(L);
  return lt_os_list_files(luaL_checkstring(L, 1), note_size, L);
}

static int l_folder(lua_State *L) {
  char folder[LT_PATH_SIZE];
  lua_pushstring(L, lt_os_cache_folder(folder) ? folder : NULL);
  return 1;
}

int luaopen_cache_windows(lua_State *L) {
  static const luaL_Reg functions[] = {{"through_stream", l_through_stream},
                                       {"make_folders", l_make_folders},
                                       {"remove", l_remove},
                                       {"replace", l_replace},
                                       {"read", l_read},
                                       {"list", l_list},
                                       {"folder", l_folder},
                                       {NULL, NULL}};
  lua_newtable(L);
  luaL_setfuncs(L, functions, 0);
  return 1;
}
