/* The constructors that allocate. */
#include "bind/api.h"
#include "bind/convert.h"
#include "bind/tables.h"
#include "core/backend.h"
#include "core/copy.h"
#include "core/random.h"
#include "core/sequence.h"
#include "core/view.h"

#include <inttypes.h>

static int l_tensor(lua_State *L) {
  lt_tensor t;
  if (ltl_to_handle(L, 1, LTL_TENSOR)) {
    const ltl_handle *h = ltl_check_tensor(L, 1, &t);
    ltl_placement placement = ltl_check_placement(L, 2, t.dtype, lt_tensor_device(&t));
    ltl_push_copy(L, h, &t, &placement, false);
    return 1;
  }
  if (lua_isnoneornil(L, 1)) ltl_raise(L, "expected a table, a number or a boolean, got nil");
  ltl_placement placement = ltl_check_placement(L, 2, ltl_default_dtype(L, 1), LT_CPU);
  ltl_push_from_nested(L, 1, &placement, &t);
  return 1;
}

typedef enum contents { EMPTY, ZEROS, ONES, GIVEN } contents;

LT_INLINE int push_filled(lua_State *L, const lt_dims *shape, int next, contents kind,
                          lt_dtype dtype, lt_device device) {
  lt_scalar value = kind == GIVEN ? ltl_check_scalar(L, next++) : lt_scalar_integer(1);
  ltl_placement placement = ltl_check_placement(L, next, dtype, device);
  lt_element unused;
  if (kind == GIVEN) {
    ltl_check_status(L, lt_scalar_store(ltl_context(L), value, placement.dtype, &unused));
  }
  lt_tensor t;
  ltl_push_new_tensor(L, &placement, shape->count, shape->at, kind == ZEROS, &t);
  if (kind >= ONES) LTL_WRITE_RESULT(L, lua_gettop(L), lt_fill(ltl_context(L), &t, value));
  return 1;
}

LT_INLINE int from_shape(lua_State *L, contents kind) {
  lt_dims shape;
  int next = ltl_check_leading_dims(L, 1, "the shape", &shape);
  return push_filled(L, &shape, next, kind, LT_FLOAT32, LT_CPU);
}

static int l_empty(lua_State *L) { return from_shape(L, EMPTY); }
static int l_zeros(lua_State *L) { return from_shape(L, ZEROS); }
static int l_ones(lua_State *L) { return from_shape(L, ONES); }

static int l_full(lua_State *L) {
  lt_dims shape;
  ltl_check_dims(L, 1, "the shape", &shape);
  return push_filled(L, &shape, 2, GIVEN, lua_isboolean(L, 2) ? LT_BOOL : LT_FLOAT32, LT_CPU);
}

static int from_model(lua_State *L, contents kind) {
  lt_tensor model;
  ltl_check_tensor(L, 1, &model);
  lt_dims shape = {.count = model.ndim};
  for (int d = 0; d < model.ndim; d++) shape.at[d] = model.shape[d];
  return push_filled(L, &shape, 2, kind, model.dtype, lt_tensor_device(&model));
}

static int l_empty_like(lua_State *L) { return from_model(L, EMPTY); }
static int l_zeros_like(lua_State *L) { return from_model(L, ZEROS); }
static int l_ones_like(lua_State *L) { return from_model(L, ONES); }
static int l_full_like(lua_State *L) { return from_model(L, GIVEN); }

static int push_sequence(lua_State *L, const lt_sequence *sequence,
                         const ltl_placement *placement) {
  lt_tensor t;
  ltl_push_new_tensor(L, placement, 1, &sequence->count, false, &t);
  const lt_compute *compute = lt_backend_of(placement->device)->compute;
  if (sequence->count == 0) return 1;
  LTL_WRITE_RESULT(L, lua_gettop(L), compute->enumerate(ltl_context(L), sequence, &t));
  return 1;
}

static int push_draw(lua_State *L, const ltl_placement *placement, const lt_dims *shape,
                     lt_draw *draw) {
  lt_tensor t;
  ltl_push_new_tensor(L, placement, shape->count, shape->at, false, &t);
  LTL_WRITE_RESULT(L, lua_gettop(L), lt_draw_into(ltl_context(L), draw, &t));
  return 1;
}

static int draw_reals(lua_State *L, lt_distribution distribution) {
  lt_dims shape;
  int next = ltl_check_leading_dims(L, 1, "the shape", &shape);
  ltl_placement placement = ltl_check_placement(L, next, LT_FLOAT32, LT_CPU);
  lt_draw draw;
  ltl_check_status(L, lt_draw_reals(ltl_context(L), distribution, placement.dtype, &draw));
  return push_draw(L, &placement, &shape, &draw);
}

static int l_rand(lua_State *L) { return draw_reals(L, LT_UNIFORM); }
static int l_randn(lua_State *L) { return draw_reals(L, LT_NORMAL); }

static int l_randint(lua_State *L) {
  lt_scalar low = ltl_check_number(L, 1, "low"), high = ltl_check_number(L, 2, "high");
  lt_dims shape;
  ltl_check_dims(L, 3, "the shape", &shape);
  ltl_placement placement = ltl_check_placement(L, 4, LT_INT64, LT_CPU);
  lt_draw draw;
  ltl_check_status(L, lt_draw_wholes(ltl_context(L), low, high, placement.dtype, &draw));
  return push_draw(L, &placement, &shape, &draw);
}

static int l_manual_seed(lua_State *L) {
  ltl_check_no_more(L, 1);
  lt_scalar seed = ltl_check_number(L, 1, "the seed");
  lt_dtype dtype = lt_scalar_fits(seed, LT_INT64) ? LT_INT64 : LT_UINT64;
  if (!lt_scalar_fits(seed, dtype)) {
    ltl_raise(L, "the seed must be an integer of at most 64 bits, got %s",
              lt_scalar_text(seed).chars);
  }
  uint64_t bits;
  lt_scalar_cast(seed, dtype, &bits);
  lt_random_seed(ltl_context(L), bits);
  return 0;
}

static int l_range(lua_State *L) {
  lt_scalar first = ltl_check_number(L, 1, "first"), last = ltl_check_number(L, 2, "last");
  bool has_step = !lua_istable(L, 3);
  lt_scalar step = has_step && !lua_isnoneornil(L, 3) ? ltl_check_number(L, 3, "the step")
                                                      : lt_scalar_integer(1);
  ltl_placement placement = ltl_check_placement(L, 3 + has_step, LT_FLOAT32, LT_CPU);
  lt_sequence sequence;
  ltl_check_status(
      L, lt_sequence_range(ltl_context(L), first, last, step, placement.dtype, &sequence));
  return push_sequence(L, &sequence, &placement);
}

static int l_linspace(lua_State *L) {
  lt_scalar first = ltl_check_number(L, 1, "first"), last = ltl_check_number(L, 2, "last");
  int64_t count = ltl_check_count(L, 3, "the number of values");
  ltl_placement placement = ltl_check_placement(L, 4, LT_FLOAT32, LT_CPU);
  lt_sequence sequence;
  ltl_check_status(
      L, lt_sequence_linspace(ltl_context(L), first, last, count, placement.dtype, &sequence));
  return push_sequence(L, &sequence, &placement);
}

static int l_eye(lua_State *L) {
  int64_t shape[2];
  shape[0] = ltl_check_count(L, 1, "the number of rows");
  bool has_columns = !lua_istable(L, 2);
  shape[1] = has_columns ? ltl_optional_integer(L, 2, "the number of columns", shape[0]) : shape[0];
  ltl_placement placement = ltl_check_placement(L, 2 + has_columns, LT_FLOAT32, LT_CPU);
  lt_tensor t;
  ltl_push_new_tensor(L, &placement, 2, shape, true, &t);
  lt_view_diagonal(&t, 0, 0, 1);
  LTL_WRITE_RESULT(L, lua_gettop(L), lt_fill(ltl_context(L), &t, lt_scalar_integer(1)));
  return 1;
}

static int l_from_bytes(lua_State *L) {
  if (lua_type(L, 1) != LUA_TSTRING) {
    ltl_raise(L, "expected a string, got %s", ltl_describe(L, 1).chars);
  }
  lt_dims shape;
  ltl_check_dims(L, 2, "the shape", &shape);
  ltl_placement placement = ltl_check_placement(L, 3, LT_FLOAT32, LT_CPU);
  lt_tensor t = {.dtype = placement.dtype};
  ltl_check_status(L, lt_tensor_set_shape(ltl_context(L), &t, shape.count, shape.at));
  size_t length;
  const char *bytes = lua_tolstring(L, 1, &length);
  if (lt_tensor_nbytes(&t) != (int64_t)length) {
    ltl_raise(L, "shape %s of %s takes %" PRId64 " bytes, but the string has %zu",
              lt_shape_text(&t).chars, lt_dtype_name(t.dtype), lt_tensor_nbytes(&t), length);
  }
  ltl_push_new_tensor(L, &placement, shape.count, shape.at, false, &t);
  LTL_WRITE_RESULT(L, lua_gettop(L), lt_write_packed(ltl_context(L), &t, bytes));
  return 1;
}

const luaL_Reg ltl_create_functions[] = {{"tensor", l_tensor},
                                         {"empty", l_empty},
                                         {"zeros", l_zeros},
                                         {"ones", l_ones},
                                         {"full", l_full},
                                         {"empty_like", l_empty_like},
                                         {"zeros_like", l_zeros_like},
                                         {"ones_like", l_ones_like},
                                         {"full_like", l_full_like},
                                         {"range", l_range},
                                         {"linspace", l_linspace},
                                         {"eye", l_eye},
                                         {"rand", l_rand},
                                         {"randn", l_randn},
                                         {"randint", l_randint},
                                         {"manual_seed", l_manual_seed},
                                         {"from_bytes", l_from_bytes},
                                         {NULL, NULL}};
