/* matmul, dot and cross. */
#include "core/algebra.h"
#include "bind/api.h"
#include "bind/call.h"

static int l_matmul(lua_State *L) {
  ltl_call call;
  ltl_call_begin(&call, L);
  const lt_tensor *a = ltl_call_tensor(&call, 1), *b = ltl_call_tensor(&call, 2);
  lt_form form;
  ltl_check_status(L, lt_matmul_form(call.ctx, a, b, &form));
  const lt_tensor *target =
      ltl_call_result(&call, &form, ltl_check_options(L, 3, LTL_ALLOW(out)).out);
  LTL_RUN(&call, lt_matmul(job, a, b, target));
  return 1;
}

static int l_dot(lua_State *L) {
  ltl_call call;
  ltl_call_begin(&call, L);
  ltl_check_no_more(L, 2);
  const lt_tensor *a = ltl_call_tensor(&call, 1), *b = ltl_call_tensor(&call, 2);
  lt_scalar value;
  LTL_RUN(&call, lt_dot(job, a, b, &value));
  ltl_push_scalar(L, value);
  return 1;
}

static int l_cross(lua_State *L) {
  ltl_call call;
  ltl_call_begin(&call, L);
  const lt_tensor *a = ltl_call_tensor(&call, 1), *b = ltl_call_tensor(&call, 2);
  int ndim = a->ndim > b->ndim ? a->ndim : b->ndim, dim;
  ltl_options options = ltl_check_dim_and_options(L, 3, ndim, LTL_ALLOW(out), &dim);
  lt_form form;
  ltl_call_check(&call);
  ltl_check_status(L, lt_cross_form(call.ctx, a, b, ndim - dim, &form));
  const lt_tensor *target = ltl_call_result(&call, &form, options.out);
  LTL_RUN(&call, lt_cross(job, a, b, ndim - dim, target));
  return 1;
}

const luaL_Reg ltl_algebra_methods[] = {
    {"matmul", l_matmul}, {"dot", l_dot}, {"cross", l_cross}, {NULL, NULL}};
