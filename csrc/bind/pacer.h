/* Turns native bytes, which Lua cannot see, into work for its collector. Each function that takes
 * `L` may run finalizers, and passes their errors on. */
#ifndef LTL_PACER_H
#define LTL_PACER_H

#include "bind/handle.h"

#define LTL_STEP_BYTES (256 * LT_KIB)

/* What a storage costs besides its elements. */
#define LTL_STORAGE_OVERHEAD ((int64_t)(sizeof(lt_storage) + sizeof(ltl_link)))

void ltl_pacer_step(lua_State *L, ltl_pacer *pacer);

/* Call before allocating, so that garbage can make room for it. */
static inline void ltl_pacer_expect(lua_State *L, ltl_pacer *pacer, int64_t nbytes) {
  pacer->debt += nbytes + LTL_STORAGE_OVERHEAD;
  if (pacer->debt >= LTL_STEP_BYTES) ltl_pacer_step(L, pacer);
}

#define LTL_STEP_HANDLES 256

void ltl_pacer_step_for_handles(lua_State *L, ltl_pacer *pacer);

/* Call before making a handle. From 5.2 on, Lua takes garbage that awaits its finalizer for live
 * data when it sets the next pause, so without help a loop of views grows without bound. */
static inline void ltl_pacer_expect_handle(lua_State *L, ltl_pacer *pacer) {
  if (LUA_VERSION_NUM > 501 && ++pacer->handles == LTL_STEP_HANDLES) {
    ltl_pacer_step_for_handles(L, pacer);
  }
}

static inline void ltl_pacer_weigh(ltl_pacer *pacer, ltl_link *link, int64_t weight) {
  pacer->live += weight - link->weight;
  pacer->floor = lt_min(pacer->floor, pacer->live);
  link->weight = weight;
}

/* A full collection, as a last resort before refusing a call. A stopped collector stays stopped. */
void ltl_collect(lua_State *L, ltl_state *state);

#endif
