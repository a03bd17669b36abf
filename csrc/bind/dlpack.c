/* t:to_dlpack, its capsule, and lt.from_dlpack.
 *
 * A capsule is a hold with a layout and a metatable of its own, so it is paced, collected and
 * closed as any handle is. The struct is made when it is taken. */
#include "api/dlpack.h"
#include "bind/anchor.h"
#include "bind/api.h"
#include "bind/convert.h"
#include "bind/foreign.h"
#include "bind/host_api.h"
#include "bind/object.h"
#include "bind/pacer.h"
#include "bind/streams.h"
#include "bind/tracking.h"

#define EXPORT_OPTIONS                                                                             \
  (LTL_ALLOW(stream) | LTL_ALLOW(legacy) | LTL_ALLOW(copy) | LTL_ALLOW(borrow) | LTL_ALLOW(pinned))

/* They lie in the room of one more dimension. */
static lta_dlpack_terms *terms_of(ltl_handle *capsule) {
  _Static_assert(sizeof(lta_dlpack_terms) <= 2 * sizeof(int64_t), "the terms must fit");
  return (lta_dlpack_terms *)(capsule->room + 2 * (ptrdiff_t)capsule->ndim);
}

/* The capsule at `index`, spent or not, or NULL. */
static ltl_handle *to_capsule(lua_State *L, int index) {
  return ltl_to_userdata(L, index, LTL_CAPSULE_METATABLE);
}

static ltl_handle *check_capsule(lua_State *L) {
  ltl_handle *capsule = to_capsule(L, 1);
  if (!capsule) ltl_raise(L, "expected a capsule, got %s", ltl_describe(L, 1).chars);
  return capsule;
}

static void check_unspent(lua_State *L, const ltl_handle *capsule) {
  if (!ltl_is_live(capsule)) ltl_raise(L, "the capsule was already taken, imported or freed");
  ltl_check_usable(L, capsule);
}

/* The consumer's stream. With neither field it is the current one. */
typedef struct destination {
  const ltl_object *object;
  void *handle;
} destination;

static destination check_destination(lua_State *L, int index) {
  if (!index) return (destination){0};
  if (ltl_to_object(L, index, LTL_STREAM)) {
    return (destination){.object = ltl_check_object(L, index, LTL_STREAM)};
  }
  if (lua_type(L, index) != LUA_TNUMBER) {
    void *handle = ltl_check_opaque(L, index, "a stream that is not lt.cuda's");
    return (destination){.handle = handle ? handle : (void *)LTA_LEGACY_STREAM};
  }
  int64_t number = ltl_check_integer(L, index, "the stream");
  if (number < -1 || number > LTA_PER_THREAD_STREAM) {
    ltl_raise(L,
              "a stream given as a number must be -1 to 2, got %s: for a handle, pass "
              "{address = n}",
              ltl_describe(L, index).chars);
  }
  return (destination){.handle = number == -1 ? NULL : (void *)LTA_LEGACY_STREAM};
}

static lt_status hand_over(lt_context *ctx, lt_storage *storage, const destination *to,
                           lta_dlpack_terms *terms) {
  if (to->object && lt_storage_device(storage) != LT_CPU) {
    return lt_uses_expose(ctx, storage, to->object->stream);
  }
  return lta_dlpack_hand_over(ctx, storage, to->handle, terms);
}

/* Pushes a capsule of the tensor at `index`, or gives the failure. */
static lt_status push_capsule(lua_State *L, int index, const destination *to,
                              lta_dlpack_terms terms) {
  lt_tensor t;
  const ltl_handle *h = ltl_check_tensor(L, index, &t);
  lt_context *ctx = &h->state->ctx;
  LT_TRY(lta_dlpack_check(ctx, t.storage, h->link->is_anchored, terms));
  ltl_handle *capsule = ltl_push_handle(L, h->state, LTL_POINTER, t.ndim + 1, h->link->is_anchored);
  ltl_push_slot(L, h->state, LTL_CAPSULE_METATABLE);
  lua_setmetatable(L, -2);
  ltl_check_usable(L, h);
  LT_TRY(lt_tensor_enter(ctx, &t));
  lt_status status = hand_over(ctx, t.storage, to, &terms);
  if (status == LT_OK) {
    ltl_set_layout(capsule, &t);
    *terms_of(capsule) = terms;
    lt_storage_export(t.storage);
    ltl_attach_beside(L, capsule, index, h);
  }
  lt_storage_leave(t.storage);
  return status;
}

int ltl_to_dlpack(lua_State *L) {
  ltl_check_open(L, ltl_check(L, 1, LTL_TENSOR)->state);
  ltl_options options = ltl_check_options(L, 2, EXPORT_OPTIONS);
  lta_dlpack_terms terms = {.is_legacy = ltl_check_flag(L, options.legacy, "legacy"),
                            .is_copy = ltl_check_flag(L, options.copy, "copy"),
                            .is_borrowed = ltl_check_flag(L, options.borrow, "borrow"),
                            .hides_pinning =
                                options.pinned && !ltl_check_flag(L, options.pinned, "pinned")};
  destination to = check_destination(L, options.stream);
  if (!terms.is_copy) {
    ltl_check_status(L, push_capsule(L, 1, &to, terms));
    return 1;
  }
  lt_tensor t;
  const ltl_handle *h = ltl_check_tensor(L, 1, &t);
  ltl_placement placement = ltl_placement_like(&t);
  ltl_handle *copy = ltl_push_copy(L, h, &t, &placement, false);
  int index = lua_gettop(L);
  ltl_check_result(L, index, push_capsule(L, index, &to, terms));
  ltl_release(L, index, copy);
  return 1;
}

static lt_status make_struct(ltl_handle *capsule, void **managed) {
  lt_context *ctx = &capsule->state->ctx;
  lt_tensor t;
  ltl_unpack(capsule, &t);
  LT_TRY(lt_tensor_enter(ctx, &t));
  /* No stream stands between a transfer begun since to_dlpack and a consumer on the host. */
  lt_status status = lt_tensor_device(&t) == LT_CPU ? lt_storage_await(ctx, t.storage) : LT_OK;
  if (status == LT_OK) status = lta_dlpack_export(ctx, &t, *terms_of(capsule), managed);
  lt_storage_leave(t.storage);
  return status;
}

static int l_take(lua_State *L) {
  ltl_handle *capsule = check_capsule(L);
  ltl_check_no_more(L, 1);
  check_unspent(L, capsule);
  ltl_anchor_lease(L, 1, capsule);
  void *managed = NULL;
  lt_status status = make_struct(capsule, &managed);
  if (status != LT_OK && capsule->link->is_anchored) {
    ltl_get_user_value(L, 1);
    ltl_anchor_settle(L, capsule->link);
  }
  ltl_check_status(L, status);
  lua_pushlightuserdata(L, managed);
  ltl_release(L, 1, capsule);
  return 1;
}

int ltl_free_capsule(lua_State *L) {
  ltl_release(L, 1, check_capsule(L));
  return 0;
}

/* Needs no struct: the result is one more view. */
static void import_capsule(lua_State *L, int index, ltl_handle *capsule) {
  check_unspent(L, capsule);
  lt_tensor t;
  ltl_unpack(capsule, &t);
  ltl_push_view(L, index, capsule, &t);
  ltl_release(L, index, capsule);
}

/* Fills in the new handle on top. It does not raise, so that on failure the struct has a known
 * owner. */
static lt_status adopt(lua_State *L, ltl_state *state, lta_dlpack_import *import) {
  const lt_context *exporter = NULL;
  bool is_ours = lta_dlpack_origin(import->managed, import->is_legacy, &exporter);
  ltl_select_streams(L, state);
  ltl_link *link = ltl_new_link(state);
  if (!link) return ltl_no_link(&state->ctx);
  lt_status status = lta_dlpack_adopt(&state->ctx, import);
  if (status != LT_OK) {
    ltl_discard_link(state, link);
    return status;
  }
  link->came_from_share = is_ours;
  ltl_fill_blank(L, link, &import->tensor, import->tensor.storage->nbytes);
  if (!is_ours) ltl_track(L, lua_touserdata(L, -1));
  /* The next call pays, unless this state paid when it allocated the memory. */
  if (exporter != &state->ctx) state->pacer.debt += link->storage->nbytes;
  return LT_OK;
}

static void *check_pointer(lua_State *L, int index, const char *what) {
  ltl_foreign found;
  /* A struct that Lua owns would be collected under its deleter. */
  if (!ltl_find_address(L, index, &found) || found.is_lua_owned) {
    ltl_raise(L, "%s, got %s", what, ltl_describe(L, index).chars);
  }
  lua_pop(L, 1);
  return found.address;
}

static void import_pointer(lua_State *L, ltl_state *state, bool is_legacy) {
  void *managed = check_pointer(L, 1,
                                "expected a capsule, a pointer to a DLPack struct or an object "
                                "with a __dlpack metamethod");
  lta_dlpack_import import;
  ltl_check_status(L, lta_dlpack_read(&state->ctx, managed, is_legacy, &import));
  ltl_push_handle(L, state, LTL_TENSOR, import.tensor.ndim, false);
  ltl_check_status(L, adopt(L, state, &import));
}

/* The metamethod is on top. The caller never sees a pointer that it gives, so a bad one is deleted
 * here, and the handle is made first so that nothing raises meanwhile. */
static void import_object(lua_State *L, ltl_state *state, bool is_legacy) {
  ltl_push_handle(L, state, LTL_TENSOR, LT_MAX_DIMS, false);
  lua_insert(L, -2);
  lua_pushvalue(L, 1);
  lua_createtable(L, 0, 1);
  lua_pushboolean(L, is_legacy);
  lua_setfield(L, -2, "legacy");
  lua_call(L, 2, 1);
  int given = lua_gettop(L);
  ltl_handle *capsule = to_capsule(L, given);
  if (capsule) {
    import_capsule(L, given, capsule);
    return;
  }
  void *managed =
      check_pointer(L, given, "__dlpack must give a capsule or a pointer to a DLPack struct");
  lua_pop(L, 1);
  lta_dlpack_import import;
  lt_status status = lta_dlpack_read(&state->ctx, managed, is_legacy, &import);
  if (status == LT_OK) status = adopt(L, state, &import);
  if (status == LT_OK) return;
  char message[sizeof state->ctx.message];
  memcpy(message, state->ctx.message, sizeof message);
  lta_dlpack_delete(managed, is_legacy);
  ltl_raise(L, "%s", message);
}

static int l_from_dlpack(lua_State *L) {
  ltl_state *state = ltl_state_of(L);
  ltl_check_open(L, state);
  if (lua_isnone(L, 1)) lua_pushnil(L);
  ltl_options options = ltl_check_options(L, 2, LTL_ALLOW(legacy));
  bool is_legacy = ltl_check_flag(L, options.legacy, "legacy");
  ltl_anchors_poll(L, state);
  ltl_handle *capsule = to_capsule(L, 1);
  if (capsule) {
    import_capsule(L, 1, capsule);
  } else if (ltl_to_handle(L, 1, LTL_TENSOR)) {
    lt_tensor t;
    ltl_push_view(L, 1, ltl_check_tensor(L, 1, &t), &t);
  } else {
    ltl_pacer_expect(L, &state->pacer, 0);
    if (luaL_getmetafield(L, 1, "__dlpack")) import_object(L, state, is_legacy);
    else import_pointer(L, state, is_legacy);
  }
  return 1;
}

const luaL_Reg ltl_capsule_methods[] = {{"take", l_take}, {"free", ltl_free_capsule}, {NULL, NULL}};
const luaL_Reg ltl_dlpack_methods[] = {{"to_dlpack", ltl_to_dlpack}, {NULL, NULL}};
const luaL_Reg ltl_dlpack_functions[] = {{"from_dlpack", l_from_dlpack}, {NULL, NULL}};
