/* Addresses for foreign code, and the guard before a call to it. */
#include "api/api.h"
#include "bind/api.h"
#include "bind/fuse.h"
#include "bind/options.h"

/* Waits for pending work, and gives the address of the first element. With a hold, which must be on
 * top of the stack, exports the storage to it. */
static void *expose(lua_State *L, ltl_kind kind, ltl_handle *hold) {
  const ltl_handle *h = ltl_check(L, 1, kind);
  ltl_catch_up(L, h, true);
  lt_context *ctx = &h->state->ctx;
  lt_storage *storage = h->link->storage;
  ltl_check_status(L, lt_storage_enter(ctx, storage, h->end));
  lt_status status = lt_storage_expose(ctx, storage);
  if (status == LT_OK && hold) {
    lt_storage_export(storage);
    ltl_attach_beside(L, hold, 1, h);
  }
  lt_storage_leave(storage);
  ltl_check_status(L, status);
  if (kind == LTL_STORAGE) return storage->nbytes > 0 ? storage->data : NULL;
  return h->end > 0 ? storage->data + h->offset * lt_dtype_size(h->dtype) : NULL;
}

static void push_cdata(lua_State *L, ltl_kind kind) {
  const ltl_handle *h = ltl_check(L, 1, kind);
  const lt_storage *storage = h->link->storage;
  lt_dtype dtype = kind == LTL_TENSOR ? (lt_dtype)h->dtype : LT_UINT8;
  bool is_on_host = lt_storage_device(storage) == LT_CPU, is_readonly = storage->is_readonly;
  ltl_handle *hold = ltl_push_handle(L, h->state, LTL_POINTER, 0, h->link->is_anchored);
  if (!ltl_push_helper(L, "new_pointer")) {
    ltl_raise(L, "the \"cdata\" form needs LuaJIT's FFI; use data_ptr() or data_ptr(\"integer\")");
  }
  lua_pushvalue(L, -2);
  lua_pushstring(L, is_on_host ? lt_dtype_name(dtype) : "opaque");
  lua_pushboolean(L, is_readonly);
  lua_call(L, 3, 1);
  lua_insert(L, -2);
  *ltl_cdata_bits(L, -2) = (uintptr_t)expose(L, kind, hold);
  lua_pop(L, 1);
}

static int data_ptr(lua_State *L, ltl_kind kind) {
  ltl_check_no_more(L, 2);
  const char *form = lua_type(L, 2) == LUA_TSTRING ? lua_tostring(L, 2) : "";
  if (lua_isnoneornil(L, 2)) {
    lua_pushlightuserdata(L, expose(L, kind, NULL));
  } else if (strcmp(form, "cdata") == 0) {
    push_cdata(L, kind);
  } else if (strcmp(form, "integer") == 0) {
    uintptr_t address = (uintptr_t)expose(L, kind, NULL);
    ltl_push_scalar(L, (lt_scalar){.kind = LT_KIND_UNSIGNED, .natural = address});
  } else {
    ltl_raise(L, "unknown form %s: expected \"cdata\", \"integer\" or none",
              ltl_describe(L, 2).chars);
  }
  return 1;
}

static int l_data_ptr(lua_State *L) { return data_ptr(L, LTL_TENSOR); }
int ltl_storage_data_ptr(lua_State *L) { return data_ptr(L, LTL_STORAGE); }

static uint64_t check_devices(lua_State *L, int index) {
  lt_device device = ltl_check_device(L, index);
  bool is_any_gpu = strcmp(lua_tostring(L, index), "cuda") == 0;
  return is_any_gpu ? LUATENSOR_ANY_GPU : LUATENSOR_ONLY(lta_public_device(device));
}

static int l_check(lua_State *L) {
  ltl_check(L, 1, LTL_TENSOR);
  ltl_options options = ltl_check_options(L, 2,
                                          LTL_ALLOW(dtype) | LTL_ALLOW(shape) | LTL_ALLOW(device) |
                                              LTL_ALLOW(contiguous) | LTL_ALLOW(writable));
  lt_dims shape = {0};
  if (options.shape) ltl_check_dims(L, options.shape, "the shape", &shape);
  luatensor_constraints wanted = {
      .dtypes = options.dtype ? LUATENSOR_ONLY(ltl_check_dtype(L, options.dtype)) : 0,
      .devices = options.device ? check_devices(L, options.device) : 0,
      .ndim = shape.count,
      .shape = options.shape ? shape.at : NULL,
      .is_contiguous = ltl_check_flag(L, options.contiguous, "contiguous"),
      .is_writable = ltl_check_flag(L, options.writable, "writable")};
  lt_tensor t;
  lt_context *ctx = &ltl_check_tensor(L, 1, &t)->state->ctx;
  ltl_check_status(L, lta_check_constraints(ctx, &t, &wanted));
  lua_settop(L, 1);
  return 1;
}

const luaL_Reg ltl_pointer_methods[] = {{"data_ptr", l_data_ptr}, {"check", l_check}, {NULL, NULL}};
