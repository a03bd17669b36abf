/* The methods that give another layout over the same storage. */
#include "bind/api.h"
#include "bind/convert.h"
#include "core/view.h"

#include <inttypes.h>
#include <limits.h>

/* Defines a method of at most `arguments` arguments, whose body turns `t` into the view. */
#define VIEW(name, arguments)                                                                      \
  LT_INLINE void make_##name(lua_State *L, lt_context *ctx, lt_tensor *t);                         \
  static int l_##name(lua_State *L) {                                                              \
    lt_tensor t;                                                                                   \
    const ltl_handle *h = ltl_check_tensor(L, 1, &t);                                              \
    ltl_check_no_more(L, arguments);                                                               \
    make_##name(L, &h->state->ctx, &t);                                                            \
    ltl_push_view(L, 1, h, &t);                                                                    \
    return 1;                                                                                      \
  }                                                                                                \
  LT_INLINE void make_##name(lua_State *L, __attribute__((unused)) lt_context *ctx, lt_tensor *t)

#define ANY_NUMBER INT_MAX

static void check_trailing_dims(lua_State *L, const char *what, lt_dims *out) {
  ltl_check_no_more(L, ltl_check_leading_dims(L, 2, what, out) - 1);
}

static int optional_dim(lua_State *L, int index, int64_t otherwise, int count) {
  return ltl_resolve_dim(L, ltl_optional_integer(L, index, "the dimension", otherwise), count);
}

VIEW(view, ANY_NUMBER) {
  if (lua_type(L, 2) == LUA_TSTRING) {
    ltl_check_no_more(L, 2);
    ltl_check_status(L, lt_view_dtype(ctx, t, ltl_check_dtype(L, 2)));
    return;
  }
  lt_dims shape;
  check_trailing_dims(L, "the shape", &shape);
  ltl_check_status(L, lt_view_resolve_shape(ctx, t, &shape));
  if (lt_view_reshape(t, &shape)) return;
  ltl_raise(L, "shape %s with strides %s is not contiguous enough to view as %s; reshape copies",
            lt_shape_text(t).chars, lt_dims_text(t->ndim, t->strides).chars,
            lt_dims_text(shape.count, shape.at).chars);
}

static int push_reshaped(lua_State *L, const ltl_handle *h, lt_tensor *t, const lt_dims *shape) {
  if (lt_view_reshape(t, shape)) {
    ltl_push_view(L, 1, h, t);
    return 1;
  }
  ltl_check_usable(L, h);
  ltl_placement placement = ltl_placement_like(t);
  lt_tensor copy;
  const ltl_handle *result =
      ltl_push_new_tensor(L, &placement, shape->count, shape->at, false, &copy);
  lt_tensor_set_shape(NULL, &copy, t->ndim, t->shape);
  ltl_check_result(L, lua_gettop(L), ltl_copy(L, result, &copy, h, t, false));
  return 1;
}

static int l_reshape(lua_State *L) {
  lt_tensor t;
  lt_dims shape;
  const ltl_handle *h = ltl_check_tensor(L, 1, &t);
  check_trailing_dims(L, "the shape", &shape);
  ltl_check_status(L, lt_view_resolve_shape(&h->state->ctx, &t, &shape));
  return push_reshaped(L, h, &t, &shape);
}

static int l_flatten(lua_State *L) {
  lt_tensor t;
  const ltl_handle *h = ltl_check_tensor(L, 1, &t);
  ltl_check_no_more(L, 3);
  if (t.ndim == 0) lt_view_unsqueeze(NULL, &t, 0);
  int first = optional_dim(L, 2, 1, t.ndim), last = optional_dim(L, 3, -1, t.ndim);
  if (first > last) ltl_raise(L, "dimension %d comes after dimension %d", first + 1, last + 1);
  lt_dims shape = {0};
  for (int d = 0; d < t.ndim; d++) {
    if (d > first && d <= last) shape.at[first] *= t.shape[d];
    else shape.at[shape.count++] = t.shape[d];
  }
  return push_reshaped(L, h, &t, &shape);
}

VIEW(narrow, 4) {
  int dim = ltl_check_dim(L, 2, t->ndim);
  int64_t first = ltl_check_integer(L, 3, "first"), length = ltl_check_integer(L, 4, "the length");
  int64_t size = t->shape[dim], from = first < 0 ? first + size : first - 1;
  if (from < 0 || length < 0 || from + length > size) {
    ltl_raise(L,
              "length %" PRId64 " from index %" PRId64
              " is out of range for dimension %d of size %" PRId64,
              length, first, dim + 1, size);
  }
  lt_view_slice(t, dim, from, length, 1);
}

VIEW(select, 3) {
  int dim = ltl_check_dim(L, 2, t->ndim);
  int64_t index = ltl_check_integer(L, 3, "the index");
  lt_view_select(t, dim, ltl_resolve_index(L, index, t->shape[dim], dim));
}

VIEW(slice, 5) {
  int dim = ltl_check_dim(L, 2, t->ndim);
  int64_t step = ltl_optional_integer(L, 5, "the step", 1);
  int64_t first = ltl_optional_integer(L, 3, "first", step < 0 ? -1 : 1);
  int64_t last = ltl_optional_integer(L, 4, "last", step < 0 ? 1 : -1);
  ltl_apply_range(L, t, dim, dim, first, last, step);
}

VIEW(transpose, 3) {
  int a = ltl_check_dim(L, 2, t->ndim), b = ltl_check_dim(L, 3, t->ndim);
  lt_view_transpose(t, a, b);
}

VIEW(t, 1) {
  if (t->ndim > 2) {
    ltl_raise(L, "needs at most 2 dimensions, but the shape is %s; use transpose or permute",
              lt_shape_text(t).chars);
  }
  if (t->ndim == 2) lt_view_transpose(t, 0, 1);
}

VIEW(permute, ANY_NUMBER) {
  lt_dims dims;
  int order[LT_MAX_DIMS];
  check_trailing_dims(L, "the order", &dims);
  if (dims.count != t->ndim) {
    ltl_raise(L, "the order %s must name all %d dimensions",
              lt_dims_text(dims.count, dims.at).chars, t->ndim);
  }
  ltl_resolve_dims(L, &dims, t->ndim, order);
  lt_view_permute(t, order);
}

static unsigned check_dim_set(lua_State *L, const lt_tensor *t) {
  lt_dims dims;
  int order[LT_MAX_DIMS];
  check_trailing_dims(L, "the list of dimensions", &dims);
  return ltl_resolve_dims(L, &dims, t->ndim, order);
}

VIEW(squeeze, ANY_NUMBER) {
  unsigned chosen = lua_isnoneornil(L, 2) ? UINT_MAX : check_dim_set(L, t);
  for (int d = t->ndim; d-- > 0;) {
    if (chosen >> d & 1 && t->shape[d] == 1) lt_view_select(t, d, 0);
  }
}

VIEW(unsqueeze, 2) {
  ltl_check_status(L, lt_view_unsqueeze(ctx, t, ltl_check_dim(L, 2, t->ndim + 1)));
}

VIEW(expand, ANY_NUMBER) {
  lt_dims shape;
  check_trailing_dims(L, "the shape", &shape);
  ltl_check_status(L, lt_view_expand(ctx, t, &shape));
}

VIEW(flip, ANY_NUMBER) {
  unsigned chosen = check_dim_set(L, t);
  for (int d = 0; d < t->ndim; d++) {
    if (chosen >> d & 1) lt_view_flip(t, d);
  }
}

VIEW(unfold, 4) {
  int dim = ltl_check_dim(L, 2, t->ndim);
  int64_t size = ltl_check_integer(L, 3, "the size"), step = ltl_check_integer(L, 4, "the step");
  ltl_check_status(L, lt_view_unfold(ctx, t, dim, size, step));
}

VIEW(diagonal, 4) {
  int64_t offset = ltl_optional_integer(L, 2, "the offset", 0);
  int rows = optional_dim(L, 3, 1, t->ndim), columns = optional_dim(L, 4, 2, t->ndim);
  if (rows == columns) ltl_raise(L, "needs two different dimensions, got %d twice", rows + 1);
  lt_view_diagonal(t, offset, rows, columns);
}

VIEW(as_strided, 4) {
  lt_dims shape;
  ltl_check_dims(L, 2, "the shape", &shape);
  ltl_check_status(L, lt_tensor_set_shape(ctx, t, shape.count, shape.at));
  ltl_check_strides(L, 3, "the strides", t);
  t->offset = ltl_optional_integer(L, 4, "the offset", t->offset);
  ltl_check(L, 1, LTL_TENSOR);
  ltl_check_status(L, lt_tensor_lay_over(ctx, t));
}

static int push_list(lua_State *L, int64_t count) {
  if (count >= INT_MAX) ltl_raise(L, "%" PRId64 " pieces are too many for a Lua table", count);
  lua_createtable(L, (int)count, 0);
  return (int)count;
}

/* The sizes of the pieces are copied, because making views can run code that changes the list. */
static const int64_t *push_sizes(lua_State *L, int64_t total, int64_t *count) {
  *count = (int64_t)ltl_check_list(L, 2, "the list of sizes");
  int64_t *sizes = ltl_new_userdata(L, sizeof *sizes * (size_t)*count, false), sum = 0;
  for (int i = 0; i < *count && sum <= total; i++) {
    lua_rawgeti(L, 2, i + 1);
    sum += sizes[i] = ltl_check_count(L, lua_gettop(L), "a size");
    lua_pop(L, 1);
  }
  if (sum != total) {
    ltl_raise(L, "the sizes add up to %s%" PRId64 ", but the dimension has size %" PRId64,
              sum > total ? "at least " : "", sum, total);
  }
  return sizes;
}

static int l_split(lua_State *L) {
  lt_tensor t;
  const ltl_handle *h = ltl_check_tensor(L, 1, &t);
  ltl_check_no_more(L, 3);
  int dim = optional_dim(L, 3, 1, t.ndim);
  int64_t total = t.shape[dim], each = 0, count;
  const int64_t *sizes = lua_istable(L, 2) ? push_sizes(L, total, &count) : NULL;
  if (!sizes) {
    each = ltl_check_integer(L, 2, "the size");
    if (each < 1) ltl_raise(L, "the size must be at least 1, got %" PRId64, each);
    count = lt_max(lt_ceil_div(total, each), 1);
  }
  int64_t first = 0;
  for (int i = 0, pieces = push_list(L, count); i < pieces; i++) {
    lt_tensor piece = t;
    lt_view_slice(&piece, dim, first, sizes ? sizes[i] : lt_min(each, total - first), 1);
    first += piece.shape[dim];
    ltl_push_view(L, 1, h, &piece);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

static int l_unbind(lua_State *L) {
  lt_tensor t;
  const ltl_handle *h = ltl_check_tensor(L, 1, &t);
  ltl_check_no_more(L, 2);
  int dim = optional_dim(L, 2, 1, t.ndim);
  for (int i = 0, pieces = push_list(L, t.shape[dim]); i < pieces; i++) {
    lt_tensor piece = t;
    lt_view_select(&piece, dim, i);
    ltl_push_view(L, 1, h, &piece);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

const luaL_Reg ltl_view_methods[] = {{"view", l_view},
                                     {"reshape", l_reshape},
                                     {"flatten", l_flatten},
                                     {"narrow", l_narrow},
                                     {"select", l_select},
                                     {"slice", l_slice},
                                     {"transpose", l_transpose},
                                     {"t", l_t},
                                     {"permute", l_permute},
                                     {"squeeze", l_squeeze},
                                     {"unsqueeze", l_unsqueeze},
                                     {"expand", l_expand},
                                     {"flip", l_flip},
                                     {"unfold", l_unfold},
                                     {"diagonal", l_diagonal},
                                     {"as_strided", l_as_strided},
                                     {"split", l_split},
                                     {"unbind", l_unbind},
                                     {NULL, NULL}};
