#include "bind/tables.h"

#include "bind/quick.h"
#include "bind/streams.h"
#include "core/copy.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

/* Follows first items down to a value that is not a table, and leaves that on the stack. */
static void push_first_leaf(lua_State *L, int index, lt_dims *shape) {
  lua_pushvalue(L, index);
  for (shape->count = 0; lua_istable(L, -1); lua_remove(L, -2)) {
    if (shape->count == LT_MAX_DIMS) {
      ltl_raise(
          L, "the table is nested too deeply, or holds itself: a tensor has at most %d dimensions",
          LT_MAX_DIMS);
    }
    shape->at[shape->count++] = (int64_t)ltl_rawlen(L, -1);
    lua_rawgeti(L, -1, 1);
  }
}

/* Gives the shape that the first items suggest, and whether the first value is a boolean. */
static bool probe(lua_State *L, int index, lt_dims *shape) {
  push_first_leaf(L, index, shape);
  const ltl_handle *leaf = ltl_to_live(L, -1, LTL_TENSOR);
  bool is_boolean = lua_isboolean(L, -1) || (leaf && leaf->dtype == LT_BOOL);
  lua_pop(L, 1);
  return is_boolean;
}

lt_dtype ltl_default_dtype(lua_State *L, int index) {
  lt_dims shape;
  return probe(L, index, &shape) ? LT_BOOL : LT_FLOAT32;
}

typedef struct reader {
  lua_State *L;
  lt_context *ctx;
  const lt_tensor *layout;
  char *values;
  bool wants_booleans;
  int64_t path[LT_MAX_DIMS];
} reader;

static lt_text path_text(const reader *r, int depth) {
  lt_text text = {"the top"};
  size_t used = 0;
  for (int d = 0; d < depth; d++) {
    used +=
        (size_t)snprintf(text.chars + used, sizeof text.chars - used, "[%" PRId64 "]", r->path[d]);
  }
  return text;
}

/* A tensor with one element serves as a value. */
static lt_status read_rare_value(reader *r, int index, lt_scalar *value) {
  const ltl_handle *h = ltl_to_live(r->L, index, LTL_TENSOR);
  if (h && h->ndim == 0) {
    lt_tensor t;
    lt_element element;
    ltl_unpack(h, &t);
    ltl_select_streams(r->L, h->state);
    LT_TRY(lt_read_packed(r->ctx, &t, &element));
    *value = lt_scalar_load(t.dtype, &element);
    return LT_OK;
  }
  return lt_refuse(r->ctx, "%sexpected a number or a boolean at %s, got %s",
                   lua_istable(r->L, index) ? "the table is ragged: " : "",
                   path_text(r, r->layout->ndim).chars, ltl_describe(r->L, index).chars);
}

LT_INLINE lt_status read_value(reader *r, int index, int64_t offset, lt_dtype dtype) {
  lt_scalar value;
  if (!ltl_to_scalar(r->L, index, &value)) LT_TRY(read_rare_value(r, index, &value));
  if ((value.kind == LT_KIND_BOOL) != r->wants_booleans) {
    return lt_refuse(r->ctx, "the table mixes booleans and numbers: it has %s at %s",
                     lt_scalar_text(value).chars, path_text(r, r->layout->ndim).chars);
  }
  return lt_scalar_store(r->ctx, value, dtype, r->values + offset * lt_dtype_size(dtype));
}

static lt_status refuse_ragged(const reader *r, int index, int depth) {
  lt_text found = lua_istable(r->L, index)
                      ? lt_scalar_text(lt_scalar_integer((int64_t)ltl_rawlen(r->L, index)))
                      : ltl_describe(r->L, index);
  return lt_refuse(r->ctx, "the table is ragged: expected %" PRId64 " items at %s, got %s",
                   r->layout->shape[depth], path_text(r, depth).chars, found.chars);
}

static lt_status refuse_keys(const reader *r, int depth) {
  return lt_refuse(r->ctx,
                   "the table at %s must be a plain list, with no holes or named keys; options go "
                   "in a table of their own",
                   path_text(r, depth).chars);
}

/* Reads the value on top of the stack, at `index`. Walking every key finds those that would be
 * lost. */
static lt_status read_nested(reader *r, int index, int depth, int64_t offset) {
  lua_State *L = r->L;
  const lt_tensor *t = r->layout;
  if (depth == t->ndim) return read_value(r, index, offset, t->dtype);
  int64_t length = t->shape[depth], count = 0;
  if (!lua_istable(L, index) || (int64_t)ltl_rawlen(L, index) != length) {
    return refuse_ragged(r, index, depth);
  }
  bool is_float_row = depth + 1 == t->ndim && t->dtype == LT_FLOAT32;
  for (lua_pushnil(L); lua_next(L, index); lua_settop(L, index + 1), count++) {
    if (!ltl_to_position(L, index + 1, length, &r->path[depth])) return refuse_keys(r, depth);
    int64_t item = offset + (r->path[depth] - 1) * t->strides[depth];
    LT_TRY(is_float_row ? read_value(r, index + 2, item, LT_FLOAT32)
                        : read_nested(r, index + 2, depth + 1, item));
  }
  return count == length ? LT_OK : refuse_keys(r, depth);
}

/* Rows that are all one table, or that hold nothing, can outnumber anything that memory holds. */
static void check_table_count(lua_State *L, int ndim, const int64_t *shape) {
  double count = 1;
  for (int d = 0; d < ndim; d++) {
    if (d + 1 < ndim) count *= (double)shape[d];
    if (count > INT_MAX || shape[d] >= INT_MAX) {
      ltl_raise(L, "shape %s is too large for Lua tables", lt_dims_text(ndim, shape).chars);
    }
  }
}

ltl_handle *ltl_push_from_nested(lua_State *L, int index, const ltl_placement *placement,
                                 lt_tensor *t) {
  luaL_checkstack(L, 2 * LT_MAX_DIMS + LUA_MINSTACK, NULL);
  lt_dims shape;
  bool wants_booleans = probe(L, index, &shape);
  check_table_count(L, shape.count, shape.at);

  ltl_handle *h = ltl_push_new_tensor(L, placement, shape.count, shape.at, false, t);
  int result = lua_gettop(L);
  bool is_on_host = placement->device == LT_CPU;
  char *values = is_on_host ? t->storage->data : ltl_push_scratch(L, lt_tensor_nbytes(t));
  reader r = {L, &h->state->ctx, t, values, wants_booleans, {0}};
  lua_pushvalue(L, index);
  ltl_check_result(L, result, read_nested(&r, lua_gettop(L), 0, 0));
  if (!is_on_host) LTL_WRITE_RESULT(L, result, lt_write_packed(r.ctx, t, values));
  lua_settop(L, result);
  return h;
}

static int new_scratch(lua_State *L) {
  ltl_new_userdata(L, (size_t)lua_tonumber(L, 1), false);
  return 1;
}

char *ltl_push_scratch(lua_State *L, int64_t nbytes) {
  const lt_quota *quota = ltl_context(L)->quota;
  if (quota && nbytes > quota->limit) {
    ltl_raise(L,
              "out of memory: %" PRId64 " bytes would pass the sandbox's memory limit of %" PRId64,
              nbytes, quota->limit);
  }
  if (nbytes < LT_MIB) return ltl_new_userdata(L, (size_t)nbytes, false);
  lua_pushcfunction(L, new_scratch); /* protected, since Lua's own message would name nothing */
  lua_pushnumber(L, (lua_Number)nbytes);
  if (lua_pcall(L, 1, 1, 0) == 0) return lua_touserdata(L, -1);
  ltl_raise(L, "out of memory: %" PRId64 " bytes are too large for this Lua (%s)", nbytes,
            lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "an error");
}

const char *ltl_push_packed(lua_State *L, int index, lt_tensor *t) {
  const ltl_handle *h = ltl_check_tensor(L, index, t);
  char *values = ltl_push_scratch(L, lt_tensor_nbytes(t));
  lt_status status;
  LTL_RETRYING (L, status) {
    ltl_check_usable(L, h);
    status = lt_read_packed(&h->state->ctx, t, values);
  }
  ltl_check_status(L, status);
  return values;
}

LT_INLINE const char *fill_row(lua_State *L, int length, lt_dtype dtype, const char *next) {
  for (int i = 1; i <= length; i++, next += lt_dtype_size(dtype)) {
    ltl_push_scalar(L, lt_scalar_load(dtype, next));
    lua_rawseti(L, -2, i);
  }
  return next;
}

static const char *push_nested(lua_State *L, const lt_tensor *t, int depth, const char *next) {
  int length = (int)t->shape[depth];
  lua_createtable(L, length, 0);
  if (depth + 1 == t->ndim) {
    return t->dtype == LT_FLOAT32 ? fill_row(L, length, LT_FLOAT32, next)
                                  : fill_row(L, length, t->dtype, next);
  }
  for (int i = 1; i <= length; i++) {
    next = push_nested(L, t, depth + 1, next);
    lua_rawseti(L, -2, i);
  }
  return next;
}

int ltl_to_table(lua_State *L) {
  lt_tensor t;
  ltl_check_no_more(L, 1);
  const ltl_handle *h = ltl_check_tensor(L, 1, &t);
  check_table_count(L, t.ndim, t.shape);
  /* From a copy, since making tables may free the tensor itself. */
  _Alignas(lt_element) char few[LTL_QUICK_BYTES];
  const char *values = ltl_quick_numel(h)
                           ? memcpy(few, ltl_quick_data(h), (size_t)lt_tensor_nbytes(&t))
                           : ltl_push_packed(L, 1, &t);
  luaL_checkstack(L, LT_MAX_DIMS + LUA_MINSTACK, NULL);
  if (t.ndim == 0) ltl_push_scalar(L, lt_scalar_load(t.dtype, values));
  else push_nested(L, &t, 0, values);
  return 1;
}
