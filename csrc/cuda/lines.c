/* Running sums, searches and masks. A long line is cut into chunks, whose own results are then a
 * shorter line of the same kind. */
#include "cuda/compute.h"
#include "cuda/launch.h"

#define WARPS_WANTED (16 * LT_KIB)
#define SHORTEST_CHUNK LT_KIB

lt_chunks lt_cut_chunks(int64_t lines, int64_t length, int lanes) {
  int64_t wanted = lt_max(lt_min(WARPS_WANTED / lines, length / SHORTEST_CHUNK), 1);
  int group_log = (int)lt_min(lt_log_above(lt_ceil_div(length, lanes)), LT_WARP_LOG);
  int64_t chunk_length = lt_round_up(lt_ceil_div(length, wanted), (int64_t)lanes << group_log);
  return (lt_chunks){lines, length, lt_ceil_div(length, chunk_length), chunk_length, group_log};
}

lt_chunks lt_cut_for_warps(int64_t length) {
  lt_chunks chunks = lt_cut_chunks(1, length, 1);
  chunks.group_log = LT_WARP_LOG;
  return chunks;
}

static lt_status per_chunk(lt_job *job, const lt_chunks *chunks, lt_dtype dtype, lt_tensor *out) {
  return lt_job_temporary(job, dtype, 2, (int64_t[]){chunks->lines, chunks->per_line}, out);
}

static lt_status scan(lt_job *job, const lt_lines *lines, const lt_tensor *out);

/* The running sums of the chunks' totals, with each element passing through `dtype`. */
static lt_status sum_chunks(lt_job *job, const lt_lines *lines, const lt_chunks *chunks,
                            lt_dtype dtype, lt_tensor *totals) {
  LT_TRY(per_chunk(job, chunks, lt_dtype_is_float(dtype) ? LT_FLOAT64 : LT_INT64, totals));
  scan_arguments arguments = {*chunks, lines->data, NULL, lt_tensor_data(totals)};
  LT_TRY(lt_launch_routine(job->ctx, &(lt_routine){"lines", "scan", 2, {lines->dtype, dtype}},
                           lt_chunks_threads(chunks), &arguments,
                           LT_ACCESSES({lines->storage, false}, {totals->storage, true})));
  lt_lines rows = lt_lines_of(totals, chunks->per_line);
  return scan(job, &rows, totals);
}

static lt_status scan(lt_job *job, const lt_lines *lines, const lt_tensor *out) {
  lt_chunks chunks = lt_cut_chunks(lines->count, lines->length, LT_SCAN_LANES);
  lt_tensor totals = {NULL};
  if (chunks.per_line > 1) LT_TRY(sum_chunks(job, lines, &chunks, out->dtype, &totals));
  scan_arguments arguments = {chunks, lines->data, lt_tensor_data(out),
                              totals.storage ? lt_tensor_data(&totals) : NULL};
  return lt_launch_routine(
      job->ctx, &(lt_routine){"lines", "scan", 2, {lines->dtype, out->dtype}},
      lt_chunks_threads(&chunks), &arguments,
      LT_ACCESSES({lines->storage, false}, {out->storage, true}, {totals.storage, false}));
}

lt_status lt_cuda_scan(lt_context *ctx, const lt_lines *lines, const lt_tensor *out) {
  lt_job job;
  lt_job_begin_on(&job, ctx, lt_tensor_device(out));
  return lt_job_end(&job, scan(&job, lines, out));
}

static lt_status find(lt_job *job, const lt_lines *lines, lt_op extreme,
                      const lt_tensor *candidates, const lt_tensor *out) {
  lt_chunks chunks =
      lt_cut_chunks(lines->count, candidates ? candidates->shape[1] : lines->length, 1);
  lt_tensor winners = *out;
  if (chunks.per_line > 1) LT_TRY(per_chunk(job, &chunks, LT_INT64, &winners));
  find_arguments arguments = {chunks, lines->data, lines->length,
                              candidates ? (int64_t *)lt_tensor_data(candidates) : NULL,
                              (int64_t *)lt_tensor_data(&winners)};
  LT_TRY(lt_launch_routine(
      job->ctx, &(lt_routine){"lines", "find", 2, {lines->dtype, extreme == LT_OP_maximum}},
      lt_chunks_threads(&chunks), &arguments,
      LT_ACCESSES({lines->storage, false}, {winners.storage, true},
                  {candidates ? candidates->storage : NULL, false})));
  return chunks.per_line > 1 ? find(job, lines, extreme, &winners, out) : LT_OK;
}

lt_status lt_cuda_find(lt_context *ctx, const lt_lines *lines, lt_op extreme,
                       const lt_tensor *out) {
  lt_job job;
  lt_job_begin_on(&job, ctx, lt_tensor_device(out));
  return lt_job_end(&job, find(&job, lines, extreme, NULL, out));
}

static lt_status compact(lt_job *job, const lt_tensor *mask, const lt_tensor *values,
                         const lt_tensor *out) {
  lt_lines flags = lt_lines_of(mask, lt_tensor_numel(mask));
  compact_arguments arguments = {lt_cut_for_warps(flags.length),
                                 (const uint8_t *)flags.data,
                                 NULL,
                                 values ? lt_tensor_data(values) : NULL,
                                 lt_tensor_data(out),
                                 out->shape[0],
                                 mask->ndim};
  memcpy(arguments.shape, mask->shape, (size_t)mask->ndim * sizeof *mask->shape);
  lt_tensor totals = {NULL};
  if (arguments.chunks.per_line > 1) {
    LT_TRY(sum_chunks(job, &flags, &arguments.chunks, LT_INT64, &totals));
    arguments.totals = (int64_t *)lt_tensor_data(&totals);
  }
  return lt_launch_routine(
      job->ctx, &(lt_routine){"lines", "compact", 1, {values ? lt_dtype_size(values->dtype) : 0}},
      lt_chunks_threads(&arguments.chunks), &arguments,
      LT_ACCESSES({mask->storage, false}, {out->storage, true},
                  {(values ? values : mask)->storage, false}, {totals.storage, false}));
}

lt_status lt_cuda_select(lt_context *ctx, const lt_tensor *mask, const lt_tensor *values,
                         const lt_tensor *out) {
  lt_job job;
  lt_job_begin_on(&job, ctx, lt_tensor_device(out));
  return lt_job_end(&job, compact(&job, mask, values, out));
}

lt_status lt_cuda_locate(lt_context *ctx, const lt_tensor *mask, const lt_tensor *out) {
  return lt_cuda_select(ctx, mask, NULL, out);
}
