#include "core/algebra.h"

#include "core/copy.h"
#include "core/reduce.h"
#include "core/view.h"

static lt_status start_form(lt_context *ctx, const lt_tensor *a, const lt_tensor *b, lt_form *out) {
  out->dtype = lt_promote(a->dtype, b->dtype);
  out->device = lt_tensor_device(a);
  out->shape.count = 0;
  if (out->dtype == LT_BOOL) return lt_refuse(ctx, "not defined for bool");
  return lt_check_same_device(ctx, out->device, lt_tensor_device(b));
}

static lt_status refuse_shapes(lt_context *ctx, const char *fault, const lt_tensor *a,
                               const lt_tensor *b) {
  return lt_refuse(ctx, "%s, %s and %s", fault, lt_shape_text(a).chars, lt_shape_text(b).chars);
}

static int batch_dims(const lt_tensor *t) { return t->ndim > 2 ? t->ndim - 2 : 0; }

lt_status lt_matmul_form(lt_context *ctx, const lt_tensor *a, const lt_tensor *b, lt_form *out) {
  LT_TRY(start_form(ctx, a, b, out));
  if (a->ndim == 0 || b->ndim == 0) return refuse_shapes(ctx, "each needs a dimension", a, b);
  if (a->shape[a->ndim - 1] != b->shape[batch_dims(b)]) {
    return refuse_shapes(ctx, "inner sizes differ", a, b);
  }
  lt_dims *shape = &out->shape;
  lt_broadcast_shapes(NULL, shape, batch_dims(a), a->shape);
  if (lt_broadcast_shapes(NULL, shape, batch_dims(b), b->shape) != LT_OK) {
    return refuse_shapes(ctx, "batch sizes do not broadcast", a, b);
  }
  if (a->ndim > 1) shape->at[shape->count++] = a->shape[a->ndim - 2];
  if (b->ndim > 1) shape->at[shape->count++] = b->shape[b->ndim - 1];
  return LT_OK;
}

static bool has_plain_rows(const lt_tensor *t, int rows, int columns) {
  return (t->shape[columns] == 1 || t->strides[columns] == 1) &&
         (t->shape[rows] == 1 || t->strides[rows] >= t->shape[columns]);
}

/* Makes `t` something that a BLAS would take, and leaves it with its batch dimensions. */
static lt_status take_matrix(lt_job *job, lt_tensor *t, lt_dtype dtype, lt_matrix *out) {
  int rows = t->ndim - 2, columns = rows + 1;
  bool is_plain = has_plain_rows(t, rows, columns) || has_plain_rows(t, columns, rows);
  if (t->dtype != dtype || !is_plain) LT_TRY(lt_job_copy(job, t, dtype, t));
  if (has_plain_rows(t, rows, columns)) {
    *out = (lt_matrix){NULL, t->shape[rows] == 1 ? t->shape[columns] : t->strides[rows], 1};
  } else {
    *out = (lt_matrix){NULL, 1, t->shape[columns] == 1 ? t->shape[rows] : t->strides[columns]};
  }
  t->ndim = rows;
  return LT_OK;
}

/* A batch of matrices times one matrix is a single product, if their rows are evenly spaced. */
static void merge_batch_into_rows(lt_plan *batches, lt_product *p) {
  int64_t size = lt_dtype_size(p->dtype);
  if (batches->shape[0] > 1 && batches->operands[LT_RIGHT].strides[0] == 0 &&
      p->left.column_stride == 1 &&
      batches->operands[LT_LEFT].strides[0] == p->rows * p->left.row_stride * size &&
      batches->operands[LT_OUT].strides[0] == p->rows * p->columns * size) {
    p->rows *= batches->shape[0];
    batches->shape[0] = 1;
  }
}

lt_status lt_matmul(lt_job *job, const lt_tensor *a, const lt_tensor *b, const lt_tensor *target) {
  LT_TRY(lt_job_write(job, target));
  LT_TRY(lt_job_read(job, a));
  LT_TRY(lt_job_read(job, b));
  if (lt_tensor_numel(target) == 0) return LT_OK;
  if (a->shape[a->ndim - 1] == 0) return lt_fill(job->ctx, target, lt_scalar_integer(0));
  lt_tensor left = *a, right = *b, work;
  if (a->ndim == 1) lt_view_unsqueeze(NULL, &left, 0);
  if (b->ndim == 1) lt_view_unsqueeze(NULL, &right, 1);
  const lt_compute *compute = job->backend->compute;
  lt_dtype dtype = lt_promote(a->dtype, b->dtype);
  lt_product product = {.dtype = compute->product_dtype(job->device, dtype),
                        .rows = left.shape[left.ndim - 2],
                        .columns = right.shape[right.ndim - 1],
                        .depth = left.shape[left.ndim - 1]};
  product.out = (lt_matrix){NULL, product.columns, 1};
  LT_TRY(lt_job_workspace(job, target, product.dtype, true, &work));
  LT_TRY(take_matrix(job, &left, product.dtype, &product.left));
  LT_TRY(take_matrix(job, &right, product.dtype, &product.right));
  int ndim = work.ndim;
  work.ndim = left.ndim > right.ndim ? left.ndim : right.ndim;
  lt_plan batches;
  lt_plan_init(&batches, 3, (const lt_tensor *[]){&work, &left, &right});
  work.ndim = ndim;
  merge_batch_into_rows(&batches, &product);
  LT_TRY(compute->multiply(job->ctx, &batches, &product));
  return lt_job_deliver(job, target, dtype, &work);
}

lt_status lt_dot(lt_job *job, const lt_tensor *a, const lt_tensor *b, lt_scalar *out) {
  lt_form form;
  LT_TRY(start_form(job->ctx, a, b, &form));
  if (a->ndim != 1 || !lt_tensor_same_shape(a, b)) {
    return refuse_shapes(job->ctx, "needs two vectors of one length", a, b);
  }
  lt_expression products;
  LT_TRY(lt_expression_plan_as(job->ctx, LT_OP_mul, (lt_argument[]){LT_TENSOR(a), LT_TENSOR(b)},
                               lt_summing_dtype(form.dtype), &products));
  LT_TRY(lt_fold_all(job, &products, LT_OP_add, out));
  lt_element rounded;
  lt_scalar_cast(*out, form.dtype, &rounded);
  *out = lt_scalar_load(form.dtype, &rounded);
  return LT_OK;
}

static bool has_three(const lt_tensor *t, int back) {
  return back <= t->ndim && t->shape[t->ndim - back] == 3;
}

lt_status lt_cross_form(lt_context *ctx, const lt_tensor *a, const lt_tensor *b, int back,
                        lt_form *out) {
  LT_TRY(start_form(ctx, a, b, out));
  if (!has_three(a, back) || !has_three(b, back)) {
    return refuse_shapes(ctx, "the dimension must have size 3 in both", a, b);
  }
  lt_broadcast_shapes(NULL, &out->shape, a->ndim, a->shape);
  return lt_broadcast_shapes(ctx, &out->shape, b->ndim, b->shape);
}

static const lt_tensor *component(const lt_tensor *t, int back, int index, lt_tensor *out) {
  *out = *t;
  lt_view_slice(out, t->ndim - back, index % 3, 1, 1);
  return out;
}

lt_status lt_cross(lt_job *job, const lt_tensor *a, const lt_tensor *b, int back,
                   const lt_tensor *target) {
  LT_TRY(lt_job_write(job, target));
  LT_TRY(lt_job_read(job, a));
  LT_TRY(lt_job_read(job, b));
  lt_tensor work, parts[5];
  LT_TRY(lt_job_workspace(job, target, lt_working_dtype(lt_promote(a->dtype, b->dtype)), false,
                          &work));
  for (int i = 0; i < 3; i++) {
    lt_argument factors[] = {LT_TENSOR(component(a, back, i + 1, &parts[0])),
                             LT_TENSOR(component(b, back, i + 2, &parts[1])),
                             LT_TENSOR(component(a, back, i + 2, &parts[2])),
                             LT_TENSOR(component(b, back, i + 1, &parts[3]))};
    LT_TRY(lt_apply(job, LT_OP_product_difference, component(&work, back, i, &parts[4]), factors));
  }
  return lt_job_deliver(job, target, lt_promote(a->dtype, b->dtype), &work);
}
