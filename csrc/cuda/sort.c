/* Sorting, for its own sake and for scatters. */
#include "cuda/compute.h"
#include "cuda/launch.h"

lt_status lt_sorting_begin(lt_job *job, int64_t count, lt_sorting *out) {
  lt_tensor room;
  LT_TRY(lt_job_temporary(job, LT_UINT64, 2, (int64_t[]){4, count}, &room));
  uint64_t *words = (uint64_t *)lt_tensor_data(&room);
  *out = (lt_sorting){
      room.storage, {words, words + count}, {words + 2 * count, words + 3 * count}, count};
  return LT_OK;
}

lt_status lt_sorting_run(lt_job *job, lt_sorting *sorting, int bits, int64_t line_length) {
  if (bits == 0 || sorting->count == 1) return LT_OK;
  lt_chunks chunks = lt_cut_for_warps(sorting->count);
  lt_tensor counts;
  LT_TRY(lt_job_temporary(job, LT_INT64, 1, &(int64_t){LT_DIGITS * chunks.per_line}, &counts));
  lt_lines all_counts = lt_lines_of(&counts, counts.shape[0]);
  for (int shift = 0; shift < bits; shift += LT_DIGIT_BITS) {
    sort_digit_arguments arguments = {
        chunks, sorting->pairs, sorting->spare, (int64_t *)all_counts.data, (uint64_t)line_length,
        shift};
    for (int places = 0; places < 2; places++) {
      if (places) LT_TRY(lt_cuda_scan(job->ctx, &all_counts, &counts));
      LT_TRY(lt_launch_routine(job->ctx, &(lt_routine){"sort", "sort_digit", 1, {places}},
                               lt_chunks_threads(&chunks), &arguments,
                               LT_ACCESSES({sorting->storage, true}, {counts.storage, true})));
    }
    sorting->pairs = arguments.to;
    sorting->spare = arguments.from;
  }
  return LT_OK;
}

/* All the lines are sorted as one, and then parted again. */
static lt_status sort(lt_job *job, const lt_lines *lines, bool descending, const lt_tensor *values,
                      const lt_tensor *positions) {
  lt_sorting sorting;
  LT_TRY(lt_sorting_begin(job, lines->count * lines->length, &sorting));
  sort_ends_arguments arguments = {sorting.pairs,
                                   lines->data,
                                   values ? lt_tensor_data(values) : NULL,
                                   (int64_t *)lt_tensor_data(positions),
                                   sorting.count,
                                   lines->length,
                                   positions->shape[positions->ndim - 1],
                                   descending};
  lt_routine ends = {"sort", "sort_ends", 2, {lines->dtype, false}};
  LT_TRY(lt_launch_routine(job->ctx, &ends, arguments.count, &arguments,
                           LT_ACCESSES({lines->storage, false}, {sorting.storage, true})));
  LT_TRY(lt_sorting_run(job, &sorting, 8 * (int)lt_dtype_size(lines->dtype), 0));
  LT_TRY(lt_sorting_run(job, &sorting, lt_log_above(lines->count), lines->length));
  arguments.pairs = sorting.pairs;
  arguments.count = lt_tensor_numel(positions);
  ends = (lt_routine){"sort", "sort_ends", 2, {lt_bits_dtype(lines->dtype), true}};
  return lt_launch_routine(job->ctx, &ends, arguments.count, &arguments,
                           LT_ACCESSES({lines->storage, false}, {sorting.storage, false},
                                       {positions->storage, true},
                                       {values ? values->storage : NULL, true}));
}

lt_status lt_cuda_sort(lt_context *ctx, const lt_lines *lines, bool descending,
                       const lt_tensor *values, const lt_tensor *positions) {
  lt_job job;
  lt_job_begin_on(&job, ctx, lt_tensor_device(positions));
  return lt_job_end(&job, sort(&job, lines, descending, values, positions));
}
