#include "bind/tracking.h"

#include "bind/api.h"
#include "bind/arguments.h"
#include "core/backend.h"
#include "core/site.h"

/* The chunk names of lua/luatensor/ differ only in their ends, wherever they were loaded from. */
static bool is_library_chunk(lua_State *L, const char *source) {
  lua_Debug own;
  ltl_push_helper(L, "format");
  lua_getinfo(L, ">S", &own);
  size_t folder = strlen(own.source);
  while (folder > 0 && strncmp(own.source + folder, "format", strlen("format")) != 0) folder--;
  return folder > 0 && strncmp(source, own.source, folder) == 0;
}

void ltl_note_site(lua_State *L, const ltl_handle *h) {
  lua_Debug frame;
  const char *file = "?";
  int line = 0;
  for (int level = 1; line == 0 && lua_getstack(L, level, &frame); level++) {
    lua_getinfo(L, "Sl", &frame);
    if (frame.currentline <= 0 || is_library_chunk(L, frame.source)) continue;
    file = frame.source[0] == '@' ? frame.source + 1 : frame.short_src;
    line = frame.currentline;
  }
  lt_site_note(&h->state->ctx, h->link->storage, file, line);
}

static int l_track_allocations(lua_State *L) {
  ltl_state_of(L)->is_tracking = ltl_check_switch(L);
  return 0;
}

static void push_site(lua_State *L, const lt_site *site) {
  lua_createtable(L, 0, 4);
  ltl_push_integer(L, site->nbytes);
  lua_setfield(L, -2, "nbytes");
  lua_pushstring(L, lt_device_text(site->device).chars);
  lua_setfield(L, -2, "device");
  lua_pushstring(L, site->file);
  lua_setfield(L, -2, "file");
  ltl_push_integer(L, site->line);
  lua_setfield(L, -2, "line");
}

/* It reads a copy, since finalizers and other threads change the list. */
static int l_live_storages(lua_State *L) {
  ltl_check_no_more(L, 0);
  char *copy = NULL;
  size_t room = 0, size;
  while ((size = lt_sites_copy(ltl_context(L), copy, room)) > room) {
    lua_settop(L, 0);
    room = 2 * size;
    copy = ltl_new_userdata(L, room, false);
  }
  lua_newtable(L);
  int count = 0;
  for (size_t at = 0; at < size;) {
    const lt_site *site = (const lt_site *)(copy + at);
    push_site(L, site);
    lua_rawseti(L, -2, ++count);
    at += site->size;
  }
  return 1;
}

const luaL_Reg ltl_tracking_functions[] = {
    {"track_allocations", l_track_allocations}, {"live_storages", l_live_storages}, {NULL, NULL}};
