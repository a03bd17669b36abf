#include "bind/method_cache.h"

#include "bind/api.h"
#include "bind/handle.h"

/* Rare enough that giving a metatable to a passing temporary costs each lookup about a nanosecond.
 * A prime, so that it falls on every lookup of a loop in turn. */
#define SAMPLE_EVERY 2039

#define TENSOR_UPVALUE lua_upvalueindex(5)

/* An own metatable holds the shared one here. */
#define SHARED 1

static bool is_sampled(lua_State *L) {
  ltl_state *state = ltl_state_of(L);
  if (++state->lookups < SAMPLE_EVERY) return false;
  state->lookups = 0;
  return true;
}

static int index_behind_cache(lua_State *L) {
  if (lua_type(L, 2) == LUA_TSTRING) {
    lua_pushvalue(L, 2);
    lua_rawget(L, LTL_EXTRA_UPVALUE);
    if (lua_isnil(L, 3)) return 1;
    lua_pushvalue(L, 3);
    lua_insert(L, 2);
    lua_rawset(L, 1);
    return 1;
  }
  lua_pushvalue(L, TENSOR_UPVALUE);
  lua_replace(L, 1);
  if (is_sampled(L) && ltl_to_live(L, 1, LTL_TENSOR)) {
    lua_pushvalue(L, LTL_TENSOR_METATABLE_UPVALUE);
    lua_setmetatable(L, 1);
  }
  return ltl_index(L);
}

static void give_own_metatable(lua_State *L) {
  ltl_push_copy_of(L, LTL_TENSOR_METATABLE_UPVALUE);
  lua_pushvalue(L, LTL_TENSOR_METATABLE_UPVALUE);
  lua_rawseti(L, -2, SHARED);
  lua_newtable(L);
  lua_createtable(L, 0, 1);
  for (int upvalue = 1; upvalue <= 4; upvalue++) lua_pushvalue(L, lua_upvalueindex(upvalue));
  lua_pushvalue(L, 1);
  lua_pushcclosure(L, index_behind_cache, 5);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, 1);
}

int ltl_look_up_method(lua_State *L) {
  if (is_sampled(L) && ltl_to_live(L, 1, LTL_TENSOR)) give_own_metatable(L);
  lua_rawget(L, LTL_EXTRA_UPVALUE);
  return 1;
}

bool ltl_is_own_metatable(lua_State *L) {
  lua_rawgeti(L, -1, SHARED);
  bool is_ours = lua_rawequal(L, -1, LTL_TENSOR_METATABLE_UPVALUE);
  lua_pop(L, 1);
  return is_ours;
}
