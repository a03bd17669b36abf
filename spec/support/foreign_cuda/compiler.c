/* Compiling with NVRTC. */
#include "foreign.h"

#include <dlfcn.h>
#include <nvrtc.h>

/* clang-format off */
#define NVRTC_FUNCTIONS(X)                                                                         \
  X(nvrtcGetErrorString) X(nvrtcVersion) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs)    \
  X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) X(nvrtcAddNameExpression)    \
  X(nvrtcGetLoweredName) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetPTXSize) X(nvrtcGetPTX)   \
  X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog)
/* clang-format on */

#define RESOLVE(name) resolve(library, #name, &nvrtc.name, &missing);

enum { MAX_OPTIONS = 16 };

typedef struct {
  NVRTC_FUNCTIONS(DECLARE)
} nvrtc_table;

static nvrtc_table need_nvrtc(lua_State *L) {
  nvrtc_table nvrtc;
  const char *missing = NULL;
  void *library = open_toolkit_library("nvrtc", 0);
  if (!library) luaL_error(L, "%s", dlerror());
  NVRTC_FUNCTIONS(RESOLVE)
  if (missing) luaL_error(L, "NVRTC lacks %s", missing);
  return nvrtc;
}

static void set_output(lua_State *L, const char *key, nvrtcProgram program, bool is_text,
                       __typeof__(nvrtcGetPTXSize) *measure, __typeof__(nvrtcGetPTX) *fetch) {
  size_t size = 0;
  if (measure(program, &size) != NVRTC_SUCCESS || size == 0) return;
  char *bytes = lua_newuserdata(L, size);
  if (fetch(program, bytes) == NVRTC_SUCCESS) lua_pushlstring(L, bytes, size - is_text);
  else lua_pushnil(L);
  lua_setfield(L, -3, key);
  lua_pop(L, 1);
}

/* compile(source, options, [name expression]) -> {status, log, cubin, ptx, lowered_name} */
static int l_compile(lua_State *L) {
  const char *source = luaL_checkstring(L, 1), *expression = luaL_optstring(L, 3, NULL);
  luaL_checktype(L, 2, LUA_TTABLE);
  const char *options[MAX_OPTIONS], *lowered;
  int count = 0;
  for (; lua_rawgeti(L, 2, count + 1), lua_type(L, -1) == LUA_TSTRING; lua_pop(L, 1)) {
    luaL_argcheck(L, count < MAX_OPTIONS, 2, "too many options");
    options[count++] = lua_tostring(L, -1);
  }
  nvrtc_table nvrtc = need_nvrtc(L);
  nvrtcProgram program = NULL;
  nvrtcResult result = nvrtc.nvrtcCreateProgram(&program, source, "foreign.cu", 0, NULL, NULL);
  if (result == NVRTC_SUCCESS && expression)
    result = nvrtc.nvrtcAddNameExpression(program, expression);
  if (result == NVRTC_SUCCESS) result = nvrtc.nvrtcCompileProgram(program, count, options);
  lua_newtable(L);
  lua_pushstring(L, nvrtc.nvrtcGetErrorString(result));
  lua_setfield(L, -2, "status");
  set_output(L, "log", program, true, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog);
  set_output(L, "cubin", program, false, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN);
  set_output(L, "ptx", program, true, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX);
  if (expression && nvrtc.nvrtcGetLoweredName(program, expression, &lowered) == NVRTC_SUCCESS) {
    lua_pushstring(L, lowered);
    lua_setfield(L, -2, "lowered_name");
  }
  nvrtc.nvrtcDestroyProgram(&program);
  return 1;
}

/* compiler() -> {major, minor, architectures = {[75] = true, ...}} */
static int l_compiler(lua_State *L) {
  nvrtc_table nvrtc = need_nvrtc(L);
  int major = 0, minor = 0, count = 0;
  nvrtc.nvrtcVersion(&major, &minor);
  nvrtc.nvrtcGetNumSupportedArchs(&count);
  int *architectures = lua_newuserdata(L, (size_t)count * sizeof(int));
  nvrtc.nvrtcGetSupportedArchs(architectures);
  lua_newtable(L);
  set_integer(L, "major", (size_t)major);
  set_integer(L, "minor", (size_t)minor);
  lua_newtable(L);
  for (int i = 0; i < count; i++) {
    lua_pushboolean(L, true);
    lua_rawseti(L, -2, architectures[i]);
  }
  lua_setfield(L, -2, "architectures");
  return 1;
}

const luaL_Reg compiler_functions[] = {
    FUNCTION(compile),
    FUNCTION(compiler),
    {NULL, NULL},
};
