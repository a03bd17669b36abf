/* CUDA's entries of lt_compute, which says what each does, and the steps that they share. */
#ifndef LT_CUDA_COMPUTE_H
#define LT_CUDA_COMPUTE_H

#include "core/compute.h"
#include "core/job.h"
#include "cuda/kernels/arguments.h"

lt_status lt_cuda_copy(lt_context *ctx, lt_plan *plan, bool non_blocking);
lt_status lt_cuda_map(lt_context *ctx, lt_plan *plan, const lt_program *program);
lt_status lt_cuda_reduce(lt_context *ctx, lt_plan *plan, const lt_program *program, lt_op fold);
lt_status lt_cuda_scan(lt_context *ctx, const lt_lines *lines, const lt_tensor *out);
lt_status lt_cuda_find(lt_context *ctx, const lt_lines *lines, lt_op extreme, const lt_tensor *out);
lt_status lt_cuda_sort(lt_context *ctx, const lt_lines *lines, bool descending,
                       const lt_tensor *values, const lt_tensor *positions);
lt_status lt_cuda_check_indices(lt_context *ctx, const lt_lines *indices, lt_axis axis,
                                int64_t *offender);
lt_status lt_cuda_index(lt_context *ctx, lt_plan *plan, lt_indexing indexing, lt_axis axis);
lt_status lt_cuda_select(lt_context *ctx, const lt_tensor *mask, const lt_tensor *values,
                         const lt_tensor *out);
lt_status lt_cuda_locate(lt_context *ctx, const lt_tensor *mask, const lt_tensor *out);
lt_status lt_cuda_draw(lt_context *ctx, const lt_draw *draw, const lt_tensor *out);
lt_status lt_cuda_enumerate(lt_context *ctx, const lt_sequence *sequence, const lt_tensor *out);

/* Operand 1 into operand 0 on one device, whatever their layouts and dtypes. */
lt_status lt_cuda_convert(lt_context *ctx, lt_plan *plan);

/* Fills operand 0, the plan's only one. */
lt_status lt_cuda_fill(lt_context *ctx, lt_plan *plan, const lt_element *value);

/* Cuts lines up so that the device is busy. A thread wants `lanes` elements at a time. */
lt_chunks lt_cut_chunks(int64_t lines, int64_t length, int lanes);

/* Likewise one line, with a whole warp for each chunk. */
lt_chunks lt_cut_for_warps(int64_t length);

static inline int64_t lt_chunks_threads(const lt_chunks *chunks) {
  return chunks->lines * chunks->per_line << chunks->group_log;
}

static inline int lt_log_above(int64_t count) {
  return count <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)count - 1);
}

/* Keys with their payloads, in a temporary of the job, and as much room again. */
typedef struct lt_sorting {
  lt_storage *storage;
  lt_pairs pairs, spare;
  int64_t count;
} lt_sorting;

lt_status lt_sorting_begin(lt_job *job, int64_t count, lt_sorting *out);

/* Sorts stably by the low bits of the keys or, given a `line_length`, of the line that each payload
 * is a place in. */
lt_status lt_sorting_run(lt_job *job, lt_sorting *sorting, int bits, int64_t line_length);

#endif
