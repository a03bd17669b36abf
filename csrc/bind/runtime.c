/* Settings and statistics of the process, and lt.cuda. */
#include "bind/api.h"
#include "bind/arguments.h"
#include "bind/fuse.h"
#include "core/backend.h"
#include "core/budget.h"
#include "core/pool.h"
#include "core/quota.h"
#include "cpu/cpu.h"

#include <inttypes.h>

static void set_integer(lua_State *L, const char *name, int64_t value) {
  ltl_push_integer(L, value);
  lua_setfield(L, -2, name);
}

static void set_string(lua_State *L, const char *name, const char *value) {
  lua_pushstring(L, value);
  lua_setfield(L, -2, name);
}

static lt_device last_device(lua_State *L, int index) {
  ltl_check_no_more(L, index);
  return lua_isnoneornil(L, index) ? LT_CPU : ltl_check_device(L, index);
}

static int l_memory_stats(lua_State *L) {
  lt_memory_stats stats = lt_budget_stats(last_device(L, 1));
  lua_createtable(L, 0, 4);
  set_integer(L, "allocated", stats.allocated);
  set_integer(L, "cached", stats.cached);
  set_integer(L, "peak", stats.peak);
  set_integer(L, "storages", stats.storages);
  const lt_quota *quota = ltl_context(L)->quota;
  if (quota) set_integer(L, "sandbox", quota->used);
  return 1;
}

static int l_empty_cache(lua_State *L) {
  if (lua_isnoneornil(L, 1)) lt_pools_empty();
  else lt_pools_trim(last_device(L, 1), 0);
  return 0;
}

static int l_set_memory_limit(lua_State *L) {
  bool is_lifted =
      lua_isnoneornil(L, 1) || (lua_type(L, 1) == LUA_TNUMBER && lua_tonumber(L, 1) == INFINITY);
  int64_t limit = is_lifted ? LT_NO_LIMIT : ltl_check_count(L, 1, "the limit");
  lt_budget_set_limit(last_device(L, 2), limit);
  return 0;
}

static int l_set_gc_pacing(lua_State *L) {
  ltl_state_of(L)->pacer.is_off = !ltl_check_switch(L);
  return 0;
}

static int l_set_num_threads(lua_State *L) {
  ltl_check_no_more(L, 1);
  int64_t count = ltl_check_integer(L, 1, "the number of threads");
  if (count < 1 || count > LT_MAX_THREADS) {
    ltl_raise(L, "the number of threads must be from 1 to %d, got %" PRId64, LT_MAX_THREADS, count);
  }
  lt_set_thread_count((int)count);
  return 0;
}

static int l_info(lua_State *L) {
  lua_newtable(L);
  set_string(L, "version", LT_VERSION);
  set_string(L, "simd", lt_cpu_simd_name());
  set_integer(L, "threads", lt_thread_count());
  if (lt_cpu_blas_name()) lua_pushstring(L, lt_cpu_blas_name());
  else lua_pushboolean(L, false);
  lua_setfield(L, -2, "blas");
  int driver = lt_gpu_started_version();
  if (driver) lua_pushfstring(L, "%d.%d", driver / 1000, driver % 1000 / 10);
  else lua_pushboolean(L, false);
  lua_setfield(L, -2, "cuda");
  return 1;
}

const luaL_Reg ltl_runtime_functions[] = {{"memory_stats", l_memory_stats},
                                          {"empty_cache", l_empty_cache},
                                          {"set_memory_limit", l_set_memory_limit},
                                          {"set_gc_pacing", l_set_gc_pacing},
                                          {"set_num_threads", l_set_num_threads},
                                          {"info", l_info},
                                          {NULL, NULL}};

static int l_is_available(lua_State *L) {
  int count;
  bool is_available = lt_gpu_count(ltl_context(L), &count) == LT_OK;
  lua_pushboolean(L, is_available);
  if (is_available) return 1;
  lt_context failure = *ltl_context(L); /* making the string may run a finalizer first */
  lua_pushstring(L, failure.message);
  return 2;
}

static int l_device_count(lua_State *L) {
  int count = 0;
  lt_gpu_count(NULL, &count);
  ltl_push_integer(L, count);
  return 1;
}

static int l_properties(lua_State *L) {
  ltl_check_no_more(L, 1);
  lt_gpu_properties properties;
  ltl_check_status(L, lt_gpu_describe(ltl_context(L), ltl_check_gpu(L, 1), &properties));
  lua_newtable(L);
  set_string(L, "name", properties.name);
  set_integer(L, "total_memory", properties.total_memory);
  set_integer(L, "major", properties.major);
  set_integer(L, "minor", properties.minor);
  set_integer(L, "multi_processor_count", properties.multiprocessors);
  return 1;
}

static int l_synchronize(lua_State *L) {
  ltl_check_no_more(L, 1);
  lt_context *ctx = ltl_context(L);
  ltl_flush(L, false);
  ltl_check_status(L, lua_isnoneornil(L, 1) ? lt_gpu_synchronize_all(ctx)
                                            : lt_gpu_synchronize(ctx, ltl_check_gpu(L, 1)));
  return 0;
}

const luaL_Reg ltl_cuda_functions[] = {{"is_available", l_is_available},
                                       {"device_count", l_device_count},
                                       {"properties", l_properties},
                                       {"synchronize", l_synchronize},
                                       {NULL, NULL}};
