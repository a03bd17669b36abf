/* Operations on each line along one dimension. Targets have been checked. */
#ifndef LT_LINES_H
#define LT_LINES_H

#include "core/job.h"

/* `dtype` is that of the result. */
lt_status lt_cumsum(lt_job *job, const lt_tensor *t, int dim, lt_dtype dtype,
                    const lt_tensor *target);
lt_status lt_softmax(lt_job *job, const lt_tensor *t, int dim, lt_dtype dtype,
                     const lt_tensor *target);

/* Keeps as many of each sorted line as `positions` has room for. `values` may be NULL. */
lt_status lt_sort(lt_job *job, const lt_tensor *t, int dim, bool descending,
                  const lt_tensor *values, const lt_tensor *positions);

#endif
