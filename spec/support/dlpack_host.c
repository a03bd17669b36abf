/* Calls the C API's DLPack functions for the specs. It builds without dlpack.h. */
#include "luatensor_lua.h"

int luaopen_dlpack_host(lua_State *L);

static const luatensor_api *api;

static void check(lua_State *L, lt_status status) {
  if (status != LT_OK) luaL_error(L, "%s", api->message());
}

/* export(t, is_legacy, flags, stream) gives the struct. */
static int l_export(lua_State *L) {
  luatensor_context *ctx;
  luatensor_tensor *t;
  struct DLManagedTensorVersioned *versioned = NULL;
  struct DLManagedTensor *legacy = NULL;
  unsigned flags = (unsigned)luaL_optinteger(L, 3, 0);
  void *stream = lua_touserdata(L, 4);
  check(L, api->get_context(L, &ctx));
  check(L, api->check(L, 1, NULL, &t));
  lt_status status = lua_toboolean(L, 2) ? api->to_legacy_dlpack(ctx, t, flags, stream, &legacy)
                                         : api->to_dlpack(ctx, t, flags, stream, &versioned);
  api->release(ctx, t);
  check(L, status);
  lua_pushlightuserdata(L, legacy ? (void *)legacy : versioned);
  return 1;
}

/* import(pointer, is_legacy) gives the tensor. */
static int l_import(lua_State *L) {
  luatensor_context *ctx;
  luatensor_tensor *t;
  void *managed = lua_touserdata(L, 1);
  check(L, api->get_context(L, &ctx));
  check(L, lua_toboolean(L, 2) ? api->from_legacy_dlpack(ctx, managed, &t)
                               : api->from_dlpack(ctx, managed, &t));
  lt_status status = api->push(L, t);
  api->release(ctx, t);
  check(L, status);
  return 1;
}

static void set_flag(lua_State *L, const char *name, int value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, name);
}

int luaopen_dlpack_host(lua_State *L) {
  api = luatensor_import(L);
  lua_newtable(L);
  lua_pushcfunction(L, l_export);
  lua_setfield(L, -2, "export");
  lua_pushcfunction(L, l_import);
  lua_setfield(L, -2, "import");
  set_flag(L, "COPY", LUATENSOR_DLPACK_COPY);
  set_flag(L, "BORROW", LUATENSOR_DLPACK_BORROW);
  set_flag(L, "UNPINNED", LUATENSOR_DLPACK_UNPINNED);
  return 1;
}
