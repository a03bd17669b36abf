/* Reading and writing elements, and indexing with brackets. */
#include "bind/api.h"
#include "bind/convert.h"
#include "bind/fuse.h"
#include "bind/method_cache.h"
#include "bind/quick.h"
#include "bind/tables.h"
#include "core/copy.h"
#include "core/view.h"

#include <inttypes.h>

static lt_tensor element_of(const ltl_handle *h, int64_t offset) {
  return (lt_tensor){.storage = h->link->storage, .offset = offset, .dtype = (lt_dtype)h->dtype};
}

LT_NOINLINE static lt_scalar read_through_core(lua_State *L, const ltl_handle *h, int64_t offset) {
  ltl_catch_up(L, h, false);
  lt_tensor element = element_of(h, offset);
  lt_element bytes;
  ltl_check_status(L, lt_read_element(&h->state->ctx, &element, &bytes));
  return lt_scalar_load(element.dtype, &bytes);
}

LT_INLINE lt_scalar read_element(lua_State *L, const ltl_handle *h, int64_t offset) {
  const lt_storage *storage = h->link->storage;
  if (!ltl_is_direct(h)) return read_through_core(L, h, offset);
  if (h->dtype == LT_FLOAT32) return lt_scalar_load(LT_FLOAT32, (float *)storage->data + offset);
  return lt_scalar_load((lt_dtype)h->dtype, storage->data + offset * lt_dtype_size(h->dtype));
}

static void check_writable(lua_State *L, ltl_handle *h) {
  if (h->is_writable) return;
  lt_tensor t;
  ltl_unpack(h, &t);
  ltl_check_status(L, lt_tensor_check_writable(&h->state->ctx, &t));
  h->is_writable = true;
}

LT_NOINLINE static void write_through_core(lua_State *L, ltl_handle *h, int64_t offset,
                                           lt_scalar value) {
  check_writable(L, h);
  ltl_catch_up(L, h, true);
  lt_tensor element = element_of(h, offset);
  ltl_check_status(L, lt_write_element(&h->state->ctx, &element, value));
}

LT_INLINE void write_element(lua_State *L, ltl_handle *h, int64_t offset, lt_scalar value) {
  const lt_storage *storage = h->link->storage;
  if (!h->is_writable || !ltl_is_direct(h)) {
    write_through_core(L, h, offset, value);
    return;
  }
  char *element = storage->data + offset * lt_dtype_size(h->dtype);
  ltl_check_status(L, lt_scalar_store(&h->state->ctx, value, (lt_dtype)h->dtype, element));
}

LT_NOINLINE static _Noreturn void raise_index_count(lua_State *L, const ltl_handle *h, int count) {
  ltl_raise(L, "shape %s takes %d ind%s, got %d", lt_dims_text(h->ndim, ltl_dims(h)).chars, h->ndim,
            h->ndim == 1 ? "ex" : "ices", count);
}

/* Reads `count` indices after the tensor, and gives the offset that they name. */
LT_INLINE ltl_handle *locate_any(lua_State *L, int count, int64_t *offset) {
  int64_t indices[LT_MAX_DIMS];
  for (int d = 0; d < count && d < LT_MAX_DIMS; d++) {
    if (LT_LIKELY(ltl_to_plain_integer(L, 2 + d, &indices[d]))) continue;
    ltl_check(L, 1, LTL_TENSOR);
    indices[d] = ltl_check_unusual_integer(L, 2 + d, "an index");
  }
  ltl_handle *h = ltl_check(L, 1, LTL_TENSOR);
  if (count != h->ndim) raise_index_count(L, h, count);
  *offset = h->offset;
  for (int d = 0; d < count; d++) {
    *offset += ltl_resolve_index(L, indices[d], ltl_dims(h)[d], d) * ltl_dims(h)[count + d];
  }
  return h;
}

/* The loops above unroll for a constant count. */
LT_INLINE ltl_handle *locate(lua_State *L, int count, int64_t *offset) {
  return count == 1   ? locate_any(L, 1, offset)
         : count == 2 ? locate_any(L, 2, offset)
                      : locate_any(L, count, offset);
}

static int l_get(lua_State *L) {
  int64_t offset;
  const ltl_handle *h = locate(L, lua_gettop(L) - 1, &offset);
  ltl_push_scalar(L, read_element(L, h, offset));
  return 1;
}

int ltl_get_printable(lua_State *L) {
  int64_t offset;
  const ltl_handle *h = locate(L, lua_gettop(L) - 1, &offset);
  lt_scalar value = read_element(L, h, offset);
  if (value.kind == LT_KIND_FLOAT) ltl_push_scalar(L, value);
  else lua_pushstring(L, lt_scalar_text(value).chars);
  return 1;
}

static int l_set(lua_State *L) {
  int top = lua_gettop(L);
  lt_scalar value;
  if (top < 2 || !ltl_to_scalar(L, top, &value)) {
    ltl_check(L, 1, LTL_TENSOR);
    value = ltl_check_scalar(L, top < 2 ? 2 : top);
  }
  int64_t offset;
  ltl_handle *h = locate(L, top - 2, &offset);
  write_element(L, h, offset, value);
  lua_settop(L, 1);
  return 1;
}

static int l_item(lua_State *L) {
  lt_tensor t;
  ltl_check_no_more(L, 1);
  const ltl_handle *h = ltl_check_tensor(L, 1, &t);
  if (lt_tensor_numel(&t) != 1) {
    ltl_raise(L, "needs exactly one element, but shape %s has %" PRId64, lt_shape_text(&t).chars,
              lt_tensor_numel(&t));
  }
  ltl_push_scalar(L, read_element(L, h, t.offset));
  return 1;
}

static void apply_listed_range(lua_State *L, int range, lt_tensor *t, int dim, int key_dim) {
  lt_dims bounds;
  ltl_check_dims(L, range, "a range", &bounds);
  if (bounds.count > 3) {
    ltl_raise(L, "a range is {first, last} or {first, last, step}, got %s",
              lt_dims_text(bounds.count, bounds.at).chars);
  }
  if (bounds.count == 0) return;
  ltl_apply_range(L, t, dim, key_dim, bounds.at[0], bounds.at[bounds.count > 1],
                  bounds.count > 2 ? bounds.at[2] : 1);
}

/* Narrows `t` by the key at index 2. Reading the key may free the tensor. */
static void apply_key(lua_State *L, lt_tensor *t) {
  bool is_list = lua_istable(L, 2);
  size_t count = is_list ? ltl_check_list(L, 2, "the index") : 1;
  if (count > (size_t)t->ndim) {
    ltl_raise(L, "too many indices for shape %s: got %zu", lt_shape_text(t).chars, count);
  }
  int item = is_list ? lua_gettop(L) + 1 : 2;
  for (int key_dim = 0, dim = 0; key_dim < (int)count; key_dim++) {
    if (is_list) lua_rawgeti(L, 2, key_dim + 1);
    if (is_list && lua_istable(L, item)) {
      apply_listed_range(L, item, t, dim++, key_dim);
    } else {
      int64_t index = ltl_check_integer(L, item, "an index");
      lt_view_select(t, dim, ltl_resolve_index(L, index, t->shape[dim], key_dim));
    }
    if (is_list) lua_pop(L, 1);
  }
}

LT_INLINE int64_t vector_offset(lua_State *L, const ltl_handle *h, int64_t index) {
  return h->offset + ltl_resolve_index(L, index, ltl_dims(h)[0], 0) * ltl_dims(h)[1];
}

LT_NOINLINE static int index_slowly(lua_State *L, const ltl_handle *h) {
  lt_tensor t;
  ltl_unpack(h, &t);
  apply_key(L, &t);
  if (t.ndim > 0) {
    ltl_push_view(L, 1, h, &t);
  } else {
    ltl_check_usable(L, h);
    ltl_push_scalar(L, read_through_core(L, h, t.offset));
  }
  return 1;
}

int ltl_index(lua_State *L) {
  int64_t index = 0;
  bool is_integer = ltl_to_plain_integer(L, 2, &index);
  if (!is_integer && lua_type(L, 2) == LUA_TSTRING) return ltl_look_up_method(L);
  const ltl_handle *h = ltl_check(L, 1, LTL_TENSOR);
  if (h->ndim != 1 || !is_integer) return index_slowly(L, h);
  ltl_push_scalar(L, read_element(L, h, vector_offset(L, h, index)));
  return 1;
}

static void fill(lua_State *L, const ltl_handle *h, const lt_tensor *t, lt_scalar value) {
  lt_status status;
  LTL_RETRYING (L, status) {
    ltl_check_usable(L, h);
    bool records = ltl_is_fusing(L, h->state) && lt_tensor_numel(t) > 0;
    status = (records ? lt_fusion_fill : lt_fill)(&h->state->ctx, t, value);
  }
  ltl_check_status(L, status);
}

/* Writes the number, tensor or nested table at `index` into a layout over `h`. */
static void assign(lua_State *L, const ltl_handle *h, const lt_tensor *target, int index,
                   bool non_blocking) {
  lt_scalar value;
  lt_tensor source;
  if (ltl_to_scalar(L, index, &value)) {
    fill(L, h, target, value);
  } else if (lua_istable(L, index)) {
    ltl_placement placement = {.dtype = target->dtype, .device = LT_CPU};
    ltl_handle *values = ltl_push_from_nested(L, index, &placement, &source);
    ltl_check_result(L, lua_gettop(L), ltl_copy(L, h, target, values, &source, non_blocking));
    ltl_release(L, lua_gettop(L), values);
  } else if (ltl_to_handle(L, index, LTL_TENSOR)) {
    const ltl_handle *from = ltl_check_tensor(L, index, &source);
    ltl_check_status(L, ltl_copy(L, h, target, from, &source, non_blocking));
  } else {
    ltl_raise(L, "expected a number, a tensor or a table of values, got %s",
              ltl_describe(L, index).chars);
  }
}

LT_NOINLINE static int assign_slowly(lua_State *L, ltl_handle *h) {
  if (lua_type(L, 2) == LUA_TSTRING) {
    ltl_raise(L, "a tensor has no fields, so %s cannot be set", ltl_describe(L, 2).chars);
  }
  check_writable(L, h);
  lt_tensor target;
  ltl_unpack(h, &target);
  apply_key(L, &target);
  assign(L, h, &target, 3, false);
  return 0;
}

int ltl_new_index(lua_State *L) {
  lt_scalar value;
  bool is_scalar = ltl_to_scalar(L, 3, &value);
  ltl_handle *h = ltl_check(L, 1, LTL_TENSOR);
  int64_t index;
  if (!is_scalar || h->ndim != 1 || !ltl_to_plain_integer(L, 2, &index)) return assign_slowly(L, h);
  write_element(L, h, vector_offset(L, h, index), value);
  return 0;
}

static int fill_self(lua_State *L, int arguments) {
  lt_tensor t;
  ltl_check_no_more(L, arguments);
  const ltl_handle *h = ltl_check_tensor(L, 1, &t);
  const ltl_handle *given = ltl_to_live(L, 2, LTL_TENSOR);
  if (given && given->ndim == 0) assign(L, h, &t, 2, false);
  else fill(L, h, &t, arguments > 1 ? ltl_check_scalar(L, 2) : lt_scalar_integer(0));
  lua_settop(L, 1);
  return 1;
}

static int l_fill(lua_State *L) { return fill_self(L, 2); }
static int l_zero(lua_State *L) { return fill_self(L, 1); }

static int l_copy(lua_State *L) {
  lt_tensor t;
  const ltl_handle *h = ltl_check_tensor(L, 1, &t);
  ltl_options options = ltl_check_options(L, 3, LTL_ALLOW(non_blocking));
  assign(L, h, &t, 2, ltl_check_flag(L, options.non_blocking, "non_blocking"));
  lua_settop(L, 1);
  return 1;
}

/* Before 5.3, finalizers run before the bytes of a new string are read, so reading in place needs a
 * hold on them. That is worth making from this size on. */
#define HOLD_FROM (4 * LT_KIB)

static int l_to_bytes(lua_State *L) {
  lt_tensor t;
  ltl_check_no_more(L, 1);
  const ltl_handle *h = ltl_check_tensor(L, 1, &t);
  if (ltl_quick_numel(h)) {
    char copy[LTL_QUICK_BYTES];
    size_t nbytes = (size_t)lt_tensor_nbytes(&t);
    lua_pushlstring(L, memcpy(copy, lt_tensor_data(&t), nbytes), nbytes);
    return 1;
  }
  bool wants_hold = LUA_VERSION_NUM < 503 && lt_tensor_nbytes(&t) >= HOLD_FROM;
  ltl_handle *hold =
      wants_hold ? ltl_push_handle(L, h->state, LTL_POINTER, 0, h->link->is_anchored) : NULL;
  ltl_check_tensor(L, 1, &t);
  bool reads_in_place =
      (hold || LUA_VERSION_NUM >= 503) && h->end > 0 && h->is_contiguous && ltl_is_direct(h);
  if (reads_in_place && hold) {
    lt_storage_export(t.storage);
    ltl_attach_beside(L, hold, 1, h);
  }
  const char *bytes = reads_in_place ? lt_tensor_data(&t) : ltl_push_packed(L, 1, &t);
  lua_pushlstring(L, bytes, (size_t)lt_tensor_nbytes(&t));
  if (reads_in_place && hold) ltl_release(L, lua_gettop(L) - 1, hold);
  return 1;
}

const luaL_Reg ltl_access_methods[] = {{"get", l_get},
                                       {"set", l_set},
                                       {"item", l_item},
                                       {"totable", ltl_to_table},
                                       {"tobytes", l_to_bytes},
                                       {"fill_", l_fill},
                                       {"zero_", l_zero},
                                       {"copy_", l_copy},
                                       {NULL, NULL}};
