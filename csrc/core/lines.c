#include "core/lines.h"

#include "core/reduce.h"
#include "core/view.h"

static lt_status read_lines(lt_job *job, const lt_tensor *t, int dim, lt_lines *out) {
  lt_tensor packed = *t;
  lt_view_move_to_end(&packed, 1U << dim);
  LT_TRY(lt_job_packed(job, &packed, t->dtype, &packed));
  *out = lt_lines_of(&packed, t->shape[dim]);
  return LT_OK;
}

/* A target with its lines last, and contiguous memory to write them in. */
typedef struct destination {
  lt_tensor target, work;
} destination;

static lt_status prepare(lt_job *job, const lt_tensor *target, int dim, lt_dtype dtype,
                         destination *out) {
  out->target = *target;
  lt_view_move_to_end(&out->target, 1U << dim);
  return lt_job_workspace(job, &out->target, dtype, true, &out->work);
}

lt_status lt_cumsum(lt_job *job, const lt_tensor *t, int dim, lt_dtype dtype,
                    const lt_tensor *target) {
  if (dtype == LT_BOOL) return lt_refuse(job->ctx, "the dtype must not be bool");
  LT_TRY(lt_job_write(job, target));
  LT_TRY(lt_job_read(job, t));
  if (lt_tensor_numel(t) == 0) return LT_OK;
  lt_lines lines;
  destination sums;
  LT_TRY(read_lines(job, t, dim, &lines));
  LT_TRY(prepare(job, target, dim, dtype, &sums));
  LT_TRY(job->backend->compute->scan(job->ctx, &lines, &sums.work));
  return lt_job_deliver(job, &sums.target, dtype, &sums.work);
}

lt_status lt_softmax(lt_job *job, const lt_tensor *t, int dim, lt_dtype dtype,
                     const lt_tensor *target) {
  LT_TRY(lt_job_write(job, target));
  LT_TRY(lt_job_read(job, t));
  if (lt_tensor_numel(t) == 0) return LT_OK;
  lt_tensor work, per_line;
  unsigned dims = 1U << dim;
  LT_TRY(lt_job_workspace(job, target, lt_working_dtype(dtype), false, &work));
  LT_TRY(lt_reduced_temporary(job, t, dims, work.dtype, &per_line));
  lt_argument unused = LT_NUMBER(0);
  LT_TRY(lt_fold_op(job, LT_OP_identity, LT_TENSOR(t), unused, LT_OP_maximum, dims, &per_line));
  LT_TRY(lt_apply(job, LT_OP_exp_difference, &work,
                  (lt_argument[]){LT_TENSOR(t), LT_TENSOR(&per_line)}));
  LT_TRY(lt_fold_op(job, LT_OP_identity, LT_TENSOR(&work), unused, LT_OP_add, dims, &per_line));
  LT_TRY(lt_apply(job, LT_OP_div, &work, (lt_argument[]){LT_TENSOR(&work), LT_TENSOR(&per_line)}));
  return lt_job_deliver(job, target, dtype, &work);
}

lt_status lt_sort(lt_job *job, const lt_tensor *t, int dim, bool descending,
                  const lt_tensor *values, const lt_tensor *positions) {
  LT_TRY(lt_job_write(job, positions));
  if (values) LT_TRY(lt_job_write(job, values));
  LT_TRY(lt_job_read(job, t));
  if (lt_tensor_numel(positions) == 0) return LT_OK;
  lt_lines lines;
  destination sorted, order;
  LT_TRY(read_lines(job, t, dim, &lines));
  LT_TRY(prepare(job, positions, dim, LT_INT64, &order));
  if (values) LT_TRY(prepare(job, values, dim, t->dtype, &sorted));
  LT_TRY(job->backend->compute->sort(job->ctx, &lines, descending, values ? &sorted.work : NULL,
                                     &order.work));
  if (values) LT_TRY(lt_job_deliver(job, &sorted.target, t->dtype, &sorted.work));
  return lt_job_deliver(job, &order.target, LT_INT64, &order.work);
}
