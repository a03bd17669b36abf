/* Copies, elementwise operations, reductions and products for C callers. */
#include "api/api.h"

#include "core/algebra.h"
#include "core/copy.h"
#include "core/reduce.h"

#define REDUCER_NAME(name) #name,
static const char *const reducer_names[] = {LT_REDUCTIONS(REDUCER_NAME)};

/* The rows of the op table that have a Lua method come first, then the reductions. */
enum {
  FIRST_MAP = 1,
  FIRST_REDUCTION = FIRST_MAP + LT_OP_identity,
  END_OF_OPS = FIRST_REDUCTION + LT_COUNT(reducer_names)
};

static const char *name_of(luatensor_op op) {
  if (op < FIRST_MAP || op >= END_OF_OPS) return "not from luatensor_find_op";
  return op < FIRST_REDUCTION ? lt_ops[op - FIRST_MAP].name : reducer_names[op - FIRST_REDUCTION];
}

lt_status luatensor_find_op(const char *name, luatensor_op *out) {
  LTA_NEED_RESULT(out);
  LTA_NEED(name);
  for (luatensor_op op = FIRST_MAP; op < END_OF_OPS; op++) {
    if (strcmp(name, name_of(op)) != 0) continue;
    *out = op;
    return LT_OK;
  }
  return lta_fail(LT_ERROR_ARGUMENT, "\"%.40s\" is not an elementwise operation or a reduction",
                  name);
}

lt_status luatensor_copy(luatensor_context *ctx, const luatensor_tensor *target,
                         const luatensor_tensor *source) {
  LTA_NEED(ctx);
  LTA_NEED(target);
  LTA_NEED(source);
  LTA_TRY(ctx, lt_copy(ctx, &target->tensor, &source->tensor, false));
  return LT_OK;
}

lt_status luatensor_fill(luatensor_context *ctx, const luatensor_tensor *target, double value) {
  LTA_NEED(ctx);
  LTA_NEED(target);
  LTA_TRY(ctx, lt_fill(ctx, &target->tensor, lt_scalar_real(value)));
  return LT_OK;
}

/* One operation and where its result goes. */
typedef struct call {
  lt_job job;
  const lt_tensor *result;
  luatensor_tensor *made, **out;
} call;

static lt_status begin(call *c, lt_context *ctx, const lt_form *form,
                       const luatensor_tensor *target, luatensor_tensor **out) {
  if (!target == !out) {
    return lt_refuse(ctx, "give a target or out, got %s", target ? "both" : "neither");
  }
  lt_job_begin(&c->job, ctx);
  c->out = out;
  if (target) {
    c->result = &target->tensor;
    return lt_check_target(ctx, form, c->result);
  }
  LT_TRY(lta_new_handle(ctx, &c->made));
  c->result = &c->made->tensor;
  lt_status status = lt_tensor_new(ctx, form->device, form->dtype, form->shape.count,
                                   form->shape.at, &c->made->tensor);
  if (status != LT_OK) luatensor_release(ctx, c->made);
  return status;
}

static lt_status end(call *c, lt_status status) {
  status = lt_job_end(&c->job, status);
  return c->out ? lta_deliver(c->job.ctx, status, c->made, c->out) : status;
}

static lt_status read_operands(lt_context *ctx, lt_op op, const luatensor_operand *operands,
                               int count, lt_argument *arguments) {
  const lt_op_row *row = &lt_ops[op];
  if (count != row->arity) {
    return lt_refuse(ctx, "%s takes %d operands, got %d", row->name, row->arity, count);
  }
  bool has_tensor = false;
  for (int i = 0; i < count; i++) {
    const luatensor_tensor *t = operands[i].tensor;
    arguments[i] = t ? LT_TENSOR(&t->tensor) : LT_NUMBER(operands[i].number);
    has_tensor |= t != NULL;
  }
  return has_tensor ? LT_OK : lt_refuse(ctx, "%s needs a tensor among its operands", row->name);
}

lt_status luatensor_map(luatensor_context *ctx, luatensor_op op, const luatensor_operand *operands,
                        int count, const luatensor_tensor *target, luatensor_tensor **out) {
  if (out) *out = NULL;
  LTA_NEED(ctx);
  LTA_NEED(operands);
  if (op < FIRST_MAP || op >= FIRST_REDUCTION) {
    return lta_fail(LT_ERROR_ARGUMENT, "op %d (%s) is not elementwise", op, name_of(op));
  }
  lt_argument arguments[LT_MAX_INPUTS];
  lt_expression expression;
  call c;
  LTA_TRY(ctx, read_operands(ctx, (lt_op)(op - FIRST_MAP), operands, count, arguments));
  LTA_TRY(ctx, lt_expression_plan(ctx, (lt_op)(op - FIRST_MAP), arguments, &expression));
  LTA_TRY(ctx, begin(&c, ctx, &expression.form, target, out));
  LTA_TRY(ctx, end(&c, lt_elementwise(&c.job, &expression, c.result)));
  return LT_OK;
}

lt_status luatensor_reduce(luatensor_context *ctx, luatensor_op op, const luatensor_tensor *t,
                           uint32_t dims, const luatensor_tensor *target, luatensor_tensor **out) {
  if (out) *out = NULL;
  LTA_NEED(ctx);
  LTA_NEED(t);
  if (op < FIRST_REDUCTION || op >= END_OF_OPS) {
    return lta_fail(LT_ERROR_ARGUMENT, "op %d (%s) is not a reduction", op, name_of(op));
  }
  lt_reducer reducer = (lt_reducer)(op - FIRST_REDUCTION);
  unsigned all = lt_all_dims(t->tensor.ndim);
  if (dims & ~all) {
    return lta_fail(LT_ERROR_ARGUMENT, "dims 0x%x names a dimension that shape %s lacks", dims,
                    lt_shape_text(&t->tensor).chars);
  }
  if ((reducer == LT_REDUCE_argmin || reducer == LT_REDUCE_argmax) && (dims & (dims - 1))) {
    return lta_fail(LT_ERROR_ARGUMENT, "%s takes one dimension or none, got dims 0x%x", name_of(op),
                    dims);
  }
  lt_reduction reduction = {.reducer = reducer,
                            .dims = dims ? dims : all,
                            .dtype = lt_reduced_dtype(reducer, t->tensor.dtype),
                            .parameter = reducer == LT_REDUCE_norm ? 2 : 1};
  lt_form form;
  call c;
  LTA_TRY(ctx, lt_reduction_form(ctx, &reduction, &t->tensor, &form));
  LTA_TRY(ctx, begin(&c, ctx, &form, target, out));
  LTA_TRY(ctx, end(&c, lt_reduce(&c.job, &reduction, &t->tensor, c.result)));
  return LT_OK;
}

lt_status luatensor_matmul(luatensor_context *ctx, const luatensor_tensor *a,
                           const luatensor_tensor *b, const luatensor_tensor *target,
                           luatensor_tensor **out) {
  if (out) *out = NULL;
  LTA_NEED(ctx);
  LTA_NEED(a);
  LTA_NEED(b);
  lt_form form;
  call c;
  LTA_TRY(ctx, lt_matmul_form(ctx, &a->tensor, &b->tensor, &form));
  LTA_TRY(ctx, begin(&c, ctx, &form, target, out));
  LTA_TRY(ctx, end(&c, lt_matmul(&c.job, &a->tensor, &b->tensor, c.result)));
  return LT_OK;
}
