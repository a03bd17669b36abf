/* Reading arguments. Indices and dimensions start at 1 in Lua and at 0 once they have passed here.
 * Stack indices must be positive. */
#ifndef LTL_ARGUMENTS_H
#define LTL_ARGUMENTS_H

#include "bind/values.h"
#include "core/tensor.h"

/* A value as a message shows it. Runs no Lua. */
lt_text ltl_describe(lua_State *L, int index);

/* The usual case of ltl_check_integer, which runs no Lua. */
LT_INLINE bool ltl_to_plain_integer(lua_State *L, int index, int64_t *out) {
#if LTL_HAS_INTEGERS
  if (!lua_isinteger(L, index)) return false;
  *out = lua_tointeger(L, index);
  return *out >= -LT_MAX_BYTES && *out <= LT_MAX_BYTES;
#else
  if (lua_type(L, index) != LUA_TNUMBER) return false;
  double number = lua_tonumber(L, index);
  if (!(fabs(number) <= (double)LT_MAX_BYTES)) return false;
  *out = (int64_t)number;
  return (double)*out == number;
#endif
}

int64_t ltl_check_unusual_integer(lua_State *L, int index, const char *what);

/* A whole number of at most 2^53 in magnitude. */
LT_INLINE int64_t ltl_check_integer(lua_State *L, int index, const char *what) {
  int64_t value;
  return ltl_to_plain_integer(L, index, &value) ? value : ltl_check_unusual_integer(L, index, what);
}

static inline int64_t ltl_optional_integer(lua_State *L, int index, const char *what,
                                           int64_t otherwise) {
  return lua_isnoneornil(L, index) ? otherwise : ltl_check_integer(L, index, what);
}

/* Likewise, and not negative. */
int64_t ltl_check_count(lua_State *L, int index, const char *what);

/* For a setting whose only argument is true or false. */
bool ltl_check_switch(lua_State *L);

LT_INLINE lt_scalar ltl_check_scalar(lua_State *L, int index) {
  lt_scalar value;
  if (!ltl_to_scalar(L, index, &value)) {
    ltl_raise(L, "expected a number or a boolean, got %s", ltl_describe(L, index).chars);
  }
  return value;
}

lt_scalar ltl_check_number(lua_State *L, int index, const char *what);

_Noreturn void ltl_raise_bad_index(lua_State *L, int64_t index, int64_t size, int dim);
_Noreturn void ltl_raise_bad_dim(lua_State *L, int64_t dim, int count);

LT_INLINE int64_t ltl_resolve_index(lua_State *L, int64_t index, int64_t size, int dim) {
  int64_t position = index < 0 ? index + size : index - 1;
  if ((uint64_t)position >= (uint64_t)size) ltl_raise_bad_index(L, index, size, dim);
  return position;
}

LT_INLINE int ltl_resolve_dim(lua_State *L, int64_t dim, int count) {
  int64_t position = dim < 0 ? dim + count : dim - 1;
  if ((uint64_t)position >= (uint64_t)count) ltl_raise_bad_dim(L, dim, count);
  return (int)position;
}

LT_INLINE int ltl_check_dim(lua_State *L, int index, int count) {
  return ltl_resolve_dim(L, ltl_check_integer(L, index, "the dimension"), count);
}

/* Narrows `t` to the inclusive range, which is empty if it ends just before it starts. A message
 * calls the dimension `named_dim`. */
void ltl_apply_range(lua_State *L, lt_tensor *t, int dim, int named_dim, int64_t first,
                     int64_t last, int64_t step);

/* Whether the key at `index`, which may be negative, belongs in a list of this length. */
LT_INLINE bool ltl_to_position(lua_State *L, int index, int64_t length, int64_t *out) {
  return ltl_to_plain_integer(L, index, out) && *out >= 1 && *out <= length;
}

/* Raises unless it is a list, and gives its length. */
size_t ltl_check_list(lua_State *L, int index, const char *what);

void ltl_check_dims(lua_State *L, int index, const char *what, lt_dims *out);

/* Reads one stride for each dimension that `t` has. */
void ltl_check_strides(lua_State *L, int index, const char *what, lt_tensor *t);

/* Reads a table, or the numbers from `first` on. Gives the index after them. */
int ltl_check_leading_dims(lua_State *L, int first, const char *what, lt_dims *out);

/* Resolves distinct dimensions into `order`, and gives them as bits too. */
unsigned ltl_resolve_dims(lua_State *L, const lt_dims *dims, int count, int *order);

void ltl_push_dims(lua_State *L, int count, const int64_t *values);

bool ltl_to_dtype(lua_State *L, int index, lt_dtype *out);
lt_dtype ltl_check_dtype(lua_State *L, int index);
lt_device ltl_check_device(lua_State *L, int index);

/* Also takes an ordinal, and nil for the first GPU. */
lt_device ltl_check_gpu(lua_State *L, int index);

bool ltl_is_callable(lua_State *L, int index);

_Noreturn void ltl_raise_extra_argument(lua_State *L, int index);

/* Raises if more than `count` arguments were given, nils aside. */
static inline void ltl_check_no_more(lua_State *L, int count) {
  for (int index = lua_gettop(L); index > count; index--) {
    if (!lua_isnil(L, index)) ltl_raise_extra_argument(L, index);
  }
}

#endif
