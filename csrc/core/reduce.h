/* Reductions. Dimensions are given as bits. */
#ifndef LT_REDUCE_H
#define LT_REDUCE_H

#include "core/elementwise.h"

#define LT_REDUCTIONS(X)                                                                           \
  X(sum) X(mean) X(prod) X(min) X(max) X(argmin) X(argmax) X(any) X(all) X(var) X(std) X(norm)

typedef enum lt_reducer {
#define LT_REDUCER_ENUMERATOR(name) LT_REDUCE_##name,
  LT_REDUCTIONS(LT_REDUCER_ENUMERATOR)
} lt_reducer;

typedef struct lt_reduction {
  lt_reducer reducer;
  unsigned dims;
  bool keeps_dims;
  lt_dtype dtype;   /* of the result */
  double parameter; /* p of norm, or the correction of var and std */
} lt_reduction;

static inline unsigned lt_all_dims(int ndim) { return (1U << ndim) - 1; }

/* The dtype of the result, unless the caller chooses one. */
lt_dtype lt_reduced_dtype(lt_reducer reducer, lt_dtype dtype);

/* The op that is the whole of a reduction, or LT_OP_COUNT if there is more to it. */
static inline lt_op lt_plain_fold(lt_reducer reducer) {
  switch (reducer) {
  case LT_REDUCE_sum: return LT_OP_add;
  case LT_REDUCE_prod: return LT_OP_mul;
  case LT_REDUCE_all:
  case LT_REDUCE_min: return LT_OP_minimum;
  case LT_REDUCE_any:
  case LT_REDUCE_max: return LT_OP_maximum;
  default: return LT_OP_COUNT;
  }
}

lt_status lt_reduction_form(lt_context *ctx, const lt_reduction *reduction, const lt_tensor *t,
                            lt_form *out);
lt_status lt_reduce(lt_job *job, const lt_reduction *reduction, const lt_tensor *t,
                    const lt_tensor *target);

/* Over all dimensions. */
lt_status lt_reduce_to_scalar(lt_job *job, const lt_reduction *reduction, const lt_tensor *t,
                              lt_scalar *out);

/* A step of a job: folds an expression over `dims` into `out`, which has the expression's produced
 * dtype, and its shape with 1 for each of those. */
lt_status lt_fold(lt_job *job, const lt_expression *expression, lt_op fold, unsigned dims,
                  const lt_tensor *out);

/* Likewise for one tensor and one number at most, computing in the dtype of `out`. */
lt_status lt_fold_op(lt_job *job, lt_op op, lt_argument a, lt_argument b, lt_op fold, unsigned dims,
                     const lt_tensor *out);

/* Likewise over everything. It declares the operands itself. */
lt_status lt_fold_all(lt_job *job, const lt_expression *expression, lt_op fold, lt_scalar *out);

/* A temporary with the shape of `t`, but 1 for each of `dims`. */
lt_status lt_reduced_temporary(lt_job *job, const lt_tensor *t, unsigned dims, lt_dtype dtype,
                               lt_tensor *out);

/* False for different shapes. */
lt_status lt_equal(lt_job *job, const lt_tensor *a, const lt_tensor *b, bool *out);

typedef struct lt_tolerance {
  double relative, absolute;
  bool equates_nans;
} lt_tolerance;

lt_status lt_allclose(lt_job *job, const lt_tensor *a, const lt_tensor *b,
                      const lt_tolerance *tolerance, bool *out);

#endif
