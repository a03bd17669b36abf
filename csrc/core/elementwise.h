/* Plans and runs the rows of the op table. */
#ifndef LT_ELEMENTWISE_H
#define LT_ELEMENTWISE_H

#include "core/compute.h"
#include "core/job.h"

/* A tensor, or a number if that is NULL. */
typedef struct lt_argument {
  const lt_tensor *tensor;
  lt_scalar number;
} lt_argument;

#define LT_TENSOR(t) ((lt_argument){.tensor = (t)})
#define LT_NUMBER(value) ((lt_argument){.number = lt_scalar_real(value)})

/* An op with its arguments, types and result worked out. It points to the arguments' tensors. */
typedef struct lt_expression {
  lt_form form;
  lt_step step;
  int operand_count;
  const lt_tensor *operands[1 + LT_MAX_INPUTS]; /* from 1, as in a plan */
} lt_expression;

/* Promotes, broadcasts, and checks that numbers fit. At least one argument is a tensor. */
lt_status lt_expression_plan(lt_context *ctx, lt_op op, const lt_argument *arguments,
                             lt_expression *out);

/* For the steps of other operations, which choose the dtype themselves. */
lt_status lt_expression_plan_as(lt_context *ctx, lt_op op, const lt_argument *arguments,
                                lt_dtype dtype, lt_expression *out);

/* Runs the expression as a whole job, into a target that lt_check_target has accepted. */
lt_status lt_elementwise(lt_job *job, const lt_expression *expression, const lt_tensor *target);

/* A step of a job whose operands are declared. It computes in the target's dtype, and each argument
 * is either the target itself or apart from it. */
lt_status lt_apply(lt_job *job, lt_op op, const lt_tensor *target, const lt_argument *arguments);

/* Whether a number as an argument can change which row runs, or be refused though it fits. */
static inline bool lt_op_inspects_numbers(lt_op op) {
  return op == LT_OP_pow || op == LT_OP_floor_div || op == LT_OP_mod;
}

#endif
