/* Products of vectors and matrices. Operands are promoted, and targets have been checked. */
#ifndef LT_ALGEBRA_H
#define LT_ALGEBRA_H

#include "core/job.h"
#include "core/scalar.h"

lt_status lt_matmul_form(lt_context *ctx, const lt_tensor *a, const lt_tensor *b, lt_form *out);
lt_status lt_matmul(lt_job *job, const lt_tensor *a, const lt_tensor *b, const lt_tensor *target);

lt_status lt_dot(lt_job *job, const lt_tensor *a, const lt_tensor *b, lt_scalar *out);

/* `back` counts dimensions from the last, which is 1. */
lt_status lt_cross_form(lt_context *ctx, const lt_tensor *a, const lt_tensor *b, int back,
                        lt_form *out);
lt_status lt_cross(lt_job *job, const lt_tensor *a, const lt_tensor *b, int back,
                   const lt_tensor *target);

#endif
