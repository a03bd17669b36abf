/* The rows of the op table as methods, operators, and one entry point for LuaJIT's FFI. */
#include "bind/api.h"
#include "bind/call.h"
#include "bind/fuse.h"
#include "bind/quick.h"

enum { NEW = 0, IN_PLACE = 1 }; /* as the stack index of the result */

/* The usual arguments, which can be read without running Lua. */
LT_INLINE bool to_plain_operands(lua_State *L, int arity, ltl_operands *out) {
  out->handles[1] = NULL;
  for (int i = 0; i < arity; i++) {
    out->handles[i] = ltl_to_live(L, i + 1, LTL_TENSOR);
    if (out->handles[i]) continue;
    if (lua_type(L, i + 1) != LUA_TNUMBER) return false;
    ltl_to_scalar(L, i + 1, &out->numbers[i]);
  }
  return true;
}

/* Recording needs the coroutine, and a capture must be shown the operands. */
LT_INLINE bool must_be_recorded(const ltl_handle *target) {
  ltl_state *state = target->state;
  if (!state->recordings) return false;
  lt_tensor t;
  ltl_unpack(target, &t);
  return !lt_fusion_lets_pass(&state->ctx, &t);
}

static bool run_in_core(lt_op op, const ltl_operands *operands, ltl_handle *target) {
  lt_context *ctx = &target->state->ctx;
  lt_tensor tensors[LT_MAX_INPUTS], out;
  lt_argument arguments[LT_MAX_INPUTS];
  for (int i = 0; i < lt_ops[op].arity; i++) {
    if (operands->handles[i]) ltl_unpack(operands->handles[i], &tensors[i]);
    arguments[i] = operands->handles[i] ? LT_TENSOR(&tensors[i])
                                        : (lt_argument){.number = operands->numbers[i]};
  }
  ltl_unpack(target, &out);
  lt_expression expression;
  if (lt_expression_plan(ctx, op, arguments, &expression) != LT_OK ||
      lt_check_target(ctx, &expression.form, &out) != LT_OK) {
    return false;
  }
  lt_job job;
  lt_job_begin(&job, ctx);
  bool is_done = lt_job_end(&job, lt_elementwise(&job, &expression, &out)) == LT_OK;
  target->is_writable |= is_done;
  return is_done;
}

LT_INLINE bool run_into(lt_op op, const ltl_operands *operands, ltl_handle *target) {
  return !must_be_recorded(target) &&
         (ltl_quick_map(op, operands, target) || run_in_core(op, operands, target));
}

LT_INLINE bool run_quickly(lua_State *L, lt_op op, const ltl_operands *operands, int out) {
  if (out == NEW) return ltl_push_quick_map(L, op, operands);
  ltl_handle *target = out == IN_PLACE ? operands->handles[0] : ltl_to_live(L, out, LTL_TENSOR);
  if (!target || (!operands->handles[0] && !operands->handles[1])) return false;
  ltl_select_streams(L, target->state);
  bool is_done = run_into(op, operands, target);
  if (is_done) lua_pushvalue(L, out);
  return is_done;
}

static int run(ltl_call *call, lt_op op, const lt_argument *arguments, int out) {
  lt_expression expression;
  ltl_call_check(call);
  ltl_call_check_status(call, lt_expression_plan(call->ctx, op, arguments, &expression));
  const lt_tensor *target = ltl_call_fusable_result(call, &expression.form, out);
  ltl_state *state = call->handles[0]->state;
  LTL_RUN(call, ltl_is_fusing(call->L, state) && lt_tensor_numel(target) > 0
                    ? lt_fusion_apply(call->ctx, &expression, target)
                    : lt_elementwise(job, &expression, target));
  if (out) ((ltl_handle *)lua_touserdata(call->L, out))->is_writable = true;
  return 1;
}

/* `plain` is NULL if the arguments are yet to be read. */
LT_NOINLINE static int run_slowly(lua_State *L, lt_op op, int arity, const ltl_operands *plain,
                                  int out) {
  ltl_call call;
  ltl_call_begin(&call, L);
  lt_argument arguments[LT_MAX_INPUTS];
  for (int i = 0; i < arity; i++) {
    arguments[i] = !plain              ? ltl_call_argument(&call, i + 1)
                   : plain->handles[i] ? LT_TENSOR(ltl_call_found(&call, i + 1, plain->handles[i]))
                                       : (lt_argument){.number = plain->numbers[i]};
  }
  if (call.count == 0) ltl_check(L, 1, LTL_TENSOR);
  return run(&call, op, arguments, out);
}

LT_NOINLINE static int run_op(lua_State *L, lt_op op, int out) {
  ltl_operands operands;
  int arity = lt_ops[op].arity;
  bool are_plain =
      arity == 2 ? to_plain_operands(L, 2, &operands) : to_plain_operands(L, arity, &operands);
  if (are_plain && run_quickly(L, op, &operands, out)) return 1;
  return run_slowly(L, op, arity, are_plain ? &operands : NULL, out);
}

/* clamp with a bound left out is another row, with the other bound second. */
static lt_op drop_missing_bound(lua_State *L) {
  if (lua_istable(L, 3)) {
    lua_pushnil(L);
    lua_insert(L, 3);
  }
  bool has_min = !lua_isnoneornil(L, 2), has_max = !lua_isnoneornil(L, 3);
  if (has_min && has_max) return LT_OP_clamp;
  if (!has_min && !has_max) {
    ltl_check(L, 1, LTL_TENSOR);
    ltl_raise(L, "needs a minimum, a maximum or both");
  }
  if (lua_gettop(L) >= 3) lua_remove(L, has_min ? 3 : 2);
  return has_min ? LT_OP_maximum : LT_OP_minimum;
}

static int call_op(lua_State *L, lt_op op, int out) {
  if (op == LT_OP_clamp) op = drop_missing_bound(L);
  int arity = lt_ops[op].arity;
  if (out == IN_PLACE) ltl_check_no_more(L, arity);
  else out = ltl_check_options(L, arity + 1, LTL_ALLOW(out)).out;
  return run_op(L, op, out);
}

/* The first operand of a selection is its mask, which is no place for the result. */
#define IN_PLACE_SELECT(...)
#define IN_PLACE_SAME(...) __VA_ARGS__
#define IN_PLACE_FLOAT IN_PLACE_SAME
#define IN_PLACE_COMPARE IN_PLACE_SAME
#define IN_PLACE_LOGIC IN_PLACE_SAME

#define LT_STEP(...)
#define LT_OP(name, arity, rule, ...)                                                              \
  static int new_##name(lua_State *L) { return call_op(L, LT_OP_##name, NEW); }                    \
  IN_PLACE_##rule(                                                                                 \
      static int in_place_##name(lua_State *L) { return call_op(L, LT_OP_##name, IN_PLACE); })
#include "core/ops.def"
#undef LT_OP

static int l_masked_fill(lua_State *L) {
  ltl_call call;
  ltl_call_begin(&call, L);
  ltl_check_no_more(L, 3);
  const lt_tensor *t = ltl_call_tensor(&call, 1), *mask = ltl_call_tensor(&call, 2);
  lt_argument arguments[] = {LT_TENSOR(mask), ltl_call_argument(&call, 3), LT_TENSOR(t)};
  return run(&call, LT_OP_where, arguments, IN_PLACE);
}

const luaL_Reg ltl_elementwise_methods[] = {
#define LT_OP(name, arity, rule, ...)                                                              \
  {#name, new_##name}, IN_PLACE_##rule({#name "_", in_place_##name}, )
#include "core/ops.def"
#undef LT_OP
    {"masked_fill_", l_masked_fill}, {NULL, NULL}};

/* Lua passes the operand of a unary operator twice. */
#define DEFINE_OPERATOR(event, name)                                                               \
  static int l_operator_##event(lua_State *L) { return run_op(L, LT_OP_##name, NEW); }
#define DESCRIBE_OPERATOR(event, name) {"__" #event, #name, l_operator_##event},
/* clang-format off */
#define OPERATORS(X)                                                                               \
  X(add, add) X(sub, sub) X(mul, mul) X(div, div) X(mod, mod) X(pow, pow) X(unm, neg)              \
  X(idiv, floor_div) X(band, bitwise_and) X(bor, bitwise_or) X(bxor, bitwise_xor)                  \
  X(bnot, bitwise_not) X(shl, bitwise_left_shift) X(shr, bitwise_right_shift)
/* clang-format on */
OPERATORS(DEFINE_OPERATOR)

static int refuse_order(lua_State *L) {
  ltl_raise(L, "tensors have no order; lt, le, gt and ge compare their elements");
}

const ltl_operator ltl_operators[] = {OPERATORS(DESCRIBE_OPERATOR){"__lt", "compare", refuse_order},
                                      {"__le", "compare", refuse_order},
                                      {NULL, NULL, NULL}};

/* Called from a trace, so it must not touch Lua. `b` and `c` are NULL where the number stands for
 * them. On failure nothing has changed, and the caller has the C function say why. */
static int run_for_ffi(int op, ltl_handle *target, ltl_handle *a, ltl_handle *b, double b_number,
                       ltl_handle *c, double c_number) {
  if (!ltl_is_live(target) || !ltl_is_live(a) || (b && !ltl_is_live(b)) || (c && !ltl_is_live(c))) {
    return false;
  }
  /* The current stream belongs to a coroutine, which is not known here. */
  if (target->state->stream_choices && lt_storage_device(target->link->storage) != LT_CPU)
    return false;
  ltl_operands operands;
  operands.handles[0] = a;
  operands.handles[1] = b;
  operands.handles[2] = c;
  operands.handles[3] = NULL;
  operands.numbers[0] = operands.numbers[1] = lt_scalar_real(b_number);
  operands.numbers[2] = lt_scalar_real(c_number);
  return run_into(op, &operands, target);
}

void ltl_push_ffi_ops(lua_State *L) {
  static int (*const entry)(int, ltl_handle *, ltl_handle *, ltl_handle *, double, ltl_handle *,
                            double) = run_for_ffi;
  lua_newtable(L);
  lua_pushlstring(L, (const char *)&entry, sizeof entry);
  lua_setfield(L, -2, "entry");
  for (int op = 0; op < LT_OP_identity; op++) {
    lua_createtable(L, 0, 2);
    lua_pushstring(L, lt_ops[op].name);
    lua_setfield(L, -2, "name");
    lua_pushinteger(L, lt_ops[op].arity);
    lua_setfield(L, -2, "arity");
    lua_rawseti(L, -2, op + 1);
  }
}
