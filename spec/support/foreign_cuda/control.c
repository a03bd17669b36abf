/* The stand-in's control API; see control.h. */
#include "foreign.h"

#include <dlfcn.h>

/* inject{code =, name = any, skip = 0, times = 1}; negative times never end */
static int l_inject(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  int code = (int)integer_field(L, 1, "code", 0);
  uint64_t skip = (uint64_t)integer_field(L, 1, "skip", 0);
  int64_t times = integer_field(L, 1, "times", 1);
  lua_getfield(L, 1, "name");
  const char *name = lua_tostring(L, -1);
  if (driver.cuda_double_inject(name, code, skip, times)) return 0;
  return luaL_error(L, "cannot inject code %d into %s", code, name ? name : "any call");
}

static int l_fired(lua_State *L) { return push_boolean(L, driver.cuda_double_injection_fired()); }

static int l_clear(lua_State *L) { return push_boolean(L, driver.cuda_double_clear_injections()); }

/* calls([name]) -> count */
static int l_calls(lua_State *L) {
  int64_t count = driver.cuda_double_calls(luaL_optstring(L, 1, NULL));
  luaL_argcheck(L, count >= 0, 1, "unknown entry point");
  return push_integer(L, count);
}

static int l_live(lua_State *L) {
  cuda_double_resources live = driver.cuda_double_live();
  lua_newtable(L);
  set_integer(L, "device_blocks", live.device_blocks);
  set_integer(L, "device_bytes", live.device_bytes);
  set_integer(L, "pinned_blocks", live.pinned_blocks);
  set_integer(L, "pinned_bytes", live.pinned_bytes);
  set_integer(L, "registrations", live.registrations);
  set_integer(L, "events", live.events);
  set_integer(L, "streams", live.streams);
  set_integer(L, "graphics", live.graphics);
  set_integer(L, "modules", live.modules);
  set_integer(L, "graphs", live.graphs);
  set_integer(L, "blas_handles", live.blas_handles);
  return 1;
}

static int l_excuse_leaks(lua_State *L) {
  (void)L;
  driver.cuda_double_excuse_leaks();
  return 0;
}

static int l_queued(lua_State *L) { return push_integer(L, (int64_t)driver.cuda_double_queued()); }

/* take_violations() -> count, report */
static int l_take_violations(lua_State *L) {
  char report[CUDA_DOUBLE_REPORT_SIZE];
  push_integer(L, (int64_t)driver.cuda_double_take_violations(report, sizeof report));
  lua_pushstring(L, report);
  return 2;
}

/* compiles() -> how many sources NVRTC was given. It does not load NVRTC. */
static int l_compiles(lua_State *L) {
  void *library = open_toolkit_library("nvrtc", RTLD_NOLOAD);
  if (!library) return push_integer(L, 0);
  const char *missing = NULL;
  __typeof__(cuda_double_compiles) *count_compiles;
  resolve(library, "cuda_double_compiles", &count_compiles, &missing);
  if (missing) return luaL_error(L, "the NVRTC that is loaded is not the stand-in");
  return push_integer(L, count_compiles());
}

static const luaL_Reg control_functions[] = {
    FUNCTION(inject),   FUNCTION(fired),        FUNCTION(clear),  FUNCTION(calls),
    FUNCTION(live),     FUNCTION(excuse_leaks), FUNCTION(queued), FUNCTION(take_violations),
    FUNCTION(compiles), {NULL, NULL},
};

void push_control_table(lua_State *L) {
  lua_newtable(L);
  set_functions(L, control_functions);
  set_integer(L, "POISON", CUDA_DOUBLE_POISON);
  set_integer(L, "POLLS", CUDA_DOUBLE_POLLS);
  set_integer(L, "EXIT_STATUS", CUDA_DOUBLE_EXIT_STATUS);
}
