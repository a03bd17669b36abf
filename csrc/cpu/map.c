/* Runs a program over a plan. Short ones have two short cuts. */
#include "cpu/cpu.h"
#include "cpu/evaluator.h"
#include "cpu/kernels.h"

#define UNBUFFERED_TILE (8 * LT_KIB)
#define STRIP_BYTES 2048
#define LONG_ROW_BYTES 512
#define ROWS_AT_ONCE 512
#define MOST_ROW_STEPS 8

/* About the most cache that one core can use. The size that a system reports is often a whole
 * chip's. */
#define STREAM_FROM (32 * LT_MIB)
#define STREAMED_TILE 128 /* so small that one's reads overlap the writes of the one before */

LT_NOINLINE static void run_in_blocks(lt_map_loop *loop, lt_op op, lt_dtype dtype, void *out,
                                      const void *const *inputs, int64_t count) {
  int64_t size = lt_dtype_size(dtype), tail = count * size % LT_LIBM_BLOCK;
  int64_t whole = count * size - tail, block = size == 4 ? LT_LIBM_BLOCK / 4 : LT_LIBM_BLOCK / 8;
  if (whole > 0) loop(out, inputs, count & -block);
  if (tail == 0) return;
  /* Any bytes would do, but ordinary values keep the library off its slow paths. */
  _Alignas(LT_LIBM_BLOCK) char padded[LT_MAX_INPUTS][LT_LIBM_BLOCK];
  const void *tails[LT_MAX_INPUTS];
  for (int i = 0; i < lt_ops[op].arity; i++) {
    memset(padded[i], 0x3f, LT_LIBM_BLOCK);
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it forgets the arity */
    tails[i] = memcpy(padded[i], (const char *)inputs[i] + whole, (size_t)tail);
  }
  loop(padded[0], tails, block);
  memcpy((char *)out + whole, padded[0], (size_t)tail);
}

void lt_cpu_run(lt_op op, lt_dtype dtype, void *out, const void *const *inputs, int64_t count) {
  lt_map_loop *loop = lt_cpu_loops()->typed[dtype]->map[op];
  if (lt_ops[op].cost != LT_COST_LIBM || !lt_dtype_is_float(dtype)) loop(out, inputs, count);
  else run_in_blocks(loop, op, dtype, out, inputs, count);
}

typedef struct task {
  lt_tiling tiling;
  const lt_step *map;
  const lt_program *program;
  lt_schedule schedule;
} task;

static void map_tiles(void *argument, int64_t begin, int64_t end) {
  const task *t = argument;
  lt_evaluator evaluator;
  lt_evaluator_init(&evaluator, &t->schedule, t->tiling.extent[0] * t->tiling.extent[1]);
  LT_FOR_EACH_TILE (tile, &t->tiling, begin, end) {
    lt_evaluator_run(&evaluator, tile.data, lt_tile_area(&tile));
  }
  if (t->schedule.streamed) lt_end_streaming();
}

/* With nothing to gather or cast, a tile is a long row. An input that is constant along it is
 * spread over only a short strip, which leaves the first-level cache to the others. */
static void map_unbuffered(void *argument, int64_t begin, int64_t end) {
  const task *t = argument;
  const lt_step *map = t->map;
  int arity = lt_ops[map->op].arity;
  _Alignas(64) char constants[LT_MAX_INPUTS][STRIP_BYTES];
  const void *inputs[LT_MAX_INPUTS], *spread[LT_MAX_INPUTS] = {NULL};
  int64_t steps[LT_MAX_INPUTS], strip = t->tiling.extent[0];
  for (int i = 0; i < arity; i++) {
    const lt_input *input = &map->inputs[i];
    steps[i] =
        input->origin == LT_FROM_NUMBER ? 0 : t->tiling.plan->operands[input->index].strides[0];
    if (steps[i] == 0) strip = lt_min(strip, STRIP_BYTES / lt_dtype_size(map->dtype));
  }
  LT_FOR_EACH_TILE (tile, &t->tiling, begin, end) {
    for (int64_t x = 0; x < tile.shape[0]; x += strip) {
      for (int i = 0; i < arity; i++) {
        const lt_input *input = &map->inputs[i];
        const char *own = input->origin == LT_FROM_NUMBER ? input->number.bytes
                                                          : tile.data[input->index] + x * steps[i];
        inputs[i] = steps[i] == 0 ? constants[i] : own;
        if (steps[i] != 0 || spread[i] == own) continue;
        lt_cpu_repeat(input->dtype, constants[i], spread[i] = own, strip);
      }
      lt_cpu_run(map->op, map->dtype, tile.data[0] + x * lt_dtype_size(map->produced), inputs,
                 lt_min(strip, tile.shape[0] - x));
    }
  }
}

/* Whether it is one step with no casts, over long rows that are packed or constant. */
static bool needs_no_buffer(const lt_plan *plan, const lt_program *program) {
  const lt_step *map = program->steps;
  const lt_operand *target = &plan->operands[0];
  int64_t row = plan->shape[1] == 1 ? INT64_MAX : plan->shape[0] * lt_dtype_size(map->dtype);
  bool holds = program->count == 1 && row >= LONG_ROW_BYTES && map->produced == map->rounded &&
               map->rounded == target->dtype && target->strides[0] == lt_dtype_size(target->dtype);
  for (int i = 0; holds && i < lt_ops[map->op].arity; i++) {
    const lt_input *input = &map->inputs[i];
    if (input->origin == LT_FROM_NUMBER) continue;
    const lt_operand *operand = &plan->operands[input->index];
    holds = operand->dtype == input->rounded && input->rounded == input->dtype &&
            (operand->strides[0] == 0 ? row >= STRIP_BYTES
                                      : operand->strides[0] == lt_dtype_size(input->dtype));
  }
  return holds;
}

/* Each step goes over the rows where they lie. */
static void map_short_rows(void *argument, int64_t begin, int64_t end) {
  const task *t = argument;
  const lt_plan *plan = t->tiling.plan;
  const lt_typed_loops *loops = lt_cpu_loops()->typed[LT_FLOAT32];
  float constants[LT_MAX_INPUTS][LT_SHORT_ROW],
      buffers[MOST_ROW_STEPS][ROWS_AT_ONCE * LT_SHORT_ROW];
  lt_grid results[MOST_ROW_STEPS], grids[1 + LT_MAX_INPUTS];
  LT_FOR_EACH_TILE (tile, &t->tiling, begin, end) {
    for (int n = 0; n < t->program->count; n++) {
      const lt_step *step = &t->program->steps[n];
      grids[0] = results[n] = step->target == LT_NO_TARGET
                                  ? lt_packed_grid(buffers[n], lt_tile_area(&tile), LT_FLOAT32)
                                  : lt_tile_grid(plan, tile.data, step->target);
      for (int i = 0; i < lt_ops[step->op].arity; i++) {
        const lt_input *input = &step->inputs[i];
        for (int x = 0; x < LT_SHORT_ROW; x++)
          memcpy(&constants[i][x], &input->number, sizeof(float));
        grids[1 + i] = input->origin == LT_FROM_STEP ? results[input->index]
                       : input->origin == LT_FROM_OPERAND
                           ? lt_tile_grid(plan, tile.data, input->index)
                           : (lt_grid){(char *)constants[i], sizeof(float), 0};
      }
      loops->rows[step->op](grids, tile.shape[0], tile.shape[1]);
    }
  }
}

/* Attributes inside vertices are best computed where they lie, unless there is so much to do that
 * gathering them pays. */
static bool suits_row_loops(lt_plan *plan, const lt_program *program) {
  bool has_short_rows = plan->shape[0] <= LT_SHORT_ROW, is_column = plan->shape[1] == 1;
  if ((!has_short_rows && !is_column) || program->count > MOST_ROW_STEPS) return false;
  int gapped = 0;
  for (int i = 0; i < plan->operand_count; i++) {
    const lt_operand *operand = &plan->operands[i];
    int64_t step = operand->strides[!is_column], row = (is_column ? 1 : plan->shape[0]) * 4;
    if (operand->dtype != LT_FLOAT32 || (!is_column && operand->strides[0] != 4)) return false;
    gapped += lt_abs(step) > row;
  }
  if (gapped < program->count) return false;
  for (const lt_step *step = program->steps; step < program->steps + program->count; step++) {
    if (step->rounded != step->dtype || !lt_cpu_loops()->typed[step->dtype]->rows[step->op])
      return false;
    for (int i = 0; i < lt_ops[step->op].arity; i++) {
      if (step->inputs[i].rounded != LT_FLOAT32) return false;
    }
  }
  if (is_column) lt_plan_swap_dims(plan, 0, 1);
  return true;
}

/* Writing through the cache first reads what it will overwrite. Going past it saves that, but is
 * slower for a result that would have stayed there, or that is read anyway. */
static bool is_worth_streaming(const lt_plan *plan, int target) {
  int64_t nbytes = lt_plan_numel(plan) * lt_dtype_size(plan->operands[target].dtype);
  if (nbytes < STREAM_FROM || !lt_plan_is_packed(plan, target)) return false;
  for (int i = 0; i < plan->operand_count; i++) {
    if (i != target && plan->operands[i].data == plan->operands[target].data) return false;
  }
  return true;
}

lt_status lt_cpu_map(lt_context *ctx, lt_plan *plan, const lt_program *program) {
  if (lt_cpu_look_up(plan, program)) return LT_OK;
  int64_t grain = lt_program_grain(program);
  task t;
  t.map = program->steps;
  t.program = program;
  if (suits_row_loops(plan, program)) {
    lt_tiling_init_flat(&t.tiling, plan, plan->shape[0],
                        program->count > 1 ? ROWS_AT_ONCE : UNBUFFERED_TILE / LT_SHORT_ROW);
    lt_share_tiles(&t.tiling, grain / 2, map_short_rows, &t);
    return LT_OK;
  }
  uint32_t streamed = 0;
  for (int n = 0; n < program->count; n++) {
    int target = program->steps[n].target;
    if (target != LT_NO_TARGET && is_worth_streaming(plan, target)) streamed |= 1U << target;
  }
  if (!streamed && needs_no_buffer(plan, program)) {
    lt_tiling_init_flat(&t.tiling, plan, lt_min(grain, UNBUFFERED_TILE), 1);
    lt_share_tiles(&t.tiling, grain, map_unbuffered, &t);
    return LT_OK;
  }
  lt_schedule_init(&t.schedule, plan, program, false);
  t.schedule.streamed = streamed;
  bool is_cheap_line =
      program->count == 1 && plan->shape[1] == 1 && lt_step_cost(program->steps) == 1;
  if (lt_schedule_is_one_chain(&t.schedule))
    lt_tiling_init_flat(&t.tiling, plan, lt_min(grain, UNBUFFERED_TILE), 1);
  else lt_cut_tiles(&t.tiling, plan, streamed && is_cheap_line ? STREAMED_TILE : t.schedule.numel);
  lt_share_tiles(&t.tiling, program->count > 1 ? grain : grain / 2, map_tiles, &t);
  return LT_OK;
}
