#include "bind/call.h"

#include "bind/tables.h"

lt_tensor *ltl_call_found(ltl_call *call, int index, ltl_handle *found) {
  const ltl_handle *h =
      ltl_check_found(call->L, index, LTL_TENSOR, found && ltl_is_live(found) ? found : NULL);
  lt_tensor *t = &call->tensors[call->count];
  call->handles[call->count++] = h;
  ltl_unpack(h, t);
  return t;
}

lt_argument ltl_call_argument(ltl_call *call, int index) {
  lt_argument argument = {NULL, {0}};
  ltl_handle *h = ltl_to_handle(call->L, index, LTL_TENSOR);
  if (h) {
    argument.tensor = ltl_call_found(call, index, h);
  } else if (!ltl_to_scalar(call->L, index, &argument.number)) {
    ltl_raise(call->L, "expected a tensor or a number, got %s", ltl_describe(call->L, index).chars);
  }
  return argument;
}

static const lt_tensor *add_made(ltl_call *call, const ltl_handle *h) {
  call->made[call->made_count++] = lua_gettop(call->L);
  call->handles[call->count] = h;
  return &call->tensors[call->count++];
}

const lt_tensor *ltl_call_tensor_or_list(ltl_call *call, int index, lt_dtype dtype) {
  if (!lua_istable(call->L, index)) return ltl_call_tensor(call, index);
  ltl_call_check(call);
  lt_device device = lt_tensor_device(&call->tensors[0]);
  /* Booleans stay what they are, so that they are refused as a bool tensor would be. */
  ltl_placement placement = {
      .dtype = ltl_default_dtype(call->L, index) == LT_BOOL ? LT_BOOL : dtype, .device = device};
  return add_made(call,
                  ltl_push_from_nested(call->L, index, &placement, &call->tensors[call->count]));
}

void ltl_call_check_status(const ltl_call *call, lt_status status) {
  if (status == LT_OK) return;
  ltl_push_error(call->L, "%s", call->ctx->message);
  for (int i = 0; i < call->made_count; i++) {
    ltl_release(call->L, call->made[i], lua_touserdata(call->L, call->made[i]));
  }
  ltl_throw(call->L);
}

void ltl_call_check(const ltl_call *call) {
  for (int i = 0; i < call->count; i++) {
    if (ltl_is_live(call->handles[i])) continue;
    ltl_call_check_status(call, lt_fail(call->ctx, LT_ERROR_STATE, "the tensor was freed"));
  }
}

static const lt_tensor *push_result(ltl_call *call, const lt_form *form, int out, bool is_fusable) {
  if (out) {
    const lt_tensor *target = ltl_call_tensor(call, out);
    ltl_call_check_status(call, lt_check_target(call->ctx, form, target));
    lua_pushvalue(call->L, out);
    return target;
  }
  ltl_placement placement = {
      .dtype = form->dtype, .device = form->device, .may_be_deferred = is_fusable};
  return add_made(call, ltl_push_new_tensor(call->L, &placement, form->shape.count, form->shape.at,
                                            false, &call->tensors[call->count]));
}

const lt_tensor *ltl_call_result(ltl_call *call, const lt_form *form, int out) {
  return push_result(call, form, out, false);
}

const lt_tensor *ltl_call_fusable_result(ltl_call *call, const lt_form *form, int out) {
  return push_result(call, form, out, true);
}
