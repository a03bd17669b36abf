#include "core/job.h"

#include "core/copy.h"
#include "core/ops.h"
#include "core/plan.h"

lt_status lt_job_end(lt_job *job, lt_status status) {
  for (int i = 0; i < job->entered_count; i++) lt_storage_leave(job->entered[i]);
  for (int i = 0; i < job->temporary_count; i++) lt_storage_release(job->ctx, job->temporaries[i]);
  return status;
}

lt_status lt_check_same_device(lt_context *ctx, lt_device first, lt_device second) {
  if (first == second) return LT_OK;
  return lt_refuse(ctx, "the tensors are on different devices, %s and %s",
                   lt_device_text(first).chars, lt_device_text(second).chars);
}

static lt_status adopt_device(lt_job *job, const lt_storage *storage) {
  if (job->backend) return lt_check_same_device(job->ctx, job->device, lt_storage_device(storage));
  job->device = lt_storage_device(storage);
  job->backend = lt_backend_of(job->device);
  return LT_OK;
}

/* Nobody else can revoke it, and a GPU orders its own work. */
static bool needs_no_entering(const lt_storage *storage, int64_t nbytes) {
  return lt_storage_is_direct(storage, nbytes) ||
         (lt_storage_device(storage) != LT_CPU && !lt_storage_is_shared(storage) &&
          storage->phase == LT_LIVE && nbytes <= storage->nbytes);
}

LT_NOINLINE static lt_status enter(lt_job *job, lt_storage *storage, int64_t nbytes, bool writes) {
  LT_TRY(adopt_device(job, storage));
  LT_TRY((writes ? lt_storage_enter : lt_storage_enter_to_read)(job->ctx, storage, nbytes));
  job->entered[job->entered_count++] = storage;
  return job->device == LT_CPU ? lt_storage_await(job->ctx, storage) : LT_OK;
}

lt_status lt_job_enter(lt_job *job, lt_storage *storage, int64_t nbytes, bool writes) {
  if (job->ctx->fusion || !needs_no_entering(storage, nbytes))
    return enter(job, storage, nbytes, writes);
  return adopt_device(job, storage);
}

lt_status lt_job_read(lt_job *job, const lt_tensor *t) {
  job->inputs[job->input_count++] = t;
  return lt_job_enter(job, t->storage, lt_tensor_span(t).end, false);
}

lt_status lt_job_write(lt_job *job, const lt_tensor *t) {
  LT_TRY(lt_tensor_check_writable(job->ctx, t));
  return lt_job_enter(job, t->storage, lt_tensor_span(t).end, true);
}

lt_status lt_job_read_to_fold(lt_job *job, const lt_tensor *t) {
  if (!job->ctx->fusion) return lt_job_read(job, t);
  job->inputs[job->input_count++] = t;
  return adopt_device(job, t->storage);
}

lt_status lt_job_temporary(lt_job *job, lt_dtype dtype, int ndim, const int64_t *shape,
                           lt_tensor *out) {
  LT_TRY(lt_tensor_new(job->ctx, job->device, dtype, ndim, shape, out));
  job->temporaries[job->temporary_count++] = out->storage;
  return LT_OK;
}

lt_status lt_job_copy(lt_job *job, const lt_tensor *t, lt_dtype dtype, lt_tensor *out) {
  lt_tensor copy;
  LT_TRY(lt_job_temporary(job, dtype, t->ndim, t->shape, &copy));
  LT_TRY(lt_copy(job->ctx, &copy, t, true));
  *out = copy;
  return LT_OK;
}

lt_status lt_job_packed(lt_job *job, const lt_tensor *t, lt_dtype dtype, lt_tensor *out) {
  if (t->dtype != dtype || !lt_tensor_is_contiguous(t)) return lt_job_copy(job, t, dtype, out);
  lt_tensor_assign(out, t);
  return LT_OK;
}

lt_status lt_job_workspace(lt_job *job, const lt_tensor *target, lt_dtype dtype, bool needs_packed,
                           lt_tensor *out) {
  bool serves = target->dtype == dtype && (!needs_packed || lt_tensor_is_contiguous(target));
  for (int i = 0; serves && i < job->input_count; i++) {
    serves = lt_find_overlap(target, job->inputs[i]) == LT_DISJOINT;
  }
  if (!serves) return lt_job_temporary(job, dtype, target->ndim, target->shape, out);
  lt_tensor_assign(out, target);
  return LT_OK;
}

lt_status lt_job_deliver(lt_job *job, const lt_tensor *target, lt_dtype result,
                         const lt_tensor *workspace) {
  lt_tensor rounded;
  if (result != workspace->dtype && result != target->dtype) {
    LT_TRY(lt_job_copy(job, workspace, result, &rounded));
    workspace = &rounded;
  }
  return workspace->storage == target->storage ? LT_OK : lt_copy(job->ctx, target, workspace, true);
}

lt_status lt_broadcast_shapes(lt_context *ctx, lt_dims *shape, int ndim, const int64_t *other) {
  int own_count = shape->count, count = own_count > ndim ? own_count : ndim;
  if (own_count == 0) {
    LT_FOR_NDIM(ndim, for (int d = 0; d < NDIM; d++) shape->at[d] = other[d]);
    shape->count = ndim;
    return LT_OK;
  }
  for (int back = 1; back <= own_count && back <= ndim; back++) {
    int64_t a = shape->at[own_count - back], b = other[ndim - back];
    if (a == b || a == 1 || b == 1) continue;
    return lt_refuse(ctx, "shapes %s and %s do not broadcast",
                     lt_dims_text(own_count, shape->at).chars, lt_dims_text(ndim, other).chars);
  }
  for (int back = 1; back <= count; back++) {
    int64_t own = back <= own_count ? shape->at[own_count - back] : 1;
    shape->at[count - back] = own == 1 && back <= ndim ? other[ndim - back] : own;
  }
  shape->count = count;
  return LT_OK;
}

lt_status lt_check_target(lt_context *ctx, const lt_form *form, const lt_tensor *target) {
  LT_TRY(lt_check_same_device(ctx, form->device, lt_tensor_device(target)));
  bool fits = form->shape.count == target->ndim;
  for (int d = 0; fits && d < target->ndim; d++) fits = form->shape.at[d] == target->shape[d];
  if (!fits) {
    return lt_refuse(ctx, "the result has shape %s, but the target has %s",
                     lt_dims_text(form->shape.count, form->shape.at).chars,
                     lt_shape_text(target).chars);
  }
  if (lt_dtype_category(form->dtype) <= lt_dtype_category(target->dtype)) return LT_OK;
  return lt_refuse(
      ctx, "the result is %s, which a target of %s cannot hold; convert with to(\"%s\")",
      lt_dtype_name(form->dtype), lt_dtype_name(target->dtype), lt_dtype_name(form->dtype));
}
