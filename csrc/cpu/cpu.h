/* What the CPU backend offers the other layers. */
#ifndef LT_CPU_H
#define LT_CPU_H

#include "core/compute.h"

#define LT_MAX_THREADS 256

/* Runs work(argument, begin, end) over pieces of [0, count), none much smaller than `grain`, and
 * returns when all are done. The caller takes part, and works alone while the pool is busy. */
void lt_parallel_for(int64_t count, int64_t grain, void (*work)(void *, int64_t, int64_t),
                     void *argument);

/* Counts the caller. By default, the processors that it may run on. */
int lt_thread_count(void);
void lt_set_thread_count(int count);

/* Runs task(argument, i) for each i below `count`, and returns when all are done. */
typedef void lt_host_threads(void *user, int count, void (*task)(void *, int), void *argument);

/* Sends lt_parallel_for to a host's threads, or with NULL to the pool again. */
void lt_set_host_threads(lt_host_threads *run, void *user);

/* For lt_parallel_for. Gives false, with nothing done, if there is no scheduler. */
bool lt_run_on_host_threads(int64_t count, int pieces, void (*work)(void *, int64_t, int64_t),
                            void *argument);

/* The instruction set of the loops in use. */
const char *lt_cpu_simd_name(void);

/* Converts packed elements. */
void lt_cpu_cast(lt_dtype to, void *target, lt_dtype from, const void *source, int64_t count);

/* Fills packed elements with one. */
void lt_cpu_repeat(lt_dtype dtype, void *target, const void *value, int64_t count);

/* Operand 1 into operand 0, where nothing is pending on either. May rearrange the plan. */
void lt_cpu_copy(lt_plan *plan);

/* Runs a row of the op table over packed elements of a working dtype, on this thread. */
void lt_cpu_run(lt_op op, lt_dtype dtype, void *out, const void *const *inputs, int64_t count);

/* Likewise, folds at least one of them to one value. */
void lt_cpu_fold(lt_op fold, lt_dtype dtype, void *out, const void *values, int64_t count);

/* Likewise, gives the place of the extreme in each line, from 1. */
void lt_cpu_search(const lt_lines *lines, lt_op extreme, int64_t *out);

/* The CBLAS once a large product has loaded one, or NULL. */
const char *lt_cpu_blas_name(void);

#endif
