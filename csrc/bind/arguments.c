#include "bind/arguments.h"

#include "bind/handle.h"
#include "core/backend.h"
#include "core/view.h"

#include <inttypes.h>
#include <stdio.h>

lt_text ltl_describe(lua_State *L, int index) {
  lt_text text;
  lt_scalar value;
  int type = lua_type(L, index);
  if ((type == LUA_TNUMBER || type == LUA_TBOOLEAN) && ltl_to_scalar(L, index, &value)) {
    return lt_scalar_text(value);
  }
  if (type == LUA_TSTRING) {
    snprintf(text.chars, sizeof text.chars, "\"%.40s%s\"", lua_tostring(L, index),
             ltl_rawlen(L, index) > 40 ? "..." : "");
  } else if (type == LUA_TNONE || type == LUA_TNIL) {
    snprintf(text.chars, sizeof text.chars, "nil");
  } else {
    snprintf(text.chars, sizeof text.chars, "a %s",
             type == LUA_TLIGHTUSERDATA             ? "light userdata"
             : ltl_to_handle(L, index, LTL_TENSOR)  ? "tensor"
             : ltl_to_handle(L, index, LTL_STORAGE) ? "storage"
                                                    : lua_typename(L, type));
  }
  return text;
}

lt_scalar ltl_check_number(lua_State *L, int index, const char *what) {
  lt_scalar value;
  if (!ltl_to_scalar(L, index, &value) || value.kind == LT_KIND_BOOL) {
    ltl_raise(L, "%s must be a number, got %s", what, ltl_describe(L, index).chars);
  }
  return value;
}

int64_t ltl_check_unusual_integer(lua_State *L, int index, const char *what) {
  lt_scalar value;
  if (!ltl_to_scalar(L, index, &value) || value.kind == LT_KIND_BOOL ||
      (value.kind == LT_KIND_FLOAT && value.real != floor(value.real))) {
    ltl_raise(L, "%s must be an integer, got %s", what, ltl_describe(L, index).chars);
  }
  int64_t integer;
  lt_scalar_cast(value, LT_INT64, &integer);
  if (!lt_scalar_fits(value, LT_INT64) || integer < -LT_MAX_BYTES || integer > LT_MAX_BYTES) {
    ltl_raise(L, "%s is out of range: %s is too large, since the limit is 2^53", what,
              lt_scalar_text(value).chars);
  }
  return integer;
}

int64_t ltl_check_count(lua_State *L, int index, const char *what) {
  int64_t count = ltl_check_integer(L, index, what);
  if (count < 0) ltl_raise(L, "%s must not be negative, got %" PRId64, what, count);
  return count;
}

bool ltl_check_switch(lua_State *L) {
  ltl_check_no_more(L, 1);
  if (lua_isboolean(L, 1)) return lua_toboolean(L, 1);
  ltl_raise(L, "expected true or false, got %s", ltl_describe(L, 1).chars);
}

void ltl_raise_bad_index(lua_State *L, int64_t index, int64_t size, int dim) {
  ltl_raise(L, "index %" PRId64 " is out of range for dimension %d of size %" PRId64 "%s", index,
            dim + 1, size, index == 0 ? " (indices start at 1)" : "");
}

void ltl_raise_bad_dim(lua_State *L, int64_t dim, int count) {
  ltl_raise(L, "dimension %" PRId64 " is out of range for %d dimension%s%s", dim, count,
            count == 1 ? "" : "s", dim == 0 ? " (dimensions start at 1)" : "");
}

void ltl_raise_extra_argument(lua_State *L, int index) {
  ltl_raise(L, "too many arguments: did not expect %s", ltl_describe(L, index).chars);
}

void ltl_apply_range(lua_State *L, lt_tensor *t, int dim, int named_dim, int64_t first,
                     int64_t last, int64_t step) {
  if (step == 0) ltl_raise(L, "the step must not be 0");
  int64_t size = t->shape[dim];
  int64_t from = first < 0 ? first + size : first - 1, to = last < 0 ? last + size : last - 1;
  int64_t lower = step > 0 ? from : to, upper = step > 0 ? to : from;
  if (lower < 0 || upper >= size || lower > upper + 1) {
    ltl_raise(L,
              "indices %" PRId64 " to %" PRId64 " in steps of %" PRId64
              " are out of range for dimension %d of size %" PRId64,
              first, last, step, named_dim + 1, size);
  }
  int64_t length = lt_ceil_div(upper - lower + 1, lt_abs(step));
  lt_view_slice(t, dim, from, length, step);
}

static bool is_plain_list(lua_State *L, int index, size_t length) {
  int64_t position;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    if (ltl_to_position(L, -2, (int64_t)length, &position)) continue;
    lua_pop(L, 2);
    return false;
  }
  return true;
}

size_t ltl_check_list(lua_State *L, int index, const char *what) {
  if (!lua_istable(L, index)) {
    ltl_raise(L, "%s must be a table, got %s", what, ltl_describe(L, index).chars);
  }
  size_t length = ltl_rawlen(L, index);
  if (!is_plain_list(L, index, length)) {
    ltl_raise(
        L,
        "%s must be a plain list, with no holes or named keys; options go in a table of their own",
        what);
  }
  return length;
}

static void check_dims_count(lua_State *L, size_t count, const char *what) {
  if (count <= LT_MAX_DIMS) return;
  ltl_raise(L, "%s has %zu entries, but a tensor has at most %d dimensions", what, count,
            LT_MAX_DIMS);
}

LT_NOINLINE static int64_t check_unusual_entry(lua_State *L, int index, const char *what) {
  char entry[64];
  snprintf(entry, sizeof entry, "each entry of %s", what);
  return ltl_check_unusual_integer(L, index, entry);
}

LT_INLINE int64_t check_entry(lua_State *L, int index, const char *what) {
  int64_t value;
  return ltl_to_plain_integer(L, index, &value) ? value : check_unusual_entry(L, index, what);
}

/* The usual table, in one walk: integers, whose keys come in order. */
static bool to_plain_dims(lua_State *L, int index, lt_dims *out) {
  int64_t key;
  out->count = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    if (out->count == LT_MAX_DIMS || !ltl_to_plain_integer(L, -2, &key) || key != out->count + 1 ||
        !ltl_to_plain_integer(L, -1, &out->at[out->count++])) {
      lua_pop(L, 2);
      return false;
    }
  }
  return true;
}

void ltl_check_dims(lua_State *L, int index, const char *what, lt_dims *out) {
  if (lua_istable(L, index) && to_plain_dims(L, index, out)) return;
  size_t count = ltl_check_list(L, index, what);
  check_dims_count(L, count, what);
  out->count = (int)count;
  int entry = lua_gettop(L) + 1;
  for (int d = 0; d < out->count; d++) {
    lua_rawgeti(L, index, d + 1);
    out->at[d] = check_entry(L, entry, what);
    lua_pop(L, 1);
  }
}

void ltl_check_strides(lua_State *L, int index, const char *what, lt_tensor *t) {
  lt_dims strides;
  ltl_check_dims(L, index, what, &strides);
  if (strides.count != t->ndim) {
    ltl_raise(L, "%s %s must have one entry for each dimension of shape %s", what,
              lt_dims_text(strides.count, strides.at).chars, lt_shape_text(t).chars);
  }
  for (int d = 0; d < t->ndim; d++) t->strides[d] = strides.at[d];
}

int ltl_check_leading_dims(lua_State *L, int first, const char *what, lt_dims *out) {
  int type = lua_type(L, first);
  if (type <= LUA_TNIL || type == LUA_TTABLE) {
    ltl_check_dims(L, first, what, out);
    return first + 1;
  }
  int last = lua_gettop(L);
  if (last > first) type = lua_type(L, last);
  if (type == LUA_TTABLE || type == LUA_TNIL) last--;
  check_dims_count(L, (size_t)last - first + 1, what);
  out->count = last - first + 1;
  for (int d = 0; d < out->count; d++) out->at[d] = check_entry(L, first + d, what);
  return last + 1;
}

unsigned ltl_resolve_dims(lua_State *L, const lt_dims *dims, int count, int *order) {
  unsigned named = 0;
  for (int i = 0; i < dims->count; i++) {
    order[i] = ltl_resolve_dim(L, dims->at[i], count);
    if (named >> order[i] & 1) {
      ltl_raise(L, "dimension %d is repeated in %s", order[i] + 1,
                lt_dims_text(dims->count, dims->at).chars);
    }
    named |= 1U << order[i];
  }
  return named;
}

void ltl_push_dims(lua_State *L, int count, const int64_t *values) {
  lua_createtable(L, count, 0);
  for (int d = 0; d < count; d++) {
    ltl_push_integer(L, values[d]);
    lua_rawseti(L, -2, d + 1);
  }
}

bool ltl_to_dtype(lua_State *L, int index, lt_dtype *out) {
  if (lua_type(L, index) != LUA_TSTRING) return false;
  ltl_push_slot(L, ltl_state_of(L), LTL_DTYPE_NUMBERS);
  lua_pushvalue(L, index);
  lua_rawget(L, -2);
  bool is_known = !lua_isnil(L, -1);
  if (is_known) *out = (lt_dtype)lua_tointeger(L, -1);
  lua_pop(L, 2);
  return is_known;
}

lt_dtype ltl_check_dtype(lua_State *L, int index) {
  lt_dtype dtype;
  if (ltl_to_dtype(L, index, &dtype)) return dtype;
  ltl_raise(L,
            "unknown dtype %s: expected bool, uint8 to uint64, int8 to int64, float16, bfloat16, "
            "float32 or float64",
            ltl_describe(L, index).chars);
}

lt_device ltl_check_device(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TSTRING) {
    ltl_raise(L, "the device must be a string such as \"cpu\" or \"cuda:0\", got %s",
              ltl_describe(L, index).chars);
  }
  size_t length;
  const char *name = lua_tolstring(L, index, &length);
  lt_device device;
  ltl_check_status(L, lt_device_parse(ltl_context(L), name, length, &device));
  return device;
}

lt_device ltl_check_gpu(lua_State *L, int index) {
  int64_t device = lua_type(L, index) == LUA_TSTRING
                       ? ltl_check_device(L, index)
                       : ltl_optional_integer(L, index, "the device", 0);
  if (device < 0 || device >= LT_MAX_GPUS) {
    ltl_raise(L, "%s is not a CUDA device", ltl_describe(L, index).chars);
  }
  return (lt_device)device;
}

bool ltl_is_callable(lua_State *L, int index) {
  if (lua_isfunction(L, index)) return true;
  if (lua_type(L, index) == LTL_TCDATA || !luaL_getmetafield(L, index, "__call")) return false;
  lua_pop(L, 1);
  return true;
}
