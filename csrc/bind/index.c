/* Gathering, scattering and masking. */
#include "bind/api.h"
#include "bind/call.h"
#include "core/indexing.h"

/* Reads (t, dim, indices). A list of indices is pushed, so the options must have been read. */
static lt_selection read_selection(ltl_call *call, bool picks_slices) {
  lt_selection selection = {.table = ltl_call_tensor(call, 1), .picks_slices = picks_slices};
  selection.dim = ltl_check_dim(call->L, 2, selection.table->ndim);
  selection.indices = ltl_call_tensor_or_list(call, 3, LT_INT64);
  return selection;
}

static int gather(lua_State *L, bool picks_slices) {
  ltl_call call;
  ltl_call_begin(&call, L);
  ltl_options options = ltl_check_options(L, 4, LTL_ALLOW(out));
  lt_selection selection = read_selection(&call, picks_slices);
  lt_form form;
  ltl_call_check(&call);
  ltl_call_check_status(&call, lt_selection_form(call.ctx, &selection, &form));
  const lt_tensor *target = ltl_call_result(&call, &form, options.out);
  LTL_RUN(&call, lt_gather(job, &selection, target));
  return 1;
}

static int l_gather(lua_State *L) { return gather(L, false); }
static int l_index_select(lua_State *L) { return gather(L, true); }

static int scatter(lua_State *L, bool picks_slices, const lt_scalar *scale) {
  ltl_call call;
  ltl_call_begin(&call, L);
  ltl_check(L, 1, LTL_TENSOR);
  lt_argument source = ltl_call_argument(&call, 4);
  lt_selection selection = read_selection(&call, picks_slices);
  LTL_RUN(&call, lt_scatter(job, &selection, &source, scale));
  lua_settop(L, 1);
  return 1;
}

static int l_scatter(lua_State *L) {
  ltl_check_no_more(L, 4);
  return scatter(L, false, NULL);
}

static int l_index_add(lua_State *L) {
  ltl_options options = ltl_check_options(L, 5, LTL_ALLOW(alpha));
  lt_scalar scale =
      options.alpha ? ltl_check_number(L, options.alpha, "alpha") : lt_scalar_integer(1);
  return scatter(L, true, &scale);
}

static int l_masked_select(lua_State *L) {
  ltl_call call;
  ltl_call_begin(&call, L);
  ltl_check_no_more(L, 2);
  const lt_tensor *t = ltl_call_tensor(&call, 1), *mask = ltl_call_tensor(&call, 2);
  lt_form form = {t->dtype, lt_tensor_device(t), {1, {0}}};
  LTL_RUN(&call, lt_count_selected(job, t, mask, &form.shape.at[0]));
  const lt_tensor *target = ltl_call_result(&call, &form, 0);
  LTL_RUN(&call, lt_masked_select(job, t, mask, target));
  return 1;
}

static int l_nonzero(lua_State *L) {
  ltl_call call;
  ltl_call_begin(&call, L);
  ltl_check_no_more(L, 1);
  const lt_tensor *t = ltl_call_tensor(&call, 1);
  lt_form form = {LT_INT64, lt_tensor_device(t), {2, {0, t->ndim}}};
  LTL_RUN(&call, lt_count_selected(job, t, NULL, &form.shape.at[0]));
  const lt_tensor *target = ltl_call_result(&call, &form, 0);
  LTL_RUN(&call, lt_nonzero(job, t, target));
  return 1;
}

const luaL_Reg ltl_index_methods[] = {{"gather", l_gather},
                                      {"index_select", l_index_select},
                                      {"scatter_", l_scatter},
                                      {"index_add_", l_index_add},
                                      {"masked_select", l_masked_select},
                                      {"nonzero", l_nonzero},
                                      {NULL, NULL}};
