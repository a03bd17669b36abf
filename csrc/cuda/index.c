/* Gathering and scattering. A scatter sorts its writes by where they go, so that those to one place
 * keep their order, and the result is the same on every run. */
#include "core/copy.h"
#include "cuda/compute.h"
#include "cuda/graph.h"
#include "cuda/walk.h"

static lt_status find_offender(lt_job *job, const lt_lines *indices, lt_axis axis, int64_t *out) {
  lt_tensor least;
  LT_TRY(lt_check_not_capturing(job->ctx, "an operation that checks indices"));
  LT_TRY(lt_job_temporary(job, LT_INT64, 0, NULL, &least));
  LT_TRY(lt_fill(job->ctx, &least, lt_scalar_integer(-1)));
  check_indices_arguments arguments = {(const int64_t *)indices->data, indices->length, axis,
                                       (uint64_t *)lt_tensor_data(&least)};
  LT_TRY(lt_launch_routine(job->ctx, &(lt_routine){"index", "check_indices"}, indices->length,
                           &arguments,
                           LT_ACCESSES({indices->storage, false}, {least.storage, true})));
  return lt_read_packed(job->ctx, &least, out);
}

lt_status lt_cuda_check_indices(lt_context *ctx, const lt_lines *indices, lt_axis axis,
                                int64_t *offender) {
  lt_job job;
  lt_job_begin_on(&job, ctx, lt_storage_device(indices->storage));
  return lt_job_end(&job, find_offender(&job, indices, axis, offender));
}

typedef uint64_t numbers[LT_ENTRIES + 1];

static lt_status run(lt_context *ctx, const lt_plan *plan, lt_walker walker, uint32_t written,
                     const numbers given) {
  lt_dtype dtype = plan->operands[LT_DENSE].dtype;
  bool lists = walker == LT_WALK_LIST_WRITES;
  lt_walking w;
  lt_walking_init(&w, plan, walker, lists ? 1 : lt_dtype_size(dtype) == 8 ? 2 : 4);
  if (walker != LT_WALK_SCATTER_ADD) {
    w.key.dtypes[LT_DENSE] = w.key.dtypes[LT_TABLE] = lists ? LT_UINT8 : lt_bits_dtype(dtype);
  }
  w.written = written;
  w.key.number_count = sizeof(numbers) / sizeof *given;
  memcpy(w.numbers, given, sizeof(numbers));
  return lt_walking_run(ctx, &w);
}

static bool picks_along(const lt_plan *plan, int dim) {
  return plan->operands[LT_POSITIONS].strides[dim] != 0;
}

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

/* A key is a byte offset in the table, made small and not negative. Gives how many bits it needs.
 */
static int choose_keys(const lt_plan *picks, lt_axis axis, numbers out) {
  int64_t unit = 0, lowest = 0, highest = 0;
  for (int d = -1; d < picks->ndim; d++) {
    int64_t size = d < 0 ? axis.size : picks->shape[d];
    int64_t stride = d < 0 ? axis.byte_stride : picks->operands[LT_TABLE].strides[d];
    if (size > 1) unit = common_divisor(unit, lt_abs(stride));
    lowest += lt_min((size - 1) * stride, 0);
    highest += lt_max((size - 1) * stride, 0);
  }
  unit = lt_max(unit, 1);
  out[LT_KEY_UNIT] = (uint64_t)unit;
  out[LT_KEY_BIAS] = (uint64_t)-lowest;
  return lt_log_above((highest - lowest) / unit + 1);
}

static void point_at_list(lt_plan *plan, const lt_sorting *sorting, lt_operand layout) {
  layout.storage = sorting->storage;
  plan->operands[LT_SCATTER_KEYS] = plan->operands[LT_SCATTER_PAYLOADS] = layout;
  plan->operands[LT_SCATTER_KEYS].data = (char *)sorting->pairs.keys;
  plan->operands[LT_SCATTER_PAYLOADS].data = (char *)sorting->pairs.payloads;
}

/* Each index writes one element, or a slice along the dimensions where the indices repeat. */
static lt_status scatter(lt_job *job, const lt_plan *plan, lt_walker walker, lt_axis axis,
                         numbers given) {
  lt_plan picks = *plan, slices = *plan;
  int along = -1;
  for (int d = 0; d < plan->ndim; d++) {
    (picks_along(plan, d) ? &slices : &picks)->shape[d] = 1;
    if (picks_along(plan, d) && plan->shape[d] > 1) along = d;
  }
  lt_sorting sorting;
  LT_TRY(lt_sorting_begin(job, lt_plan_numel(&picks), &sorting));
  int bits = choose_keys(&picks, axis, given);
  given[LT_ENTRIES] = (uint64_t)sorting.count;
  picks.operands[LT_SCATTER_POSITIONS] = plan->operands[LT_POSITIONS];
  picks.operand_count = LT_SCATTER_POSITIONS + 1;
  point_at_list(&picks, &sorting, lt_plan_packed(&picks, LT_UINT64, NULL));
  LT_TRY(run(job->ctx, &picks, LT_WALK_LIST_WRITES, 1 << LT_SCATTER_KEYS, given));
  LT_TRY(lt_sorting_run(job, &sorting, bits, 0));

  /* The list is one dimension, and never the first, whose elements a thread takes together. */
  lt_operand list = {.dtype = LT_UINT64};
  if (along == 0) lt_plan_swap_dims(&slices, 0, ++along);
  if (along > 0) {
    list.strides[along] = sizeof(uint64_t);
    slices.shape[along] = sorting.count;
    slices.operands[LT_DENSE].strides[along] = slices.operands[LT_TABLE].strides[along] = 0;
  }
  slices.operand_count = LT_SCATTER_PAYLOADS + 1;
  point_at_list(&slices, &sorting, list);
  return run(job->ctx, &slices, walker, 1 << LT_TABLE, given);
}

lt_status lt_cuda_index(lt_context *ctx, lt_plan *plan, lt_indexing indexing, lt_axis axis) {
  numbers given = {(uint64_t)axis.size, (uint64_t)axis.byte_stride, axis.counts_from_end};
  if (indexing == LT_GATHER) return run(ctx, plan, LT_WALK_GATHER, 1 << LT_DENSE, given);
  lt_walker walker = indexing == LT_SCATTER ? LT_WALK_SCATTER : LT_WALK_SCATTER_ADD;
  lt_job job;
  lt_job_begin_on(&job, ctx, lt_storage_device(plan->operands[LT_TABLE].storage));
  return lt_job_end(&job, scatter(&job, plan, walker, axis, given));
}
