/* Passing tensors between a host and a Lua state, and the table for other modules. */
#include "bind/host_api.h"

#include "bind/anchor.h"
#include "bind/arguments.h"
#include "bind/fuse.h"
#include "bind/pacer.h"
#include "bind/streams.h"

#define ADDRESS_OF(name) luatensor_##name,
static const luatensor_api api = {LUATENSOR_ABI, sizeof api, LUATENSOR_FUNCTIONS(ADDRESS_OF)};

/* A number, since pushing a string could allocate. luaL_ref uses no negative ones. */
static void push_state_key(lua_State *L) { lua_pushnumber(L, -(lua_Number)(uintptr_t)&api); }

void ltl_publish_api(lua_State *L) {
  *(const luatensor_api **)ltl_new_userdata(L, sizeof(void *), false) = &api;
  lua_setfield(L, LUA_REGISTRYINDEX, LUATENSOR_API_KEY);
  push_state_key(L);
  lua_insert(L, -2);
  lua_rawset(L, LUA_REGISTRYINDEX);
}

lt_status ltl_find_state(lua_State *L, const char *function, ltl_state **out) {
  if (!L) {
    lta_set_message(function, "L is NULL");
    return LT_ERROR_ARGUMENT;
  }
  push_state_key(L);
  lua_rawget(L, LUA_REGISTRYINDEX);
  *out = lua_touserdata(L, -1);
  lua_pop(L, 1);
  if (*out && !(*out)->is_closed) return LT_OK;
  lta_set_message(function, *out ? "the Lua state is closing"
                                 : "luatensor is not open in this Lua state: see luatensor_open");
  return LT_ERROR_STATE;
}

lt_status ltl_report_call(lua_State *L, const char *function, int result) {
  if (result == 0) return LT_OK;
  bool is_text = lua_type(L, -1) == LUA_TSTRING;
  lta_set_message(function, "%s%s", is_text ? "" : "Lua raised a ",
                  is_text ? lua_tostring(L, -1) : luaL_typename(L, -1));
  /* Once it has been caught and raised again, only its text tells. */
  bool is_memory = is_text && strcmp(lua_tostring(L, -1), "not enough memory") == 0;
  lua_pop(L, 1);
  return is_memory || result == LUA_ERRMEM ? LT_ERROR_MEMORY : LT_ERROR_STATE;
}

lt_status ltl_check_running(lua_State *L, const char *function) {
  if (lua_status(L) == 0) return LT_OK;
  lta_set_message(function, "the coroutine is suspended or dead; use another, and lua_xmove");
  return LT_ERROR_STATE;
}

int ltl_make_handle(lua_State *L) {
  ltl_state *state = ltl_state_of(L);
  ltl_anchors_poll(L, state);
  ltl_pacer_expect(L, &state->pacer, 0);
  ltl_push_handle(L, state, LTL_TENSOR, (int)lua_tointeger(L, 1), false);
  return 1;
}

lt_status ltl_push_blank(lua_State *L, const char *function, ltl_state *state, int ndim,
                         int64_t nbytes, ltl_link **out) {
  LT_TRY(ltl_check_running(L, function));
  ltl_push_slot(L, state, LTL_HANDLE_MAKER);
  lua_pushinteger(L, ndim);
  state->pacer.debt += nbytes;
  int result = lua_pcall(L, 1, 1, 0);
  if (result != 0) return ltl_report_call(L, function, result);
  *out = ltl_new_link(state);
  if (*out) return LT_OK;
  lua_pop(L, 1);
  lta_set_message(function, "out of memory on cpu: cannot allocate a handle");
  return LT_ERROR_MEMORY;
}

void ltl_fill_blank(lua_State *L, ltl_link *link, const lt_tensor *t, int64_t nbytes) {
  ltl_handle *h = lua_touserdata(L, -1);
  link->storage = t->storage;
  ltl_attach(h, link);
  ltl_set_layout(h, t);
  ltl_pacer_weigh(&h->state->pacer, link, nbytes + LTL_STORAGE_OVERHEAD);
}

lt_status luatensor_get_context(lua_State *L, luatensor_context **out) {
  LTA_NEED_RESULT(out);
  ltl_state *state;
  LT_TRY(ltl_find_state(L, __func__, &state));
  ltl_select_streams(L, state);
  *out = &state->ctx;
  return LT_OK;
}

lt_status luatensor_push(lua_State *L, const luatensor_tensor *t) {
  LTA_NEED(t);
  ltl_state *state;
  ltl_link *link;
  lt_storage *storage = t->tensor.storage;
  LT_TRY(ltl_find_state(L, __func__, &state));
  LTA_TRY(&state->ctx, lt_storage_check(&state->ctx, storage, 0));
  LT_TRY(ltl_push_blank(L, __func__, state, t->tensor.ndim, storage->nbytes, &link));
  lt_storage_retain(storage);
  link->came_from_share = true;
  ltl_fill_blank(L, link, &t->tensor, storage->nbytes);
  return LT_OK;
}

/* Readies a tensor for a user outside the state, or gives a status and a reason. */
int ltl_hold_handle(lua_State *L) {
  const ltl_handle *h = ltl_to_handle(L, 1, LTL_TENSOR);
  if (h && ltl_is_live(h)) {
    ltl_anchor_lease(L, 1, ltl_check(L, 1, LTL_TENSOR));
    return 0;
  }
  lua_pushinteger(L, h ? LT_ERROR_STATE : LT_ERROR_ARGUMENT);
  if (h) lua_pushliteral(L, "the tensor was freed");
  else lua_pushfstring(L, "expected a tensor, got %s", ltl_describe(L, 1).chars);
  return 2;
}

static lt_status hold(lua_State *L, const char *function, const ltl_state *state, int index) {
  LT_TRY(ltl_check_running(L, function));
  if (lua_isnone(L, index)) lua_pushnil(L);
  else lua_pushvalue(L, index);
  ltl_push_slot(L, state, LTL_HANDLE_HOLDER);
  lua_insert(L, -2);
  LT_TRY(ltl_report_call(L, function, lua_pcall(L, 1, 2, 0)));
  lt_status status = lua_isnil(L, -1) ? LT_OK : (lt_status)lua_tointeger(L, -2);
  if (status != LT_OK) lta_set_message(function, "%s", lua_tostring(L, -1));
  lua_pop(L, 2);
  return status;
}

static lt_status read_tensor(lt_context *ctx, const ltl_handle *h,
                             const luatensor_constraints *constraints, lt_tensor *t) {
  LT_TRY(lt_storage_check(ctx, h->link->storage, h->end));
  ltl_unpack(h, t);
  return constraints ? lta_check_constraints(ctx, t, constraints) : LT_OK;
}

lt_status luatensor_check(lua_State *L, int index, const luatensor_constraints *constraints,
                          luatensor_tensor **out) {
  if (out) *out = NULL;
  ltl_state *state;
  LT_TRY(ltl_find_state(L, __func__, &state));
  lt_context *ctx = &state->ctx;
  lt_tensor t;
  /* Holding runs finalizers, which may change the tensor or end its lease. */
  for (bool is_noted = !state->recordings;; is_noted = true) {
    const ltl_handle *h = ltl_to_live(L, index, LTL_TENSOR);
    if (h) LTA_TRY(ctx, read_tensor(ctx, h, constraints, &t));
    if (h && !out) return LT_OK;
    if (h && is_noted && (!h->link->is_anchored || h->link->lease)) break;
    LT_TRY(hold(L, __func__, state, index));
  }
  ltl_select_streams(L, state);
  if (ctx->fusion) LTA_TRY(ctx, lt_fusion_settle(ctx, t.storage, true));
  LTA_TRY(ctx, lta_new_handle(ctx, out));
  lt_tensor_assign(&(*out)->tensor, &t);
  lt_storage_retain(t.storage);
  return LT_OK;
}
