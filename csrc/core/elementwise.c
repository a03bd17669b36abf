#include "core/elementwise.h"

/* A tensor with no dimensions counts only if it is of a higher category than the others. */
static lt_dtype promote_tensors(const lt_argument *arguments, int first, int arity) {
  lt_dtype dimensioned = LT_BOOL, alone = LT_BOOL; /* which promotes to anything */
  bool has_tensor = false, has_number = false;
  for (int i = first; i < arity; i++) {
    const lt_tensor *t = arguments[i].tensor;
    has_tensor |= t != NULL;
    has_number |= !t && arguments[i].number.kind != LT_KIND_BOOL;
    if (t && t->ndim > 0) dimensioned = lt_promote(dimensioned, t->dtype);
    else if (t) alone = lt_promote(alone, t->dtype);
  }
  if (!has_tensor && has_number) return LT_FLOAT32;
  return lt_dtype_category(alone) > lt_dtype_category(dimensioned) ? alone : dimensioned;
}

static lt_op mirrored(lt_op op) {
  switch (op) {
  case LT_OP_lt: return LT_OP_gt;
  case LT_OP_le: return LT_OP_ge;
  case LT_OP_gt: return LT_OP_lt;
  case LT_OP_ge: return LT_OP_le;
  default: return op;
  }
}

/* Restates a comparison with a number that the integer dtype cannot hold as one with a number that
 * it can, and the same answers. */
static lt_op compare_exactly(lt_op op, lt_argument *arguments, lt_dtype dtype) {
  if (!arguments[0].tensor) {
    lt_argument number = arguments[0];
    arguments[0] = arguments[1];
    arguments[1] = number;
    op = mirrored(op);
  }
  lt_scalar *number = &arguments[1].number;
  if (lt_scalar_fits(*number, dtype)) return op;
  double value = lt_scalar_to_double(*number);
  bool asks_less = op == LT_OP_lt || op == LT_OP_le, asks_more = op == LT_OP_gt || op == LT_OP_ge;
  if ((asks_less || asks_more) && number->kind == LT_KIND_FLOAT &&
      lt_scalar_fits(lt_scalar_real(floor(value)), dtype)) {
    number->real = floor(value);
    return asks_less ? LT_OP_le : LT_OP_gt;
  }
  bool always_holds = op == LT_OP_ne || (asks_less && value > 0) || (asks_more && value < 0);
  *number = lt_scalar_integer(lt_dtype_lowest(dtype));
  return always_holds ? LT_OP_ge : LT_OP_lt;
}

static lt_status inspect_second_number(lt_context *ctx, lt_op *op, double value, lt_dtype dtype) {
  bool is_float = lt_dtype_is_float(dtype);
  if (*op != LT_OP_pow) {
    if (is_float || value != 0) return LT_OK;
    return lt_refuse(ctx, "division of %s by zero", lt_dtype_name(dtype));
  }
  if (!is_float && value < 0) {
    return lt_refuse(ctx, "%s has no negative powers, got %s; convert with to(\"float32\")",
                     lt_dtype_name(dtype), lt_scalar_text(lt_scalar_real(value)).chars);
  }
  if (value == 2) *op = LT_OP_square;
  else if (value == 3) *op = LT_OP_cube;
  else if (is_float && value == 0.5) *op = LT_OP_sqrt;
  else if (is_float && value == -0.5) *op = LT_OP_rsqrt;
  else if (is_float && value == -1) *op = LT_OP_reciprocal;
  return LT_OK;
}

static lt_status plan_constant(lt_context *ctx, lt_scalar number, bool is_truth, lt_input *input) {
  if (is_truth) number = lt_scalar_integer(lt_scalar_to_double(number) != 0);
  input->origin = LT_FROM_NUMBER;
  LT_TRY(lt_scalar_store(ctx, number, input->rounded, &input->number));
  if (input->rounded == input->dtype) return LT_OK;
  lt_scalar_cast(lt_scalar_load(input->rounded, &input->number), input->dtype, &input->number);
  return LT_OK;
}

static lt_status plan_operand(lt_context *ctx, const lt_tensor *t, lt_input *input,
                              lt_expression *out) {
  if (out->operand_count == 1) out->form.device = lt_tensor_device(t);
  LT_TRY(lt_check_same_device(ctx, out->form.device, lt_tensor_device(t)));
  input->origin = LT_FROM_OPERAND;
  input->index = out->operand_count++;
  out->operands[input->index] = t;
  return lt_broadcast_shapes(ctx, &out->form.shape, t->ndim, t->shape);
}

lt_status lt_expression_plan_as(lt_context *ctx, lt_op op, const lt_argument *arguments,
                                lt_dtype dtype, lt_expression *out) {
  const lt_op_row *row = &lt_ops[op];
  lt_step *step = &out->step;
  step->op = op;
  step->target = 0;
  step->dtype = lt_working_dtype(dtype);
  step->produced = row->rule == LT_RULE_COMPARE ? LT_BOOL : step->dtype;
  step->rounded = out->form.dtype = row->rule == LT_RULE_COMPARE ? LT_BOOL : dtype;
  out->form.shape.count = 0;
  out->operand_count = 1;
  for (int i = 0; i < row->arity; i++) {
    lt_input *input = &step->inputs[i];
    bool is_truth = row->rule == LT_RULE_LOGIC || (row->rule == LT_RULE_SELECT && i == 0);
    input->rounded = is_truth ? LT_BOOL : dtype;
    input->dtype = is_truth ? LT_BOOL : step->dtype;
    LT_TRY(arguments[i].tensor ? plan_operand(ctx, arguments[i].tensor, input, out)
                               : plan_constant(ctx, arguments[i].number, is_truth, input));
  }
  return LT_OK;
}

static lt_status divide_by_constant(lt_context *ctx, lt_op op, const lt_argument *given,
                                    lt_dtype dtype, lt_expression *out) {
  uint64_t divisor;
  lt_scalar_cast(given[1].number, LT_UINT64, &divisor);
  int log = 64 - __builtin_clzll(divisor - 1);
  unsigned __int128 excess = ((unsigned __int128)1 << log) - divisor;
  uint64_t multiplier = (uint64_t)((excess << 8 * lt_dtype_size(dtype)) / divisor) + 1;
  lt_argument arguments[] = {
      given[0], {.number = lt_scalar_load(dtype, &multiplier)}, LT_NUMBER(log - 1), given[1]};
  op = op == LT_OP_mod ? LT_OP_mod_by_constant : LT_OP_floor_div_by_constant;
  return lt_expression_plan_as(ctx, op, arguments, dtype, out);
}

/* No integer dtype holds both uint64 and a signed one, and float64 would round them. */
static lt_status compare_across_signs(lt_context *ctx, lt_op op, const lt_argument *given,
                                      lt_expression *out) {
  int is_swapped = given[0].tensor->dtype == LT_UINT64;
  if (is_swapped) op = mirrored(op);
  int answers = (op == LT_OP_lt || op == LT_OP_le || op == LT_OP_ne) |
                (op == LT_OP_le || op == LT_OP_eq || op == LT_OP_ge) << 1 |
                (op == LT_OP_gt || op == LT_OP_ge || op == LT_OP_ne) << 2;
  lt_argument arguments[] = {given[is_swapped], given[!is_swapped], LT_NUMBER(answers)};
  return lt_expression_plan_as(ctx, LT_OP_compare_across_signs, arguments, LT_UINT64, out);
}

lt_status lt_expression_plan(lt_context *ctx, lt_op op, const lt_argument *given,
                             lt_expression *out) {
  const lt_op_row *row = &lt_ops[op];
  bool selects = row->rule == LT_RULE_SELECT;
  if (selects && (given[0].tensor ? given[0].tensor->dtype != LT_BOOL
                                  : given[0].number.kind != LT_KIND_BOOL)) {
    return lt_refuse(ctx, "the mask must be bool, got %s",
                     given[0].tensor ? lt_dtype_name(given[0].tensor->dtype) : "a number");
  }
  lt_dtype dtype =
      row->rule == LT_RULE_LOGIC ? LT_BOOL : promote_tensors(given, selects, row->arity);
  if (row->rule == LT_RULE_FLOAT && !lt_dtype_is_float(dtype)) dtype = LT_FLOAT32;
  if (!lt_op_takes(op, dtype)) return lt_refuse(ctx, "not defined for %s", lt_dtype_name(dtype));
  if (row->arity != 2) return lt_expression_plan_as(ctx, op, given, dtype, out);
  if (given[0].tensor && given[1].tensor) {
    bool would_round = row->rule == LT_RULE_COMPARE && dtype == LT_FLOAT64 &&
                       !lt_dtype_is_float(given[0].tensor->dtype) &&
                       !lt_dtype_is_float(given[1].tensor->dtype);
    return would_round ? compare_across_signs(ctx, op, given, out)
                       : lt_expression_plan_as(ctx, op, given, dtype, out);
  }
  lt_argument arguments[LT_MAX_INPUTS] = {given[0], given[1]};
  if (row->rule == LT_RULE_COMPARE && !lt_dtype_is_float(dtype)) {
    op = compare_exactly(op, arguments, dtype);
  } else if (lt_op_inspects_numbers(op) && !given[1].tensor) {
    double value = lt_scalar_to_double(given[1].number);
    if (op != LT_OP_pow && !lt_dtype_is_float(dtype) && value > 1 &&
        lt_scalar_fits(given[1].number, dtype)) {
      return divide_by_constant(ctx, op, given, dtype, out);
    }
    LT_TRY(inspect_second_number(ctx, &op, value, dtype));
  }
  return lt_expression_plan_as(ctx, op, arguments, dtype, out);
}

static lt_status run(const lt_job *job, const lt_step *step, int count,
                     const lt_tensor **operands) {
  lt_plan plan;
  lt_plan_init(&plan, count, operands);
  return job->backend->compute->map(job->ctx, &plan, &(lt_program){step, 1});
}

lt_status lt_elementwise(lt_job *job, const lt_expression *expression, const lt_tensor *target) {
  LT_TRY(lt_job_write(job, target));
  for (int i = 1; i < expression->operand_count; i++) {
    LT_TRY(lt_job_read(job, expression->operands[i]));
  }
  if (lt_tensor_numel(target) == 0) return LT_OK;
  lt_tensor snapshots[1 + LT_MAX_INPUTS];
  const lt_tensor *operands[1 + LT_MAX_INPUTS] = {target};
  for (int i = 1; i < expression->operand_count; i++) {
    operands[i] = expression->operands[i];
    if (lt_find_overlap(target, operands[i]) != LT_OVERLAPPING) continue;
    LT_TRY(lt_job_copy(job, operands[i], operands[i]->dtype, &snapshots[i]));
    operands[i] = &snapshots[i];
  }
  return run(job, &expression->step, expression->operand_count, operands);
}

lt_status lt_apply(lt_job *job, lt_op op, const lt_tensor *target, const lt_argument *arguments) {
  if (lt_tensor_numel(target) == 0) return LT_OK;
  lt_expression expression;
  LT_TRY(lt_expression_plan_as(job->ctx, op, arguments, target->dtype, &expression));
  expression.operands[0] = target;
  return run(job, &expression.step, expression.operand_count, expression.operands);
}
