#include "bind/handle.h"

#include "bind/anchor.h"
#include "bind/arguments.h"
#include "bind/fuse.h"
#include "bind/method_cache.h"
#include "bind/pacer.h"
#include "bind/scope.h"
#include "bind/streams.h"
#include "core/os.h"

uint32_t ltl_seal_secret;

bool ltl_choose_seal_secret(void) {
  lt_lock(LT_LOCK_SHARES);
  bool has_secret = ltl_seal_secret || lt_os_random(&ltl_seal_secret, sizeof ltl_seal_secret);
  lt_unlock(LT_LOCK_SHARES);
  return has_secret;
}

static ltl_slot metatable_of(ltl_kind kind) {
  return kind == LTL_TENSOR    ? LTL_TENSOR_METATABLE
         : kind == LTL_STORAGE ? LTL_STORAGE_METATABLE
                               : LTL_HOLD_METATABLE;
}

ltl_handle *ltl_to_handle(lua_State *L, int index, ltl_kind kind) {
  ltl_handle *live = ltl_to_live(L, index, kind);
  if (live) return live;
  if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return NULL;
  ltl_push_slot(L, ltl_state_of(L), metatable_of(kind));
  bool is_ours = lua_rawequal(L, -1, -2);
  lua_pop(L, 1);
  is_ours = is_ours || (kind == LTL_TENSOR && ltl_is_own_metatable(L));
  lua_pop(L, 1);
  return is_ours ? lua_touserdata(L, index) : NULL;
}

static const char *name_of(ltl_kind kind) { return kind == LTL_TENSOR ? "tensor" : "storage"; }

ltl_handle *ltl_check_handle(lua_State *L, int index, ltl_kind kind) {
  ltl_handle *h = ltl_to_handle(L, index, kind);
  if (!h) ltl_raise(L, "expected a %s, got %s", name_of(kind), ltl_describe(L, index).chars);
  return h;
}

void ltl_check_usable(lua_State *L, const ltl_handle *h) {
  if (!ltl_is_live(h)) ltl_raise(L, "the %s was freed", name_of((ltl_kind)h->kind));
  ltl_check_status(L, lt_storage_check(&h->state->ctx, h->link->storage, h->end));
  ltl_select_streams(L, h->state);
}

ltl_handle *ltl_check_slowly(lua_State *L, int index, ltl_kind kind, ltl_handle *live) {
  ltl_handle *h = live ? live : ltl_check_handle(L, index, kind);
  ltl_check_usable(L, h);
  if (h->state->ctx.capture) ltl_graph_note(L, index, h);
  return h;
}

inline ltl_handle *ltl_push_handle(lua_State *L, ltl_state *state, ltl_kind kind, int ndim,
                                   bool is_anchored) {
  ltl_pacer_expect_handle(L, &state->pacer);
  size_t room = ndim > 0 ? 2 * (size_t)ndim : kind == LTL_TENSOR;
  ltl_handle *h = ltl_new_userdata(L, sizeof *h + room * sizeof(int64_t), is_anchored);
  *h = (ltl_handle){.state = state, .ndim = -1, .kind = (uint8_t)kind, .is_late = state->is_closed};
  if (kind == LTL_TENSOR) lua_pushvalue(L, LTL_TENSOR_METATABLE_UPVALUE);
  else ltl_push_slot(L, state, metatable_of(kind));
  lua_setmetatable(L, -2);
  if (state->scoped_coroutines > 0 && kind <= LTL_STORAGE) ltl_scope_adopt(L, state);
  return h;
}

void ltl_reserve_dims(lua_State *L, int index, ltl_handle *h, int ndim) {
  if (ndim <= h->ndim || h->is_outgrown) return;
  ltl_push_slot(L, h->state, LTL_OUTGROWN_DIMS);
  lua_pushvalue(L, index);
  int64_t *dims = ltl_new_userdata(L, 2 * sizeof *dims * LT_MAX_DIMS, false);
  memcpy(dims, ltl_dims(h), 2 * sizeof *dims * (size_t)lt_max(h->ndim, 0));
  lua_rawset(L, -3);
  lua_pop(L, 1);
  h->room[0] = (intptr_t)dims;
  h->is_outgrown = true;
}

inline void ltl_discard_link(ltl_state *state, ltl_link *link) {
  ltl_pacer_weigh(&state->pacer, link, 0);
  lt_list_remove(&state->links, &link->in_state);
  lt_storage *storage = link->storage;
  if (storage) ltl_settle_ending(link);
  lt_recycler_put(&state->spare_links, link, sizeof *link);
  if (storage) lt_storage_release(&state->ctx, storage);
}

void ltl_attach_beside(lua_State *L, ltl_handle *h, int parent, const ltl_handle *parent_handle) {
  ltl_link *link = parent_handle->link;
  ltl_attach(h, link);
  if (link->is_anchored) ltl_anchor_inherit(L, h, parent);
}

ltl_handle *ltl_push_view(lua_State *L, int parent, const ltl_handle *parent_handle,
                          const lt_tensor *t) {
  bool is_anchored = ltl_is_live(parent_handle) && parent_handle->link->is_anchored;
  ltl_handle *h = ltl_push_handle(L, parent_handle->state, LTL_TENSOR, t->ndim, is_anchored);
  if (!ltl_is_live(parent_handle)) ltl_check_usable(L, parent_handle);
  LT_FOR_NDIM(t->ndim, ltl_set_layout(h, t));
  ltl_attach_beside(L, h, parent, parent_handle);
  return h;
}

inline ltl_link *ltl_detach(ltl_handle *h) {
  ltl_link *link = ltl_is_live(h) && !h->is_late ? h->link : NULL;
  h->link = NULL;
  h->seal = 0;
  h->ndim = -1;
  if (!link) return NULL;
  if (h->kind == LTL_POINTER) lt_storage_unexport(link->storage);
  if (h->kind == LTL_LEASE) link->lease = NULL;
  link->handles--;
  link->revived -= h->is_revived;
  return link;
}

/* These two stand apart, so that the release of a view has no registers to save. */
LT_NOINLINE static void settle_anchored(lua_State *L, int index, ltl_link *link) {
  ltl_get_user_value(L, index);
  ltl_anchor_settle(L, link);
}

LT_NOINLINE static void end_link(lua_State *L, ltl_state *state, ltl_link *link) {
  bool may_end_a_lease = link->came_from_share;
  ltl_discard_link(state, link);
  if (may_end_a_lease) ltl_anchors_poll(L, state);
}

void ltl_release(lua_State *L, int index, ltl_handle *h) {
  ltl_link *link = ltl_detach(h);
  if (link && link->is_anchored) settle_anchored(L, index, link);
  else if (link && link->handles == 0) end_link(L, h->state, link);
}

void ltl_check_result(lua_State *L, int index, lt_status status) {
  if (status == LT_OK) return;
  ltl_push_error(L, "%s", ltl_context(L)->message);
  ltl_release(L, index, lua_touserdata(L, index));
  ltl_throw(L);
}

void ltl_release_all_links(ltl_state *state) {
  while (state->links.first) {
    ltl_discard_link(state, LT_OWNER(state->links.first, ltl_link, in_state));
  }
  lt_recycler_empty(&state->spare_links, sizeof(ltl_link));
}
