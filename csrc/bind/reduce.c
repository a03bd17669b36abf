/* Reductions, and the operations along one dimension. */
#include "core/reduce.h"
#include "bind/api.h"
#include "bind/call.h"
#include "bind/quick.h"
#include "core/lines.h"
#include "cpu/cpu.h"

#include <inttypes.h>

static double optional_number(lua_State *L, int index, const char *what, double otherwise) {
  double value = index ? lt_scalar_to_double(ltl_check_number(L, index, what)) : otherwise;
  if (isnan(value)) ltl_raise(L, "%s must be a number, got nan", what);
  return value;
}

static uint64_t options_of(lt_reducer reducer) {
  uint64_t always = LTL_ALLOW(keepdim) | LTL_ALLOW(out);
  switch (reducer) {
  case LT_REDUCE_sum:
  case LT_REDUCE_mean:
  case LT_REDUCE_prod: return always | LTL_ALLOW(dtype);
  case LT_REDUCE_var:
  case LT_REDUCE_std: return always | LTL_ALLOW(correction);
  case LT_REDUCE_norm: return always | LTL_ALLOW(p);
  default: return always;
  }
}

/* Gives no dimensions where the argument is missing, or is the options. */
static int read_dims(lua_State *L, lt_dims *dims) {
  dims->count = 0;
  if (ltl_is_options(L, 2)) return 2;
  if (lua_istable(L, 2)) ltl_check_dims(L, 2, "the list of dimensions", dims);
  else if (!lua_isnoneornil(L, 2))
    dims->at[dims->count++] = ltl_check_integer(L, 2, "the dimension");
  return 3;
}

LT_NOINLINE static int reduce(lua_State *L, lt_reducer reducer) {
  ltl_call call;
  ltl_call_begin(&call, L);
  const lt_tensor *t = ltl_call_tensor(&call, 1);
  lt_dims dims;
  int order[LT_MAX_DIMS];
  ltl_options options = ltl_check_options(L, read_dims(L, &dims), options_of(reducer));
  if (dims.count > 1 && (reducer == LT_REDUCE_argmin || reducer == LT_REDUCE_argmax)) {
    ltl_raise(L, "takes one dimension or none, got %s", lt_dims_text(dims.count, dims.at).chars);
  }
  lt_reduction reduction = {
      .reducer = reducer,
      .dims = dims.count ? ltl_resolve_dims(L, &dims, t->ndim, order) : lt_all_dims(t->ndim),
      .keeps_dims = ltl_check_flag(L, options.keepdim, "keepdim"),
      .dtype =
          options.dtype ? ltl_check_dtype(L, options.dtype) : lt_reduced_dtype(reducer, t->dtype),
      .parameter = reducer == LT_REDUCE_norm
                       ? optional_number(L, options.p, "p", 2)
                       : optional_number(L, options.correction, "correction", 1)};
  lt_form form;
  ltl_call_check(&call);
  ltl_check_status(L, lt_reduction_form(call.ctx, &reduction, t, &form));
  if (dims.count == 0 && !reduction.keeps_dims && !options.out) {
    lt_scalar value;
    LTL_RUN(&call, lt_reduce_to_scalar(job, &reduction, t, &value));
    ltl_push_scalar(L, value);
  } else {
    const lt_tensor *target = ltl_call_result(&call, &form, options.out);
    LTL_RUN(&call, lt_reduce(job, &reduction, t, target));
  }
  return 1;
}

/* argmin and argmax of a small tensor, as in quick.h, over everything or along the last dimension.
 */
static bool find_quickly(lua_State *L, lt_op extreme) {
  const ltl_handle *h = ltl_to_live(L, 1, LTL_TENSOR);
  int64_t count = h ? ltl_quick_numel(h) : 0, dim, place;
  if (!count) return false;
  lt_lines lines = {NULL, ltl_quick_data(h), (lt_dtype)h->dtype, 1, count};
  if (lua_gettop(L) == 1) {
    lt_cpu_search(&lines, extreme, &place);
    ltl_push_integer(L, place);
    return true;
  }
  if (lua_gettop(L) > 2 || h->ndim == 0 || !ltl_to_plain_integer(L, 2, &dim) ||
      (dim != -1 && dim != h->ndim))
    return false;
  lines.length = ltl_dims(h)[h->ndim - 1];
  lt_tensor t;
  ltl_push_new_tensor(L, &(ltl_placement){.dtype = LT_INT64, .device = LT_CPU}, h->ndim - 1,
                      ltl_dims(h), false, &t);
  if (!ltl_is_live(h) || ltl_quick_numel(h) != count) return ltl_drop_result(L);
  lines.data = ltl_quick_data(h);
  lines.count = lt_tensor_numel(&t);
  lt_cpu_search(&lines, extreme, (int64_t *)t.storage->data);
  return true;
}

/* Those, and the plain folds. */
LT_INLINE bool reduce_quickly(lua_State *L, lt_reducer reducer) {
  if (reducer == LT_REDUCE_argmin) return find_quickly(L, LT_OP_minimum);
  if (reducer == LT_REDUCE_argmax) return find_quickly(L, LT_OP_maximum);
  lt_op fold = lt_plain_fold(reducer);
  const ltl_handle *h =
      fold != LT_OP_COUNT && lua_gettop(L) == 1 ? ltl_to_live(L, 1, LTL_TENSOR) : NULL;
  int64_t count = h ? ltl_quick_numel(h) : 0;
  if (!count || lt_reduced_dtype(reducer, (lt_dtype)h->dtype) != h->dtype) return false;
  lt_element value;
  lt_cpu_fold(fold, (lt_dtype)h->dtype, &value, ltl_quick_data(h), count);
  ltl_push_scalar(L, lt_scalar_load((lt_dtype)h->dtype, &value));
  return true;
}

#define DEFINE_REDUCTION(name)                                                                     \
  static int l_##name(lua_State *L) {                                                              \
    return reduce_quickly(L, LT_REDUCE_##name) ? 1 : reduce(L, LT_REDUCE_##name);                  \
  }
LT_REDUCTIONS(DEFINE_REDUCTION)

typedef lt_status along_lines(lt_job *, const lt_tensor *, int, lt_dtype, const lt_tensor *);

/* The result has the dtype that `like` would give. */
static int map_lines(lua_State *L, along_lines *compute, lt_reducer like, bool is_in_place) {
  ltl_call call;
  ltl_call_begin(&call, L);
  const lt_tensor *t = ltl_call_tensor(&call, 1);
  lt_form form = lt_form_of(t);
  uint64_t allowed =
      (like == LT_REDUCE_sum ? LTL_ALLOW(dtype) : 0) | (is_in_place ? 0 : LTL_ALLOW(out));
  int dim;
  ltl_options options = ltl_check_dim_and_options(L, 2, t->ndim, allowed, &dim);
  form.dtype = options.dtype ? ltl_check_dtype(L, options.dtype) : lt_reduced_dtype(like, t->dtype);
  const lt_tensor *target = ltl_call_result(&call, &form, is_in_place ? 1 : options.out);
  LTL_RUN(&call, compute(job, t, dim, form.dtype, target));
  return 1;
}

static int l_cumsum(lua_State *L) { return map_lines(L, lt_cumsum, LT_REDUCE_sum, false); }
static int l_cumsum_(lua_State *L) { return map_lines(L, lt_cumsum, LT_REDUCE_sum, true); }
static int l_softmax(lua_State *L) { return map_lines(L, lt_softmax, LT_REDUCE_mean, false); }
static int l_softmax_(lua_State *L) { return map_lines(L, lt_softmax, LT_REDUCE_mean, true); }

typedef enum sorting { SORT, ARGSORT, TOPK } sorting;

static int sort(lua_State *L, sorting kind) {
  ltl_call call;
  ltl_call_begin(&call, L);
  const lt_tensor *t = ltl_call_tensor(&call, 1);
  lt_form form = lt_form_of(t);
  int64_t kept = kind == TOPK ? ltl_check_count(L, 2, "k") : 0;
  uint64_t allowed = kind == TOPK ? LTL_ALLOW(largest) : LTL_ALLOW(descending);
  int dim;
  ltl_options options = ltl_check_dim_and_options(
      L, 2 + (kind == TOPK), t->ndim, allowed | (kind == ARGSORT ? LTL_ALLOW(out) : 0), &dim);
  bool descending = ltl_check_flag(L, options.descending, "descending");
  if (kind == TOPK) {
    descending = !options.largest || ltl_check_flag(L, options.largest, "largest");
    if (kept > t->shape[dim]) {
      ltl_raise(L, "k is %" PRId64 ", which is out of range for dimension %d of size %" PRId64,
                kept, dim + 1, t->shape[dim]);
    }
    form.shape.at[dim] = kept;
  }
  const lt_tensor *values = kind == ARGSORT ? NULL : ltl_call_result(&call, &form, 0);
  form.dtype = LT_INT64;
  const lt_tensor *positions = ltl_call_result(&call, &form, options.out);
  LTL_RUN(&call, lt_sort(job, t, dim, descending, values, positions));
  return values ? 2 : 1;
}

static int l_sort(lua_State *L) { return sort(L, SORT); }
static int l_argsort(lua_State *L) { return sort(L, ARGSORT); }
static int l_topk(lua_State *L) { return sort(L, TOPK); }

static int l_equal(lua_State *L) {
  ltl_call call;
  ltl_call_begin(&call, L);
  ltl_check_no_more(L, 2);
  const lt_tensor *a = ltl_call_tensor(&call, 1), *b = ltl_call_tensor(&call, 2);
  bool are_equal;
  LTL_RUN(&call, lt_equal(job, a, b, &are_equal));
  lua_pushboolean(L, are_equal);
  return 1;
}

static int l_allclose(lua_State *L) {
  ltl_call call;
  ltl_call_begin(&call, L);
  const lt_tensor *a = ltl_call_tensor(&call, 1), *b = ltl_call_tensor(&call, 2);
  ltl_options options =
      ltl_check_options(L, 3, LTL_ALLOW(rtol) | LTL_ALLOW(atol) | LTL_ALLOW(equal_nan));
  lt_tolerance tolerance = {optional_number(L, options.rtol, "rtol", 1e-5),
                            optional_number(L, options.atol, "atol", 1e-8),
                            ltl_check_flag(L, options.equal_nan, "equal_nan")};
  if (tolerance.relative < 0 || tolerance.absolute < 0) {
    ltl_raise(L, "rtol and atol must not be negative, got %g and %g", tolerance.relative,
              tolerance.absolute);
  }
  bool are_close;
  LTL_RUN(&call, lt_allclose(job, a, b, &tolerance, &are_close));
  lua_pushboolean(L, are_close);
  return 1;
}

#define DESCRIBE_REDUCTION(name) {#name, l_##name},
const luaL_Reg ltl_reduce_methods[] = {
    {"cumsum", l_cumsum},     {"cumsum_", l_cumsum_},
    {"softmax", l_softmax},   {"softmax_", l_softmax_},
    {"sort", l_sort},         {"argsort", l_argsort},
    {"topk", l_topk},         {"equal", l_equal},
    {"allclose", l_allclose}, LT_REDUCTIONS(DESCRIBE_REDUCTION){NULL, NULL}};
