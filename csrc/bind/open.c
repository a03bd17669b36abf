/* luatensor_open: runs the Lua files that are built in, with a `require` of their own. */
#include "bind/host_api.h"
#include "bind/lua_files.h"

#define OWN_MODULES_UPVALUE lua_upvalueindex(1)
#define PACKAGE_UPVALUE lua_upvalueindex(2)

int luaopen_luatensor_core(lua_State *L);

static int require_module(lua_State *L);

static void push_require(lua_State *L, int own_modules, int package) {
  lua_pushvalue(L, own_modules);
  lua_pushvalue(L, package);
  lua_pushcclosure(L, require_module, 2);
}

/* Pushes package[field][name], and gives whether it is there. */
static bool push_from_package(lua_State *L, const char *field, const char *name) {
  lua_getfield(L, PACKAGE_UPVALUE, field);
  if (lua_istable(L, -1)) lua_getfield(L, -1, name);
  return lua_toboolean(L, -1);
}

/* The loader of a preloaded module, such as ffi, is called directly: after a failure, 5.1's own
 * `require` refuses that module for good. */
static int require_other(lua_State *L, const char *name) {
  if (push_from_package(L, "loaded", name) && lua_istable(L, -1)) return 1;
  if (!push_from_package(L, "preload", name)) lua_getglobal(L, "require");
  if (lua_isnil(L, -1)) return luaL_error(L, "module '%s' is needed, but require is missing", name);
  lua_pushstring(L, name);
  lua_call(L, 1, 1);
  lua_getfield(L, PACKAGE_UPVALUE, "loaded");
  lua_pushvalue(L, -2);
  lua_setfield(L, -2, name);
  lua_pop(L, 1);
  return 1;
}

static int require_module(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  lua_getfield(L, OWN_MODULES_UPVALUE, name);
  if (!lua_isnil(L, -1)) return 1;
  if (strcmp(name, "luatensor.core") == 0) return luaopen_luatensor_core(L);
  const ltl_lua_file *file = ltl_lua_files;
  while (file->module && strcmp(file->module, name) != 0) file++;
  if (!file->module) return require_other(L, name);
  if (luaL_loadbuffer(L, file->text, strlen(file->text), file->chunk_name) != 0) lua_error(L);
  push_require(L, OWN_MODULES_UPVALUE, PACKAGE_UPVALUE);
  lua_pushvalue(L, PACKAGE_UPVALUE);
  lua_call(L, 2, 1);
  lua_pushvalue(L, -1);
  lua_setfield(L, OWN_MODULES_UPVALUE, name);
  return 1;
}

static void push_registry_table(lua_State *L, const char *name) {
  lua_getfield(L, LUA_REGISTRYINDEX, name);
  if (lua_istable(L, -1)) return;
  lua_pop(L, 1);
  lua_newtable(L);
}

/* Leaves the module in the registry under this key, since lua_cpcall gives no results. */
#define RESULT_KEY (-(lua_Number)(uintptr_t)ltl_lua_files)

static int open_protected(lua_State *L) {
  enum { LOADED = 1, OWN_MODULES, PACKAGE };
  lua_settop(L, 0);
  push_registry_table(L, "_LOADED");
  lua_newtable(L);
  lua_getfield(L, LOADED, "package");
  if (!lua_istable(L, PACKAGE)) {
    lua_newtable(L);
    lua_replace(L, PACKAGE);
    lua_pushvalue(L, LOADED);
    lua_setfield(L, PACKAGE, "loaded");
    push_registry_table(L, "_PRELOAD");
    lua_setfield(L, PACKAGE, "preload");
  }
  lua_pushnumber(L, RESULT_KEY);
  push_require(L, OWN_MODULES, PACKAGE);
  lua_pushliteral(L, "luatensor");
  lua_call(L, 1, 1);
  lua_pushvalue(L, -1);
  lua_setfield(L, LOADED, "luatensor");
  lua_rawset(L, LUA_REGISTRYINDEX);
  return 0;
}

lt_status luatensor_open(lua_State *L) {
  LTA_NEED(L);
  LT_TRY(ltl_check_running(L, __func__));
#if LUA_VERSION_NUM == 501
  int result = lua_cpcall(L, open_protected, NULL); /* pushing a function would allocate */
#else
  lua_pushcfunction(L, open_protected);
  int result = lua_pcall(L, 0, 0, 0);
#endif
  LT_TRY(ltl_report_call(L, __func__, result));
  lua_pushnumber(L, RESULT_KEY);
  lua_rawget(L, LUA_REGISTRYINDEX);
  return LT_OK;
}
