/* Modules and launches. */
#include "foreign.h"

enum { MAX_ARGUMENTS = 16 };

typedef union {
  void *pointer;
  int integer;
} argument;

/* load_module(CUBIN or PTX) -> module */
static int l_load_module(lua_State *L) {
  const char *image = luaL_checkstring(L, 1);
  CUmodule module;
  CALL_IN_CONTEXT(L, cuModuleLoadData, &module, image);
  return push_pointer(L, module);
}

static int l_unload_module(lua_State *L) {
  CUmodule module = check_pointer(L, 1);
  CALL_IN_CONTEXT(L, cuModuleUnload, module);
  return 0;
}

/* find_kernel(module, name) -> kernel */
static int l_find_kernel(lua_State *L) {
  CUmodule module = check_pointer(L, 1);
  const char *name = luaL_checkstring(L, 2);
  CUfunction kernel;
  CALL_IN_CONTEXT(L, cuModuleGetFunction, &kernel, module, name);
  return push_pointer(L, kernel);
}

/* kernel_attribute(kernel, CUfunction_attribute, [new value]) -> value */
static int l_kernel_attribute(lua_State *L) {
  CUfunction kernel = check_pointer(L, 1);
  CUfunction_attribute attribute = (CUfunction_attribute)luaL_checkinteger(L, 2);
  int value = (int)luaL_optinteger(L, 3, 0);
  if (!lua_isnoneornil(L, 3)) CALL_IN_CONTEXT(L, cuFuncSetAttribute, kernel, attribute, value);
  CALL_IN_CONTEXT(L, cuFuncGetAttribute, &value, attribute, kernel);
  return push_integer(L, value);
}

static void read_dimensions(lua_State *L, const char *key, unsigned sizes[3]) {
  lua_getfield(L, 2, key);
  for (int axis = 0; axis < 3; axis++) {
    if (lua_istable(L, -1)) lua_rawgeti(L, -1, axis + 1);
    else if (axis == 0) lua_pushvalue(L, -1);
    else lua_pushnil(L);
    sizes[axis] = lua_isnil(L, -1) ? 1 : (unsigned)lua_tointeger(L, -1);
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
}

static void *read_argument(lua_State *L, int index, argument *room) {
  if (lua_type(L, index) == LUA_TSTRING) return (void *)lua_tostring(L, index);
  if (lua_type(L, index) == LUA_TNUMBER) room->integer = (int)luaL_checkinteger(L, index);
  else room->pointer = opt_pointer(L, index);
  return room;
}

/* launch(kernel, {grid = 1, block = 1, shared = 0, stream =, packed =}, argument...)
 * Sizes are numbers or lists. An argument is a pointer, a number for an int, or a string of bytes.
 * `packed` is a string that holds them all. */
static int l_launch(lua_State *L) {
  CUfunction kernel = check_pointer(L, 1);
  luaL_checktype(L, 2, LUA_TTABLE);
  int count = lua_gettop(L) - 2;
  luaL_argcheck(L, count <= MAX_ARGUMENTS, 3, "too many arguments");
  argument values[MAX_ARGUMENTS];
  void *arguments[MAX_ARGUMENTS] = {NULL};
  for (int i = 0; i < count; i++) arguments[i] = read_argument(L, i + 3, &values[i]);
  unsigned grid[3], block[3], shared = (unsigned)integer_field(L, 2, "shared", 0);
  read_dimensions(L, "grid", grid);
  read_dimensions(L, "block", block);
  CUstream stream = pointer_field(L, 2, "stream");
  size_t size = 0;
  lua_getfield(L, 2, "packed");
  void *packed = (void *)lua_tolstring(L, -1, &size);
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  CALL_IN_CONTEXT(L, cuLaunchKernel, kernel, grid[0], grid[1], grid[2], block[0], block[1],
                  block[2], shared, stream, count > 0 ? arguments : NULL, packed ? extra : NULL);
  return 0;
}

const luaL_Reg kernel_functions[] = {
    FUNCTION(load_module),      FUNCTION(unload_module), FUNCTION(find_kernel),
    FUNCTION(kernel_attribute), FUNCTION(launch),        {NULL, NULL},
};
