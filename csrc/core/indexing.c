#include "core/indexing.h"

#include "core/copy.h"
#include "core/reduce.h"
#include "core/view.h"

#include <inttypes.h>

#define FEW_FLAGS 256

lt_status lt_selection_form(lt_context *ctx, const lt_selection *s, lt_form *out) {
  const lt_tensor *table = s->table, *indices = s->indices;
  LT_TRY(lt_check_same_device(ctx, lt_tensor_device(table), lt_tensor_device(indices)));
  if (lt_dtype_category(indices->dtype) != 1) {
    return lt_refuse(ctx, "the indices must be integers, got %s; make them with dtype = \"int64\"",
                     lt_dtype_name(indices->dtype));
  }
  *out = lt_form_of(s->picks_slices ? table : indices);
  out->dtype = table->dtype;
  if (s->picks_slices) {
    out->shape.at[s->dim] = lt_tensor_numel(indices);
    if (indices->ndim <= 1) return lt_shape_check(ctx, out->dtype, table->ndim, out->shape.at);
    return lt_refuse(ctx, "the indices must be a vector, got shape %s",
                     lt_shape_text(indices).chars);
  }
  bool fits = indices->ndim == table->ndim;
  for (int d = 0; fits && d < table->ndim; d++) {
    fits = d == s->dim || indices->shape[d] <= table->shape[d];
  }
  if (fits) return LT_OK;
  return lt_refuse(ctx, "indices of shape %s do not fit in shape %s outside dimension %d",
                   lt_shape_text(indices).chars, lt_shape_text(table).chars, s->dim + 1);
}

static lt_axis axis_of(const lt_selection *s) {
  return (lt_axis){s->table->shape[s->dim],
                   s->table->strides[s->dim] * lt_dtype_size(s->table->dtype),
                   lt_dtype_kind(s->indices->dtype) == LT_KIND_SIGNED};
}

static lt_status check_range(const lt_job *job, const lt_selection *s, const lt_tensor *positions) {
  lt_lines all = lt_lines_of(positions, lt_tensor_numel(positions));
  int64_t place;
  LT_TRY(job->backend->compute->check_indices(job->ctx, &all, axis_of(s), &place));
  if (place < 0) return LT_OK;
  lt_tensor offender = {positions->storage, positions->offset + place, LT_INT64, 0};
  lt_scalar index = {.kind = lt_dtype_kind(s->indices->dtype)};
  LT_TRY(lt_read_packed(job->ctx, &offender, &index.integer));
  return lt_refuse(job->ctx, "index %s is out of range for dimension %d of size %" PRId64 "%s",
                   lt_scalar_text(index).chars, s->dim + 1, s->table->shape[s->dim],
                   index.integer == 0 ? " (indices start at 1)" : "");
}

/* Checked, contiguous int64, and apart from the table. */
static lt_status read_indices(lt_job *job, const lt_selection *s, lt_tensor *positions) {
  LT_TRY(lt_job_read(job, s->indices));
  bool is_apart = lt_find_overlap(s->table, s->indices) == LT_DISJOINT;
  LT_TRY((is_apart ? lt_job_packed : lt_job_copy)(job, s->indices, LT_INT64, positions));
  int64_t count = lt_tensor_numel(positions);
  if (count > 0) LT_TRY(check_range(job, s, positions));
  if (!s->picks_slices) return LT_OK;
  positions->ndim = s->table->ndim;
  for (int d = 0; d < positions->ndim; d++) {
    positions->shape[d] = d == s->dim ? count : 1;
    positions->strides[d] = 1;
  }
  return LT_OK;
}

static lt_status run(const lt_job *job, const lt_selection *s, const lt_tensor *dense,
                     const lt_tensor *positions, lt_indexing indexing) {
  if (lt_tensor_numel(dense) == 0) return LT_OK;
  lt_tensor table;
  lt_tensor_assign(&table, s->table);
  for (int d = 0; d < table.ndim; d++) table.shape[d] = d == s->dim ? 1 : dense->shape[d];
  lt_plan plan;
  /* The positions are in order, so following them never turns the indexed dimension round. */
  bool runs_forwards = dense->strides[s->dim] >= 0;
  lt_plan_init_following(&plan, 3, (const lt_tensor *[]){dense, &table, positions},
                         runs_forwards ? LT_DENSE : LT_POSITIONS);
  return job->backend->compute->index(job->ctx, &plan, indexing, axis_of(s));
}

lt_status lt_gather(lt_job *job, const lt_selection *s, const lt_tensor *target) {
  LT_TRY(lt_job_write(job, target));
  LT_TRY(lt_job_read(job, s->table));
  lt_tensor positions, work;
  LT_TRY(read_indices(job, s, &positions));
  LT_TRY(lt_job_workspace(job, target, s->table->dtype, false, &work));
  LT_TRY(run(job, s, &work, &positions, LT_GATHER));
  return lt_job_deliver(job, target, work.dtype, &work);
}

/* Gives `values` the picked shape. A larger source for single elements is cut, as PyTorch does. */
static lt_status fit_source(lt_context *ctx, const lt_selection *s, const lt_form *picked,
                            lt_tensor *values) {
  bool fits = values->ndim == picked->shape.count;
  for (int d = 0; fits && d < values->ndim; d++) {
    fits = s->picks_slices ? values->shape[d] == picked->shape.at[d]
                           : values->shape[d] >= picked->shape.at[d];
  }
  if (!fits && values->ndim > 0) {
    return lt_refuse(ctx, "the indices pick shape %s, but the source has %s",
                     lt_dims_text(picked->shape.count, picked->shape.at).chars,
                     lt_shape_text(values).chars);
  }
  for (int d = 0; d < values->ndim; d++) values->shape[d] = picked->shape.at[d];
  lt_form given = *picked;
  given.dtype = values->dtype;
  lt_tensor as_table = *values;
  as_table.dtype = picked->dtype;
  given.shape.count = values->ndim;
  return lt_check_target(ctx, &given, &as_table);
}

/* The source in the table's dtype, scaled, and apart from the table. */
static lt_status prepare_source(lt_job *job, const lt_selection *s, const lt_form *picked,
                                const lt_argument *source, const lt_scalar *scale,
                                lt_tensor *values) {
  bool is_scaled = scale && lt_scalar_to_double(*scale) != 1;
  if (source->tensor) {
    LT_TRY(lt_job_read(job, source->tensor));
    *values = *source->tensor;
    LT_TRY(fit_source(job->ctx, s, picked, values));
    if (is_scaled || values->dtype != picked->dtype ||
        lt_find_overlap(s->table, values) != LT_DISJOINT) {
      LT_TRY(lt_job_copy(job, values, picked->dtype, values));
    }
  } else {
    LT_TRY(lt_job_temporary(job, picked->dtype, 0, NULL, values));
    LT_TRY(lt_fill(job->ctx, values, source->number));
  }
  if (is_scaled) {
    LT_TRY(
        lt_apply(job, LT_OP_mul, values, (lt_argument[]){LT_TENSOR(values), {.number = *scale}}));
  }
  return lt_view_expand(job->ctx, values, &picked->shape);
}

lt_status lt_scatter(lt_job *job, const lt_selection *s, const lt_argument *source,
                     const lt_scalar *scale) {
  lt_form picked;
  lt_tensor positions, values;
  LT_TRY(lt_selection_form(job->ctx, s, &picked));
  LT_TRY(lt_job_write(job, s->table));
  LT_TRY(read_indices(job, s, &positions));
  LT_TRY(prepare_source(job, s, &picked, source, scale, &values));
  return run(job, s, &values, &positions, scale ? LT_SCATTER_ADD : LT_SCATTER);
}

/* Views of both in the shape that they broadcast to. */
static lt_status spread(lt_job *job, const lt_tensor *t, const lt_tensor *mask, lt_tensor *values,
                        lt_tensor *flags) {
  LT_TRY(lt_job_read(job, t));
  lt_tensor_assign(values, t);
  lt_tensor_assign(flags, mask ? mask : t);
  if (!mask) return LT_OK;
  if (mask->dtype != LT_BOOL) {
    return lt_refuse(job->ctx, "the mask must be bool, got %s", lt_dtype_name(mask->dtype));
  }
  LT_TRY(lt_job_read(job, mask));
  if (lt_tensor_same_shape(t, mask)) return LT_OK;
  lt_form form = lt_form_of(t);
  LT_TRY(lt_broadcast_shapes(job->ctx, &form.shape, mask->ndim, mask->shape));
  LT_TRY(lt_view_expand(job->ctx, values, &form.shape));
  return lt_view_expand(job->ctx, flags, &form.shape);
}

/* Planning a sum would take longer. */
static bool count_few(const lt_tensor *flags, int64_t *out) {
  int64_t numel = lt_tensor_numel(flags), count = 0;
  if (numel > FEW_FLAGS || flags->dtype != LT_BOOL || lt_tensor_device(flags) != LT_CPU ||
      !lt_tensor_is_contiguous(flags))
    return false;
  for (int64_t i = 0; i < numel; i++) count += lt_tensor_data(flags)[i] != 0;
  *out = count;
  return true;
}

lt_status lt_count_selected(lt_job *job, const lt_tensor *t, const lt_tensor *mask, int64_t *out) {
  lt_tensor values, flags;
  lt_expression each;
  lt_scalar count;
  LT_TRY(spread(job, t, mask, &values, &flags));
  if (count_few(&flags, out)) return LT_OK;
  LT_TRY(lt_expression_plan_as(job->ctx, LT_OP_identity, &LT_TENSOR(&flags), LT_INT64, &each));
  each.step.inputs[0].rounded = LT_BOOL;
  LT_TRY(lt_fold_all(job, &each, LT_OP_add, &count));
  *out = count.integer;
  return LT_OK;
}

lt_status lt_masked_select(lt_job *job, const lt_tensor *t, const lt_tensor *mask,
                           const lt_tensor *target) {
  lt_tensor values, flags;
  LT_TRY(lt_job_write(job, target));
  LT_TRY(spread(job, t, mask, &values, &flags));
  if (lt_tensor_numel(target) == 0) return LT_OK;
  LT_TRY(lt_job_packed(job, &values, t->dtype, &values));
  LT_TRY(lt_job_packed(job, &flags, LT_BOOL, &flags));
  return job->backend->compute->select(job->ctx, &flags, &values, target);
}

lt_status lt_nonzero(lt_job *job, const lt_tensor *t, const lt_tensor *target) {
  LT_TRY(lt_job_write(job, target));
  LT_TRY(lt_job_read(job, t));
  if (lt_tensor_numel(target) == 0) return LT_OK;
  lt_tensor flags;
  LT_TRY(lt_job_packed(job, t, LT_BOOL, &flags));
  return job->backend->compute->locate(job->ctx, &flags, target);
}
