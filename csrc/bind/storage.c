/* The Storage object, and resizing. */
#include "bind/allocation.h"
#include "bind/anchor.h"
#include "bind/api.h"
#include "bind/fuse.h"
#include "bind/pacer.h"
#include "bind/scope.h"
#include "core/backend.h"
#include "core/copy.h"

#include <inttypes.h>
#include <stdio.h>

static ltl_handle *push_known_object(lua_State *L, const ltl_handle *h) {
  ltl_push_entry(L, h->state, LTL_STORAGE_OBJECTS, h->link->storage);
  ltl_handle *object = ltl_to_live(L, -1, LTL_STORAGE);
  if (!object) lua_pop(L, 1);
  return object;
}

static int l_storage(lua_State *L) {
  ltl_check_no_more(L, 1);
  const ltl_handle *h = ltl_check(L, 1, LTL_TENSOR);
  ltl_handle *object = push_known_object(L, h);
  if (object) {
    /* Another coroutine's scope must not free it under this caller. */
    if (h->state->scoped_coroutines > 0 && !ltl_scope_owns(L, h->state)) object->is_kept = true;
    return 1;
  }
  object = ltl_push_handle(L, h->state, LTL_STORAGE, 0, h->link->is_anchored);
  ltl_check_usable(L, h);
  if (push_known_object(L, h)) return 1; /* a finalizer got there first */
  lua_pushvalue(L, -1);
  ltl_set_entry(L, h->state, LTL_STORAGE_OBJECTS, h->link->storage);
  ltl_attach_beside(L, object, 1, h);
  return 1;
}

static lt_storage *check_storage(lua_State *L) {
  ltl_check_no_more(L, 1);
  return ltl_check(L, 1, LTL_STORAGE)->link->storage;
}

static int l_nbytes(lua_State *L) {
  ltl_push_integer(L, check_storage(L)->nbytes);
  return 1;
}

static int l_device(lua_State *L) {
  lua_pushstring(L, lt_device_text(lt_storage_device(check_storage(L))).chars);
  return 1;
}

static int l_is_pinned(lua_State *L) {
  lua_pushboolean(L, check_storage(L)->pin != LT_PIN_NONE);
  return 1;
}

static int l_resizable(lua_State *L) {
  lua_pushboolean(L, lt_storage_is_resizable(check_storage(L)));
  return 1;
}

static int l_resize_storage(lua_State *L) {
  ltl_check_open(L, ltl_check(L, 1, LTL_STORAGE)->state);
  ltl_check_no_more(L, 2);
  int64_t nbytes = ltl_check_count(L, 2, "nbytes");
  const ltl_handle *h = ltl_check(L, 1, LTL_STORAGE);
  if (nbytes != h->link->storage->nbytes) ltl_resize_storage(L, 1, h, nbytes);
  lua_settop(L, 1);
  return 1;
}

static int l_revoke(lua_State *L) {
  const ltl_handle *h = ltl_check_handle(L, 1, LTL_STORAGE);
  ltl_check_no_more(L, 1);
  if (!ltl_is_live(h)) ltl_check_usable(L, h);
  ltl_state *state = h->state;
  ltl_check_open(L, state);
  ltl_catch_up(L, h, true);
  ltl_link *link = h->link;
  bool is_released = lt_storage_revoke(link->storage, false);
  if (link->is_anchored) {
    ltl_get_user_value(L, 1);
    ltl_anchor_settle(L, link);
  } else if (is_released) {
    ltl_pacer_weigh(&state->pacer, link, 0);
  }
  ltl_anchors_poll(L, state);
  lua_pushboolean(L, is_released);
  return 1;
}

int ltl_storage_to_string(lua_State *L) {
  const ltl_handle *h = ltl_check_handle(L, 1, LTL_STORAGE);
  const lt_storage *storage = ltl_is_live(h) ? h->link->storage : NULL;
  char text[96];
  if (!storage || storage->phase != LT_LIVE) {
    snprintf(text, sizeof text, "storage(%s)", storage ? "revoked" : "freed");
  } else {
    snprintf(text, sizeof text, "storage(%" PRId64 " bytes on %.16s)", storage->nbytes,
             lt_device_text(lt_storage_device(storage)).chars);
  }
  lua_pushstring(L, text);
  return 1;
}

static int l_from_storage(lua_State *L) {
  lt_context *ctx = &ltl_check(L, 1, LTL_STORAGE)->state->ctx;
  lt_dims shape;
  ltl_check_dims(L, 2, "the shape", &shape);
  ltl_options options =
      ltl_check_options(L, 3, LTL_ALLOW(dtype) | LTL_ALLOW(strides) | LTL_ALLOW(offset));
  lt_tensor t;
  t.dtype = options.dtype ? ltl_check_dtype(L, options.dtype) : LT_FLOAT32;
  t.offset = options.offset ? ltl_check_count(L, options.offset, "the offset") : 0;
  ltl_check_status(L, lt_tensor_set_shape(ctx, &t, shape.count, shape.at));
  if (options.strides) ltl_check_strides(L, options.strides, "strides", &t);
  const ltl_handle *h = ltl_check(L, 1, LTL_STORAGE);
  t.storage = h->link->storage;
  ltl_check_status(L, lt_tensor_lay_over(ctx, &t));
  ltl_push_view(L, 1, h, &t);
  return 1;
}

/* Gives `t` the layout that the tensor would have, and says where its elements end now. */
static int64_t plan_resize(lua_State *L, const lt_dims *shape, lt_tensor *t) {
  lt_context *ctx = &ltl_check_tensor(L, 1, t)->state->ctx;
  if (!lt_tensor_is_contiguous(t)) {
    ltl_raise(L, "needs a contiguous tensor, got shape %s with strides %s", lt_shape_text(t).chars,
              lt_dims_text(t->ndim, t->strides).chars);
  }
  t->offset = lt_max(t->offset, 0); /* only an empty view can start before its storage */
  int64_t end = t->offset * lt_dtype_size(t->dtype) + lt_tensor_nbytes(t);
  ltl_check_status(L, lt_tensor_set_shape(ctx, t, shape->count, shape->at));
  ltl_check_status(L, lt_tensor_check_layout(ctx, t));
  return end;
}

static int l_resize_tensor(lua_State *L) {
  ltl_handle *h = ltl_check(L, 1, LTL_TENSOR);
  lt_context *ctx = &h->state->ctx;
  ltl_check_open(L, h->state);
  lt_dims shape;
  ltl_check_no_more(L, ltl_check_leading_dims(L, 2, "the shape", &shape) - 1);
  ltl_reserve_dims(L, 1, h, shape.count);
  lt_tensor t;
  int64_t old_end = plan_resize(L, &shape, &t), zero_from = t.storage->nbytes;
  /* Resizing runs Lua, which may change the tensor, so it is looked at again. */
  while (lt_tensor_span(&t).end > t.storage->nbytes) {
    ltl_resize_storage(L, 1, h, lt_tensor_span(&t).end);
    old_end = plan_resize(L, &shape, &t);
  }
  ltl_check_status(L, lt_tensor_lay_over(ctx, &t));
  int64_t stale = lt_min(lt_tensor_span(&t).end, zero_from) - old_end;
  if (stale > 0) ltl_check_status(L, lt_zero_bytes(ctx, t.storage, old_end, stale));
  ltl_set_layout(h, &t);
  lt_storage_count_change(t.storage);
  lua_settop(L, 1);
  return 1;
}

const luaL_Reg ltl_storage_functions[] = {{"from_storage", l_from_storage}, {NULL, NULL}};

const luaL_Reg ltl_storage_tensor_methods[] = {
    {"storage", l_storage}, {"resize_", l_resize_tensor}, {NULL, NULL}};

const luaL_Reg ltl_storage_methods[] = {{"data_ptr", ltl_storage_data_ptr},
                                        {"nbytes", l_nbytes},
                                        {"device", l_device},
                                        {"is_pinned", l_is_pinned},
                                        {"resizable", l_resizable},
                                        {"resize_", l_resize_storage},
                                        {"revoke", l_revoke},
                                        {"is_valid", ltl_is_valid},
                                        {"keep", ltl_keep},
                                        {"free", ltl_free_storage},
                                        {NULL, NULL}};
