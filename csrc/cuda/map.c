/* Elementwise programs, copies and folds. */
#include "cuda/compute.h"
#include "cuda/walk.h"

#define PACK_BYTES 16

/* More would only make long code longer to compile. */
#define MOST_LANES_WHEN_LONG 4
#define LONG_PROGRAM 4

/* A tile that is mostly empty costs more than scattered reads do. */
#define SMALLEST_TILED 16

/* Enough blocks to fill a large card twice over. No card is asked, so every one adds alike. */
#define BLOCKS_WANTED 2048
#define MOST_CHUNKS 65535

/* The packs that one thread folds: enough to pay for meeting the others, and few enough to keep
 * the rounding of a sum small. */
#define FEWEST_IN_GROUP 4
#define FEWEST_IN_CHUNK 16
#define MOST_IN_CHUNK 1024

static int choose_lanes(const lt_plan *plan, int first_operand, const lt_program *program) {
  int64_t widest = 1;
  for (int i = first_operand; i < plan->operand_count; i++) {
    widest = lt_max(widest, lt_dtype_size(plan->operands[i].dtype));
  }
  bool is_long = program->count > LONG_PROGRAM;
  for (int s = 0; s < program->count; s++) {
    is_long |= lt_ops[program->steps[s].op].cost != LT_COST_CHEAP;
  }
  int lanes = PACK_BYTES >> __builtin_ctzll((uint64_t)widest);
  return is_long && lanes > MOST_LANES_WHEN_LONG ? MOST_LANES_WHEN_LONG : lanes;
}

/* Gives the operands that run along another dimension than the first, and makes that the second. */
static uint32_t turn_for_tiles(lt_plan *plan) {
  if (plan->shape[0] < SMALLEST_TILED || plan->shape[1] == 1) return 0;
  uint32_t crossing = 0;
  for (int i = 1; i < plan->operand_count; i++) {
    int across = lt_plan_fastest_dim(plan, i);
    if (across == 0 || plan->shape[across] < SMALLEST_TILED || (crossing && across != 1)) continue;
    lt_plan_swap_dims(plan, 1, across);
    crossing |= 1U << i;
  }
  return crossing;
}

lt_status lt_cuda_map(lt_context *ctx, lt_plan *plan, const lt_program *program) {
  lt_walking w;
  uint32_t crossing = turn_for_tiles(plan);
  lt_walking_init(&w, plan, crossing ? LT_WALK_MAP_TILES : LT_WALK_MAP,
                  choose_lanes(plan, 0, program));
  lt_walking_set_program(&w, program);
  w.head.crossing = crossing;
  return lt_walking_run(ctx, &w);
}

lt_status lt_cuda_convert(lt_context *ctx, lt_plan *plan) {
  lt_operand *target = &plan->operands[0], *source = &plan->operands[1];
  if (target->dtype == source->dtype) target->dtype = source->dtype = lt_bits_dtype(target->dtype);
  lt_step step = lt_identity_step(target->dtype, LT_FROM_OPERAND, 1);
  step.target = 0;
  return lt_cuda_map(ctx, plan, &(lt_program){&step, 1});
}

lt_status lt_cuda_fill(lt_context *ctx, lt_plan *plan, const lt_element *value) {
  plan->operands[0].dtype = lt_bits_dtype(plan->operands[0].dtype);
  lt_step step = lt_identity_step(plan->operands[0].dtype, LT_FROM_NUMBER, 0);
  step.target = 0;
  step.inputs[0].number = *value;
  return lt_cuda_map(ctx, plan, &(lt_program){&step, 1});
}

static uint64_t identity_of(lt_op fold, lt_dtype dtype) {
  lt_scalar value = lt_scalar_real(fold == LT_OP_add       ? 0
                                   : fold == LT_OP_mul     ? 1
                                   : fold == LT_OP_minimum ? INFINITY
                                   : dtype == LT_BOOL      ? 0
                                                           : -INFINITY);
  uint64_t bits = 0;
  lt_scalar_cast(value, dtype, &bits);
  return bits;
}

static bool is_folded(const lt_plan *plan, int dim) { return plan->operands[0].strides[dim] == 0; }

static void separate_dims(lt_walking *w) {
  const lt_plan *plan = w->plan;
  lt_walk *head = &w->head;
  head->folds_first = is_folded(plan, 0);
  head->ndim = 1;
  for (int is_alike = 1; is_alike >= 0; is_alike--) {
    head->split = head->ndim;
    for (int d = 1; d < plan->ndim; d++) {
      if (plan->shape[d] == 1 || (is_folded(plan, d) == head->folds_first) != is_alike) continue;
      w->dims[head->ndim++] = d;
    }
  }
  int64_t first = lt_walking_count(w, 0, head->split);
  int64_t second = lt_walking_count(w, head->split, head->ndim);
  head->count = head->folds_first ? second : first;
  head->folded_count = head->folds_first ? first : second;
}

/* Gives the number of blocks that cover the results once. */
static int64_t share_out(lt_walk *head) {
  int beside = head->folds_first ? 0 : (int)lt_min(lt_log_above(head->count), LT_WARP_LOG);
  head->group_log =
      (int)lt_min(lt_log_above(head->folded_count / FEWEST_IN_GROUP), LT_BLOCK_LOG - beside);
  int64_t blocks = lt_ceil_div(head->count, LT_BLOCK_THREADS >> head->group_log);
  int64_t each = head->folded_count >> head->group_log;
  int64_t chunks = lt_max(lt_min(BLOCKS_WANTED / blocks, each / FEWEST_IN_CHUNK),
                          lt_min(lt_ceil_div(each, MOST_IN_CHUNK), MOST_CHUNKS));
  head->chunk_length = lt_round_up(lt_ceil_div(head->folded_count, lt_max(chunks, 1)),
                                   INT64_C(1) << head->group_log);
  return blocks;
}

/* Each chunk's results go to a packed row of their own, and then the rows are folded. */
static lt_status fold_in_chunks(lt_job *job, lt_plan *plan, lt_walking *w, int64_t blocks,
                                int64_t chunks) {
  lt_plan rows = {plan->ndim, 2, .operands = {plan->operands[0], plan->operands[0]}};
  lt_operand *partial = &rows.operands[1];
  int64_t size = lt_dtype_size(partial->dtype), shape[] = {chunks, 1};
  int along = 0;
  for (int d = 0; d < plan->ndim; d++) {
    rows.shape[d] = is_folded(plan, d) ? 1 : plan->shape[d];
    partial->strides[d] = is_folded(plan, d) ? 0 : shape[1] * size;
    shape[1] *= rows.shape[d];
    if (is_folded(plan, d)) along = d;
  }
  lt_tensor partials;
  LT_TRY(lt_job_temporary(job, partial->dtype, 2, shape, &partials));
  partial->storage = partials.storage;
  partial->data = lt_tensor_data(&partials);
  plan->operands[0] = *partial;
  w->head.chunk_stride = shape[1] * size;
  LT_TRY(lt_walking_launch(job->ctx, w, blocks, chunks));
  rows.shape[along] = chunks;
  partial->strides[along] = w->head.chunk_stride;
  lt_plan_follow(&rows, 1);
  lt_step step = lt_identity_step(partial->dtype, LT_FROM_OPERAND, 1);
  return lt_cuda_reduce(job->ctx, &rows, &(lt_program){&step, 1}, (lt_op)w->key.fold);
}

lt_status lt_cuda_reduce(lt_context *ctx, lt_plan *plan, const lt_program *program, lt_op fold) {
  lt_walking w;
  lt_walking_init(&w, plan, LT_WALK_FOLD, choose_lanes(plan, 1, program));
  lt_walking_set_program(&w, program);
  w.written |= 1;
  w.key.fold = (uint8_t)fold;
  w.head.identity = identity_of(fold, plan->operands[0].dtype);
  separate_dims(&w);
  int64_t blocks = share_out(&w.head);
  int64_t chunks = lt_ceil_div(w.head.folded_count, w.head.chunk_length);
  if (chunks == 1) return lt_walking_launch(ctx, &w, blocks, 1);
  lt_job job;
  lt_job_begin_on(&job, ctx, lt_storage_device(plan->operands[0].storage));
  return lt_job_end(&job, fold_in_chunks(&job, plan, &w, blocks, chunks));
}
