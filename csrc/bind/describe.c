/* What a tensor says of itself. */
#include "bind/api.h"
#include "bind/arguments.h"
#include "bind/handle.h"
#include "core/backend.h"

#include <stdio.h>
#include <string.h>

/* Defines a method without arguments, which pushes something about the tensor `t`. */
#define QUERY(name, push)                                                                          \
  static int l_##name(lua_State *L) {                                                              \
    lt_tensor t;                                                                                   \
    ltl_check_no_more(L, 1);                                                                       \
    ltl_check_tensor(L, 1, &t);                                                                    \
    push;                                                                                          \
    return 1;                                                                                      \
  }

QUERY(shape, ltl_push_dims(L, t.ndim, t.shape))
QUERY(strides, ltl_push_dims(L, t.ndim, t.strides))
QUERY(dim, ltl_push_integer(L, t.ndim))
QUERY(numel, ltl_push_integer(L, lt_tensor_numel(&t)))
QUERY(dtype, lua_pushstring(L, lt_dtype_name(t.dtype)))
QUERY(device, lua_pushstring(L, lt_device_text(lt_tensor_device(&t)).chars))
QUERY(element_size, ltl_push_integer(L, lt_dtype_size(t.dtype)))
QUERY(nbytes, ltl_push_integer(L, lt_tensor_nbytes(&t)))
QUERY(storage_offset, ltl_push_integer(L, t.offset))
QUERY(is_contiguous, lua_pushboolean(L, lt_tensor_is_contiguous(&t)))
QUERY(is_pinned, lua_pushboolean(L, t.storage->pin != LT_PIN_NONE))
QUERY(is_readonly, lua_pushboolean(L, t.storage->is_readonly))

static int push_one_or_all(lua_State *L, int count, const int64_t *values) {
  ltl_check_no_more(L, 2);
  if (lua_isnoneornil(L, 2)) ltl_push_dims(L, count, values);
  else ltl_push_integer(L, values[ltl_check_dim(L, 2, count)]);
  return 1;
}

static int l_size(lua_State *L) {
  lt_tensor t;
  ltl_check_tensor(L, 1, &t);
  return push_one_or_all(L, t.ndim, t.shape);
}

static int l_stride(lua_State *L) {
  lt_tensor t;
  ltl_check_tensor(L, 1, &t);
  return push_one_or_all(L, t.ndim, t.strides);
}

int ltl_length(lua_State *L) {
  const ltl_handle *h = ltl_check(L, 1, LTL_TENSOR);
  ltl_push_integer(L, ltl_dims(h)[ltl_resolve_dim(L, 1, h->ndim)]);
  return 1;
}

static int l_is_tensor(lua_State *L) {
  lua_pushboolean(L, ltl_to_handle(L, 1, LTL_TENSOR) != NULL);
  return 1;
}

/* NULL for a tensor that can be read. */
static const char *dead_text(const ltl_handle *h) {
  if (!ltl_is_live(h)) return "tensor(freed)";
  if (lt_storage_check(&h->state->ctx, h->link->storage, h->end) == LT_OK) return NULL;
  const lt_storage *storage = h->link->storage;
  return storage->phase == LT_LIVE ? "tensor(cut off)"
         : storage->is_discarded   ? "tensor(discarded)"
                                   : "tensor(revoked)";
}

/* The formatter's errors read "format.lua:1: method: cause", and the caller made no such call. */
static void raise_as_own(lua_State *L) {
  static const char file[] = "format.lua:";
  const char *at = lua_type(L, -1) == LUA_TSTRING ? strstr(lua_tostring(L, -1), file) : NULL;
  if (at) at = strstr(at, ": ");
  if (at) at = strstr(at + 2, ": ");
  if (!at) ltl_throw(L);
  ltl_raise(L, "%s", at + 2);
}

/* Never raises for a dead tensor, since debuggers and error messages print whatever they meet. */
int ltl_tensor_to_string(lua_State *L) {
  const ltl_handle *h = ltl_check_handle(L, 1, LTL_TENSOR);
  if (!dead_text(h)) {
    ltl_push_helper(L, "format");
    lua_pushvalue(L, 1);
    if (lua_pcall(L, 1, 1, 0) == 0) return 1;
    if (!dead_text(h)) raise_as_own(L); /* otherwise a finalizer ended it meanwhile */
  }
  lua_pushstring(L, dead_text(h));
  return 1;
}

int ltl_format_float(lua_State *L) {
  char text[64];
  snprintf(text, sizeof text, lua_toboolean(L, 3) ? "%.*e" : "%.*f", (int)lua_tointeger(L, 2),
           lua_tonumber(L, 1));
  lua_pushstring(L, text);
  return 1;
}

const luaL_Reg ltl_describe_methods[] = {{"shape", l_shape},
                                         {"size", l_size},
                                         {"strides", l_strides},
                                         {"stride", l_stride},
                                         {"dim", l_dim},
                                         {"numel", l_numel},
                                         {"dtype", l_dtype},
                                         {"device", l_device},
                                         {"element_size", l_element_size},
                                         {"nbytes", l_nbytes},
                                         {"storage_offset", l_storage_offset},
                                         {"is_contiguous", l_is_contiguous},
                                         {"is_pinned", l_is_pinned},
                                         {"is_readonly", l_is_readonly},
                                         {"is_valid", ltl_is_valid},
                                         {"is_tensor", l_is_tensor},
                                         {NULL, NULL}};
