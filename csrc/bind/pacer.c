#include "bind/pacer.h"

#include "bind/anchor.h"

#include <limits.h>

#define SMALLEST_ALLOWANCE (16 * LT_MIB)

/* The step sizes that make one cycle, in heaps. From 5.2 on a step first pays off the pause. */
#define HEAPS_PER_CYCLE (LUA_VERSION_NUM == 501 ? 1 : 2)

/* Collects as if that much had been allocated. Gives whether a cycle ended. */
static bool step(lua_State *L, int kib) {
#if LUA_VERSION_NUM >= 505
  /* Here the size is in bytes, and a call makes one basic step at most, however large that is. */
  int64_t basic = lt_max(lua_gc(L, LUA_GCPARAM, LUA_GCPSTEPSIZE, -1), LT_KIB);
  for (int64_t left = kib * LT_KIB; left > 0; left -= basic) {
    if (lua_gc(L, LUA_GCSTEP, (size_t)lt_min(left, basic)) == 1) return true;
  }
  return false;
#else
  return lua_gc(L, LUA_GCSTEP, kib) == 1;
#endif
}

static int run_collector(lua_State *L) {
  bool is_full = lua_tointeger(L, 1) == LUA_GCCOLLECT;
  if (is_full) lua_gc(L, LUA_GCCOLLECT, 0);
  lua_pushboolean(L, is_full || step(L, (int)lua_tointeger(L, 2)));
  return 1;
}

/* Protected, so that an error from somebody's finalizer cannot leave the guard set. */
static void call_collector(lua_State *L, ltl_pacer *pacer, int what, int size) {
  bool was_stopped = lua_gc(L, LTL_GCISRUNNING, 0) == 0;
  lua_pushcfunction(L, run_collector);
  lua_pushinteger(L, what);
  lua_pushinteger(L, size);
  pacer->is_collecting = true;
  int status = lua_pcall(L, 2, 1, 0);
  pacer->is_collecting = false;
  if (was_stopped) lua_gc(L, LUA_GCSTOP, 0);
  if (status != 0) ltl_throw(L);
  if (lua_toboolean(L, -1)) pacer->floor = pacer->live;
  lua_pop(L, 1);
}

static void unhook(lua_State *L, lua_Debug *event) {
  (void)event;
  lua_sethook(L, NULL, 0, 0);
}

static int do_nothing(lua_State *L) {
  (void)L;
  return 0;
}

/* Every Lua turns hooks off inside a finalizer, and before 5.4 gives no other sign of being in one.
 */
static bool is_in_finalizer(lua_State *L) {
  lua_pushcfunction(L, do_nothing);
  lua_Hook hook = lua_gethook(L);
  int mask = lua_gethookmask(L), count = lua_gethookcount(L);
  lua_sethook(L, unhook, LUA_MASKCALL, 0);
  if (lua_pcall(L, 0, 0, 0) != 0) lua_pop(L, 1);
  bool stayed_silent = lua_gethook(L) == unhook;
  lua_sethook(L, hook, mask, count);
  return stayed_silent;
}

static bool may_step(lua_State *L, const ltl_pacer *pacer) {
  if (pacer->is_off || pacer->is_collecting) return false;
  int running = lua_gc(L, LTL_GCISRUNNING, 0);
  return running == 1 || (LUA_VERSION_NUM == 501 && running < 0 && !is_in_finalizer(L));
}

/* Garbage may grow to an allowance: half of it passes with no work, and steps spread one cycle over
 * the other half. The allowance grows with what a cycle costs and with what is in real use. */
void ltl_pacer_step(lua_State *L, ltl_pacer *pacer) {
  int64_t debt = pacer->debt, growth = pacer->live - pacer->floor;
  pacer->debt = 0;
  if (growth < SMALLEST_ALLOWANCE / 2 || !may_step(L, pacer)) return;
  int64_t heap_kib = lua_gc(L, LUA_GCCOUNT, 0);
  int64_t allowance = lt_max(SMALLEST_ALLOWANCE, lt_max(heap_kib * LT_KIB, pacer->floor / 4));
  if (growth < allowance / 2) return;
  if (growth > 2 * (allowance + debt)) {
    /* Steps are not ending cycles: a generational collector is passing over old tensors. */
    call_collector(L, pacer, LUA_GCCOLLECT, 0);
    return;
  }
  double cycles = 2 * (double)lt_min(debt, allowance) / (double)allowance;
  int64_t step_kib = (int64_t)(cycles * (double)heap_kib * HEAPS_PER_CYCLE) + 1;
  call_collector(L, pacer, LUA_GCSTEP, (int)lt_min(step_kib, INT_MAX / LT_KIB));
}

void ltl_pacer_step_for_handles(lua_State *L, ltl_pacer *pacer) {
  pacer->handles = 0;
  /* About twice what they weigh. */
  if (may_step(L, pacer)) call_collector(L, pacer, LUA_GCSTEP, LTL_STEP_HANDLES / 4);
}

static bool is_main_thread(lua_State *L) {
  bool is_main = lua_pushthread(L);
  lua_pop(L, 1);
  return is_main;
}

void ltl_collect(lua_State *L, ltl_state *state) {
  ltl_pacer *pacer = &state->pacer;
  /* On 5.3 this could spin for ever inside a finalizer, and a coroutine may be working for one. */
  bool is_doubtful =
      LUA_VERSION_NUM == 503 && lua_gc(L, LTL_GCISRUNNING, 0) == 0 && !is_main_thread(L);
  if (pacer->is_off || pacer->is_collecting || is_doubtful || is_in_finalizer(L)) return;
  /* The second frees what only the finalized objects of the first kept alive. */
  for (int i = 0; i < 2; i++) call_collector(L, pacer, LUA_GCCOLLECT, 0);
  ltl_anchors_poll(L, state);
}
