#include "core/reduce.h"

#include "core/copy.h"
#include "core/fusion.h"
#include "core/view.h"

static int64_t count_along(const lt_dims *shape, unsigned dims) {
  int64_t count = 1;
  for (int d = 0; d < shape->count; d++) count *= dims >> d & 1 ? shape->at[d] : 1;
  return count;
}

lt_status lt_fold(lt_job *job, const lt_expression *expression, lt_op fold, unsigned dims,
                  const lt_tensor *out) {
  if (lt_tensor_numel(out) == 0) return LT_OK;
  const lt_dims *shape = &expression->form.shape;
  LT_TRY(lt_shape_check(job->ctx, LT_BOOL, shape->count, shape->at));
  if (count_along(shape, dims) == 0) { /* `all` is the only minimum of nothing */
    return lt_fill(job->ctx, out, lt_scalar_integer(fold == LT_OP_mul || fold == LT_OP_minimum));
  }
  lt_tensor spread = *out;
  LT_TRY(lt_view_expand(job->ctx, &spread, shape));
  if (job->ctx->fusion) return lt_fusion_fold(job->ctx, expression, fold, &spread);
  const lt_tensor *operands[1 + LT_MAX_INPUTS] = {&spread};
  for (int i = 1; i < expression->operand_count; i++) operands[i] = expression->operands[i];
  lt_plan plan;
  lt_plan_init_following(&plan, expression->operand_count, operands, 1);
  lt_step step = expression->step;
  step.target = LT_NO_TARGET;
  return job->backend->compute->reduce(job->ctx, &plan, &(lt_program){&step, 1}, fold);
}

lt_status lt_fold_op(lt_job *job, lt_op op, lt_argument a, lt_argument b, lt_op fold, unsigned dims,
                     const lt_tensor *out) {
  lt_expression expression;
  LT_TRY(lt_expression_plan_as(job->ctx, op, (lt_argument[]){a, b}, out->dtype, &expression));
  return lt_fold(job, &expression, fold, dims, out);
}

/* Each element passes through `dtype` on its way to that of `out`. */
static lt_status fold_plain(lt_job *job, const lt_tensor *t, lt_dtype dtype, lt_op fold,
                            unsigned dims, const lt_tensor *out) {
  lt_expression expression;
  LT_TRY(lt_expression_plan_as(job->ctx, LT_OP_identity, &LT_TENSOR(t), out->dtype, &expression));
  expression.step.inputs[0].rounded = dtype;
  return lt_fold(job, &expression, fold, dims, out);
}

static lt_status read_scalar(const lt_job *job, const lt_tensor *t, lt_scalar *out) {
  lt_element element;
  LT_TRY(lt_read_element(job->ctx, t, &element));
  *out = lt_scalar_load(t->dtype, &element);
  return LT_OK;
}

lt_status lt_fold_all(lt_job *job, const lt_expression *expression, lt_op fold, lt_scalar *out) {
  lt_tensor total;
  for (int i = 1; i < expression->operand_count; i++) {
    LT_TRY(lt_job_read_to_fold(job, expression->operands[i]));
  }
  LT_TRY(lt_job_temporary(job, expression->step.produced, 0, NULL, &total));
  LT_TRY(lt_fold(job, expression, fold, lt_all_dims(expression->form.shape.count), &total));
  return read_scalar(job, &total, out);
}

lt_status lt_reduced_temporary(lt_job *job, const lt_tensor *t, unsigned dims, lt_dtype dtype,
                               lt_tensor *out) {
  int64_t shape[LT_MAX_DIMS];
  for (int d = 0; d < t->ndim; d++) shape[d] = dims >> d & 1 ? 1 : t->shape[d];
  return lt_job_temporary(job, dtype, t->ndim, shape, out);
}

lt_dtype lt_reduced_dtype(lt_reducer reducer, lt_dtype dtype) {
  switch (reducer) {
  case LT_REDUCE_sum:
  case LT_REDUCE_prod: return lt_dtype_is_float(dtype) || dtype == LT_UINT64 ? dtype : LT_INT64;
  case LT_REDUCE_min:
  case LT_REDUCE_max: return dtype;
  case LT_REDUCE_argmin:
  case LT_REDUCE_argmax: return LT_INT64;
  case LT_REDUCE_any:
  case LT_REDUCE_all: return LT_BOOL;
  default: return lt_dtype_is_float(dtype) ? dtype : LT_FLOAT64;
  }
}

static bool finds_position(lt_reducer reducer) {
  return reducer == LT_REDUCE_argmin || reducer == LT_REDUCE_argmax;
}

static bool adds_or_multiplies(lt_reducer reducer) {
  return reducer == LT_REDUCE_sum || reducer == LT_REDUCE_prod;
}

static bool needs_elements(const lt_reduction *r) {
  return r->reducer == LT_REDUCE_min || r->reducer == LT_REDUCE_max || finds_position(r->reducer) ||
         (r->reducer == LT_REDUCE_norm && r->parameter == -INFINITY);
}

lt_status lt_reduction_form(lt_context *ctx, const lt_reduction *r, const lt_tensor *t,
                            lt_form *out) {
  *out = lt_form_of(t);
  if (needs_elements(r) && count_along(&out->shape, r->dims) == 0) {
    return lt_refuse(ctx, "there are no elements to choose from: shape %s is empty there",
                     lt_shape_text(t).chars);
  }
  if (r->reducer == LT_REDUCE_mean && !lt_dtype_is_float(r->dtype)) {
    return lt_refuse(ctx, "the dtype must be a float, got %s", lt_dtype_name(r->dtype));
  }
  if (adds_or_multiplies(r->reducer) && r->dtype == LT_BOOL) {
    return lt_refuse(ctx, "the dtype must not be bool; any and all give that");
  }
  out->dtype = r->dtype;
  out->shape.count = 0;
  for (int d = 0; d < t->ndim; d++) {
    bool is_reduced = r->dims >> d & 1;
    if (!is_reduced || r->keeps_dims)
      out->shape.at[out->shape.count++] = is_reduced ? 1 : t->shape[d];
  }
  return LT_OK;
}

static lt_status apply_to(lt_job *job, lt_op op, const lt_tensor *t, double number) {
  return lt_apply(job, op, t, (lt_argument[]){LT_TENSOR(t), LT_NUMBER(number)});
}

static lt_status mean(lt_job *job, const lt_tensor *t, lt_dtype dtype, unsigned dims, double count,
                      const lt_tensor *out) {
  LT_TRY(fold_plain(job, t, dtype, LT_OP_add, dims, out));
  return apply_to(job, LT_OP_div, out, count);
}

/* Two passes in float64, so that a large mean costs no precision. */
static lt_status variance(lt_job *job, const lt_reduction *r, const lt_tensor *t, double count,
                          const lt_tensor *out) {
  lt_tensor centre;
  LT_TRY(lt_reduced_temporary(job, t, r->dims, LT_FLOAT64, &centre));
  LT_TRY(mean(job, t, LT_FLOAT64, r->dims, count, &centre));
  LT_TRY(lt_fold_op(job, LT_OP_squared_difference, LT_TENSOR(t), LT_TENSOR(&centre), LT_OP_add,
                    r->dims, out));
  LT_TRY(apply_to(job, LT_OP_div, out, fmax(count - r->parameter, 0)));
  return r->reducer == LT_REDUCE_std ? apply_to(job, LT_OP_sqrt, out, 0) : LT_OK;
}

static lt_status norm(lt_job *job, const lt_tensor *t, unsigned dims, double p,
                      const lt_tensor *out) {
  lt_op op = p == 2               ? LT_OP_square
             : p == 0             ? LT_OP_indicator
             : p == 1 || isinf(p) ? LT_OP_abs
                                  : LT_OP_magnitude_power;
  lt_op fold = !isinf(p) ? LT_OP_add : p > 0 ? LT_OP_maximum : LT_OP_minimum;
  LT_TRY(lt_fold_op(job, op, LT_TENSOR(t), LT_NUMBER(p), fold, dims, out));
  if (op == LT_OP_square) return apply_to(job, LT_OP_sqrt, out, 0);
  return op == LT_OP_magnitude_power ? apply_to(job, LT_OP_pow, out, 1 / p) : LT_OK;
}

static lt_status position(lt_job *job, const lt_tensor *t, unsigned dims, lt_op extreme,
                          const lt_tensor *out) {
  int64_t count = lt_tensor_numel(out);
  if (count == 0) return LT_OK;
  lt_tensor packed = *t;
  lt_view_move_to_end(&packed, dims);
  LT_TRY(lt_job_packed(job, &packed, lt_working_dtype(t->dtype), &packed));
  lt_lines lines = lt_lines_of(&packed, lt_tensor_numel(t) / count);
  return job->backend->compute->find(job->ctx, &lines, extreme, out);
}

static lt_status compute(lt_job *job, const lt_reduction *r, const lt_tensor *t,
                         const lt_tensor *out) {
  lt_form whole = lt_form_of(t);
  double count = (double)count_along(&whole.shape, r->dims);
  switch (r->reducer) {
  case LT_REDUCE_argmin: return position(job, t, r->dims, LT_OP_minimum, out);
  case LT_REDUCE_argmax: return position(job, t, r->dims, LT_OP_maximum, out);
  case LT_REDUCE_mean: return mean(job, t, r->dtype, r->dims, count, out);
  case LT_REDUCE_norm: return norm(job, t, r->dims, r->parameter, out);
  case LT_REDUCE_var:
  case LT_REDUCE_std: return variance(job, r, t, count, out);
  default: return fold_plain(job, t, r->dtype, lt_plain_fold(r->reducer), r->dims, out);
  }
}

static lt_dtype accumulator_of(const lt_reduction *r) {
  if (r->reducer == LT_REDUCE_var || r->reducer == LT_REDUCE_std) return LT_FLOAT64;
  return adds_or_multiplies(r->reducer) ? lt_summing_dtype(r->dtype) : lt_working_dtype(r->dtype);
}

lt_status lt_reduce(lt_job *job, const lt_reduction *r, const lt_tensor *t,
                    const lt_tensor *target) {
  LT_TRY(lt_job_write(job, target));
  LT_TRY((finds_position(r->reducer) ? lt_job_read : lt_job_read_to_fold)(job, t));
  lt_tensor kept = *target, work;
  for (int d = 0; !r->keeps_dims && d < t->ndim; d++) {
    if (r->dims >> d & 1) LT_TRY(lt_view_unsqueeze(job->ctx, &kept, d));
  }
  LT_TRY(lt_job_workspace(job, &kept, accumulator_of(r), finds_position(r->reducer), &work));
  LT_TRY(compute(job, r, t, &work));
  return lt_job_deliver(job, &kept, r->dtype, &work);
}

lt_status lt_reduce_to_scalar(lt_job *job, const lt_reduction *r, const lt_tensor *t,
                              lt_scalar *out) {
  lt_tensor total;
  LT_TRY(lt_job_read_to_fold(job, t));
  LT_TRY(lt_job_temporary(job, r->dtype, 0, NULL, &total));
  LT_TRY(lt_reduce(job, r, t, &total));
  return read_scalar(job, &total, out);
}

static lt_status holds_everywhere(lt_job *job, const lt_expression *test, bool *out) {
  lt_scalar answer;
  LT_TRY(lt_fold_all(job, test, LT_OP_minimum, &answer));
  *out = answer.integer;
  return LT_OK;
}

lt_status lt_equal(lt_job *job, const lt_tensor *a, const lt_tensor *b, bool *out) {
  *out = false;
  LT_TRY(lt_check_same_device(job->ctx, lt_tensor_device(a), lt_tensor_device(b)));
  if (!lt_tensor_same_shape(a, b)) return LT_OK;
  lt_expression test;
  LT_TRY(
      lt_expression_plan(job->ctx, LT_OP_eq, (lt_argument[]){LT_TENSOR(a), LT_TENSOR(b)}, &test));
  return holds_everywhere(job, &test, out);
}

lt_status lt_allclose(lt_job *job, const lt_tensor *a, const lt_tensor *b,
                      const lt_tolerance *tolerance, bool *out) {
  lt_dtype dtype = lt_promote(a->dtype, b->dtype);
  lt_argument arguments[] = {LT_TENSOR(a), LT_TENSOR(b), LT_NUMBER(tolerance->relative),
                             LT_NUMBER(tolerance->absolute)};
  lt_expression test;
  LT_TRY(lt_expression_plan_as(
      job->ctx, tolerance->equates_nans ? LT_OP_is_close_or_nan : LT_OP_is_close, arguments,
      lt_dtype_is_float(dtype) ? lt_working_dtype(dtype) : LT_FLOAT64, &test));
  return holds_everywhere(job, &test, out);
}
