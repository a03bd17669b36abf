/* One running operation: the storages that it has entered and the temporaries that it has made.
 * Ending the job lets go of them, so its steps simply return on failure. */
#ifndef LT_JOB_H
#define LT_JOB_H

#include "core/backend.h"
#include "core/plan.h"

#define LT_JOB_ROOM LT_MAX_OPERANDS

typedef struct lt_job {
  lt_context *ctx;
  lt_device device;
  const lt_backend *backend; /* NULL until the first operand */
  int entered_count, temporary_count, input_count;
  lt_storage *entered[LT_JOB_ROOM], *temporaries[LT_JOB_ROOM];
  const lt_tensor *inputs[LT_JOB_ROOM];
} lt_job;

static inline void lt_job_begin(lt_job *job, lt_context *ctx) {
  job->ctx = ctx;
  job->backend = NULL;
  job->entered_count = job->temporary_count = job->input_count = 0;
}

/* For a backend's own temporaries. */
static inline void lt_job_begin_on(lt_job *job, lt_context *ctx, lt_device device) {
  lt_job_begin(job, ctx);
  job->device = device;
  job->backend = lt_backend_of(device);
}

/* Gives `status` back. */
lt_status lt_job_end(lt_job *job, lt_status status);

lt_status lt_check_same_device(lt_context *ctx, lt_device first, lt_device second);

/* Each operand is declared before its memory is touched. `t` must last as long as the job. */
lt_status lt_job_read(lt_job *job, const lt_tensor *t);
lt_status lt_job_write(lt_job *job, const lt_tensor *t);

/* The part of those that concerns the first `nbytes` of a storage. */
lt_status lt_job_enter(lt_job *job, lt_storage *storage, int64_t nbytes, bool writes);

/* For an operand that only lt_fold will read, which needs no memory for a fused value. */
lt_status lt_job_read_to_fold(lt_job *job, const lt_tensor *t);

/* A contiguous tensor that lasts until the job ends. */
lt_status lt_job_temporary(lt_job *job, lt_dtype dtype, int ndim, const int64_t *shape,
                           lt_tensor *out);

/* A temporary with the values of `t`. `out` may be `t`. */
lt_status lt_job_copy(lt_job *job, const lt_tensor *t, lt_dtype dtype, lt_tensor *out);

/* Likewise, but `t` itself if it is contiguous and of that dtype. */
lt_status lt_job_packed(lt_job *job, const lt_tensor *t, lt_dtype dtype, lt_tensor *out);

/* Somewhere to compute the values of `target` as `dtype`: the target itself, unless it is of
 * another dtype, overlaps something read, or is not contiguous when `needs_packed`. Deliver it
 * afterwards. */
lt_status lt_job_workspace(lt_job *job, const lt_tensor *target, lt_dtype dtype, bool needs_packed,
                           lt_tensor *out);

/* The values pass through `result`, the dtype that a new tensor would have had. */
lt_status lt_job_deliver(lt_job *job, const lt_tensor *target, lt_dtype result,
                         const lt_tensor *workspace);

/* The dtype and shape of a result, worked out before it is allocated. */
typedef struct lt_form {
  lt_dtype dtype;
  lt_device device;
  lt_dims shape;
} lt_form;

static inline lt_form lt_form_of(const lt_tensor *t) {
  lt_form form;
  form.dtype = t->dtype;
  form.device = lt_tensor_device(t);
  form.shape.count = t->ndim;
  for (int d = 0; d < t->ndim; d++) form.shape.at[d] = t->shape[d];
  return form;
}

/* Widens `shape` to what it and the leading `ndim` sizes of `other` broadcast to. */
lt_status lt_broadcast_shapes(lt_context *ctx, lt_dims *shape, int ndim, const int64_t *other);

/* Checks that `target` can take a result: its device, its shape, and that no fraction is dropped.
 */
lt_status lt_check_target(lt_context *ctx, const lt_form *form, const lt_tensor *target);

#endif
