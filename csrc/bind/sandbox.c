#include "bind/sandbox.h"

#include "bind/api.h"
#include "bind/options.h"
#include "core/quota.h"

#include <math.h>
#include <string.h>

#define REFUSAL "not allowed in a sandbox"

/* A function belongs here only if it takes and gives no address, touches no file, runs no native
 * code of the script's, changes no setting, and allocates nothing large outside the quota.
 * A star is any class. spec/support/sandbox_surface.lua has to agree. */
static const char allowed[] =
    "*.free *.__gc *.__close *.__tostring "
#define LT_STEP(...)
#define LT_OP(name, ...) #name " " #name "_ "
#include "core/ops.def"
    "tensor empty zeros ones full empty_like zeros_like ones_like full_like range linspace eye "
    "rand randn randint manual_seed from_bytes "
    "shape size strides stride dim numel dtype device element_size nbytes storage_offset "
    "is_contiguous is_pinned is_readonly is_valid is_tensor check "
    "get set item totable tobytes fill_ zero_ copy_ "
    "view reshape flatten narrow select slice transpose t permute squeeze unsqueeze expand flip "
    "unfold diagonal as_strided split unbind clone contiguous to cpu cuda pin_memory "
    "sum mean prod min max argmin argmax any all var std norm cumsum cumsum_ softmax softmax_ "
    "equal allclose cat stack index_select gather scatter_ index_add_ masked_fill_ masked_select "
    "nonzero sort argsort topk matmul dot cross fuse "
    "storage from_storage resize_ keep scope share from_shared poll is_ready record_stream "
    "memory_stats live_storages info "
    "Tensor.__index Tensor.__newindex Tensor.__len Tensor.__add Tensor.__sub Tensor.__mul "
    "Tensor.__div Tensor.__mod Tensor.__pow Tensor.__unm Tensor.__idiv Tensor.__band Tensor.__bor "
    "Tensor.__bxor Tensor.__bnot Tensor.__shl Tensor.__shr Tensor.__lt Tensor.__le "
    "Storage.nbytes Storage.device Storage.is_pinned Storage.resizable Storage.resize_ "
    "Storage.revoke Storage.is_valid Storage.keep "
    "cuda.__call cuda.is_available cuda.device_count cuda.properties cuda.synchronize "
    "cuda.current_stream cuda.with_stream cuda.event "
    "Stream.synchronize Stream.query Stream.wait Stream.device Stream.__eq "
    "Event.record Event.query Event.synchronize Event.elapsed_ms Graph.replay ";

/* The guard of a C function has that function's upvalues, and so can call it in its own frame. */
#define MOST_UPVALUES 6
#define GUARDED_UPVALUE lua_upvalueindex(MOST_UPVALUES + 1)

typedef struct guarded {
  const lt_context *ctx;
  lua_CFunction function;
} guarded;

static int call_guarded(lua_State *L) {
  const guarded *g = lua_touserdata(L, GUARDED_UPVALUE);
  if (g->ctx->quota) ltl_raise(L, REFUSAL);
  return g->function(L);
}

static int is_sandbox(lua_State *L) {
  lua_pushboolean(L, ltl_context(L)->quota != NULL);
  return 1;
}

/* Stack indices. `seen` holds the tables that are done, and maps functions to their guards. */
typedef struct walk {
  int state, allowed, seen;
} walk;

static void push_allowed(lua_State *L) {
  lua_newtable(L);
  for (const char *name = allowed, *end; (end = strchr(name, ' ')); name = end + 1) {
    lua_pushlstring(L, name, (size_t)(end - name));
    lua_pushboolean(L, true);
    lua_rawset(L, -3);
  }
}

static bool is_listed(lua_State *L, const walk *w, const char *prefix, const char *name) {
  if (*prefix) lua_pushfstring(L, "%s%s", prefix, name);
  else lua_pushstring(L, name);
  lua_rawget(L, w->allowed);
  bool is_there = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return is_there;
}

static bool push_c_guard(lua_State *L, const walk *w, int function) {
  if (!lua_iscfunction(L, function)) return false;
  int first = lua_gettop(L) + 1;
  for (int n = 1; n <= MOST_UPVALUES + 1 && lua_getupvalue(L, function, n);) n++;
  bool fits = lua_gettop(L) < first + MOST_UPVALUES && lua_rawequal(L, first, w->state);
  lua_settop(L, first - 1 + (fits ? MOST_UPVALUES : 0));
  if (!fits) return false;
  const ltl_state *state = lua_touserdata(L, w->state);
  guarded *g = ltl_new_userdata(L, sizeof *g, false);
  *g = (guarded){&state->ctx, lua_tocfunction(L, function)};
  lua_pushcclosure(L, call_guarded, MOST_UPVALUES + 1);
  return true;
}

static void push_lua_guard(lua_State *L, const walk *w, int function, const char *name) {
  ltl_push_slot(L, lua_touserdata(L, w->state), LTL_HELPERS);
  lua_getfield(L, -1, "guard");
  lua_remove(L, -2);
  lua_pushvalue(L, function);
  lua_pushvalue(L, w->state);
  lua_pushcclosure(L, is_sandbox, 1);
  lua_pushfstring(L, "%s: " REFUSAL, name);
  lua_call(L, 3, 1);
}

static bool push_seen(lua_State *L, const walk *w, int index) {
  lua_pushvalue(L, index);
  lua_rawget(L, w->seen);
  if (!lua_isnil(L, -1)) return true;
  lua_pop(L, 1);
  return false;
}

/* With the value on top, which stays. */
static void set_seen(lua_State *L, const walk *w, int index) {
  lua_pushvalue(L, index);
  lua_pushvalue(L, -2);
  lua_rawset(L, w->seen);
}

static void push_guard(lua_State *L, const walk *w, int function, const char *name) {
  if (push_seen(L, w, function)) return;
  if (!push_c_guard(L, w, function)) push_lua_guard(L, w, function, name);
  set_seen(L, w, function);
}

/* What lies under a key such as __index keeps the prefix of its class. */
static void guard_table(lua_State *L, const walk *w, int table, const char *prefix) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  int top = lua_gettop(L), key = top + 1, value = top + 2;
  if (push_seen(L, w, table)) {
    lua_settop(L, top);
    return;
  }
  set_seen(L, w, table);
  for (lua_pushnil(L); lua_next(L, table); lua_settop(L, key)) {
    const char *name = lua_type(L, key) == LUA_TSTRING ? lua_tostring(L, key) : "?";
    if (lua_istable(L, value)) {
      guard_table(L, w, value, name[0] == '_' ? prefix : lua_pushfstring(L, "%s%s.", prefix, name));
    } else if (lua_isfunction(L, value) && !is_listed(L, w, prefix, name) &&
               !is_listed(L, w, "*.", name)) {
      lua_pushvalue(L, key);
      push_guard(L, w, value, name);
      lua_rawset(L, table);
    }
  }
  if (lua_getmetatable(L, table)) guard_table(L, w, top + 1, prefix);
  lua_settop(L, top);
}

void ltl_install_guards(lua_State *L, int state, int module, int methods) {
  push_allowed(L);
  lua_newtable(L);
  walk w = {state, lua_gettop(L) - 1, lua_gettop(L)};
  guard_table(L, &w, module, "");
  guard_table(L, &w, methods, "");
  /* Every metatable that a script can meet has a name, such as "luatensor.Stream". */
  for (ltl_slot slot = 0; slot < LTL_SLOT_COUNT; slot++, lua_settop(L, w.seen)) {
    ltl_push_slot(L, lua_touserdata(L, state), slot);
    if (!lua_istable(L, -1)) continue;
    lua_getfield(L, -1, "__name");
    if (!lua_isstring(L, -1)) continue;
    const char *class = strchr(lua_tostring(L, -1), '.') + 1;
    guard_table(L, &w, w.seen + 1, lua_pushfstring(L, "%s.", class));
  }
  lua_pop(L, 2);
}

static int l_sandbox(lua_State *L) {
  ltl_state *state = ltl_state_of(L);
  int given = ltl_check_options(L, 1, LTL_ALLOW(memory_limit)).memory_limit;
  bool is_bounded =
      given && (lua_type(L, given) != LUA_TNUMBER || lua_tonumber(L, given) != INFINITY);
  int64_t limit = is_bounded ? ltl_check_count(L, given, "memory_limit") : INT64_MAX;
  ltl_check_open(L, state);
  if (state->ctx.quota) ltl_raise(L, REFUSAL); /* a finalizer got there first */
  if (state->recordings) ltl_raise(L, "cannot switch while operations are being recorded");
  ltl_check_status(L, lt_quota_impose(&state->ctx, limit));
  return 0;
}

const luaL_Reg ltl_sandbox_functions[] = {{"sandbox", l_sandbox}, {NULL, NULL}};
