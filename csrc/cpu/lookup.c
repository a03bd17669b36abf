/* A program over an 8-bit image has only 256 answers for each channel. If it is dear enough, those
 * are computed once and then looked up. */
#include "cpu/kernels.h"
#include "cpu/schedule.h"

#define BYTE_VALUES INT64_C(256)
#define MOST_CHANNELS 4
#define NO_CHANNEL (-1)

#define FEWEST_ELEMENTS (4 * BYTE_VALUES * MOST_CHANNELS)
#define SHORTEST_ROW 32
#define WIDEST_PIXEL 16
#define TILE_WIDTH 2048
#define GRAIN (16 * LT_KIB)

/* In cheap steps over float32. */
#define LOOKUP_COST 9
#define CAST_COST 2
#define GATHER_COST 2

typedef struct lookup {
  lt_tiling tiling;
  int source;  /* the operand */
  int channel; /* the one dimension along which the other inputs vary */
  _Alignas(64) char tables[MOST_CHANNELS * BYTE_VALUES * sizeof(lt_element)];
} lookup;

static bool varies_along(const lt_plan *plan, int operand, int dim) {
  return plan->shape[dim] > 1 && plan->operands[operand].strides[dim] != 0;
}

static bool find_roles(const lt_plan *plan, lookup *l) {
  l->source = 0;
  l->channel = NO_CHANNEL;
  for (int i = 1; i < plan->operand_count; i++) {
    int count = 0, dim = 0;
    for (int d = 0; d < plan->ndim; d++) {
      if (varies_along(plan, i, d)) count++, dim = d;
    }
    if (count == 0) continue;
    if (count == 1 && plan->shape[dim] <= MOST_CHANNELS) {
      if (l->channel != NO_CHANNEL && l->channel != dim) return false;
      l->channel = dim;
    } else {
      if (l->source || lt_dtype_size(plan->operands[i].dtype) > 1) return false;
      l->source = i;
    }
  }
  return l->source > 0;
}

static bool pays(const lt_program *program, int64_t source_step) {
  int64_t cost = source_step == 1 ? 0 : GATHER_COST, widest = 1;
  for (const lt_step *step = program->steps; step < program->steps + program->count; step++) {
    if (step->target > 0) return false;
    cost += lt_step_cost(step) * lt_dtype_size(step->dtype) / 4;
    widest = lt_max(widest, lt_dtype_size(step->dtype));
  }
  return cost + (widest > 1 ? CAST_COST : 0) >= LOOKUP_COST;
}

static void fill_tables(const lt_plan *plan, const lt_program *program, lookup *l) {
  uint8_t bytes[BYTE_VALUES];
  for (int i = 0; i < BYTE_VALUES; i++) bytes[i] = (uint8_t)i;
  lt_plan small = {2, plan->operand_count, {BYTE_VALUES, 1}};
  if (l->channel != NO_CHANNEL) small.shape[1] = plan->shape[l->channel];
  for (int i = 1; i < plan->operand_count; i++) {
    const lt_operand *own = &plan->operands[i];
    int64_t across = l->channel == NO_CHANNEL ? 0 : own->strides[l->channel];
    small.operands[i] = i == l->source ? (lt_operand){NULL, (char *)bytes, own->dtype, {1, 0}}
                                       : (lt_operand){NULL, own->data, own->dtype, {0, across}};
  }
  small.operands[0] = lt_plan_packed(&small, plan->operands[0].dtype, l->tables);
  lt_cpu_map(NULL, &small, program);
}

static void look_up_tiles(void *argument, int64_t begin, int64_t end) {
  const lookup *l = argument;
  const lt_plan *plan = l->tiling.plan;
  int64_t size = lt_dtype_size(plan->operands[0].dtype);
  lt_grid tables = {(char *)l->tables, size, l->channel == NO_CHANNEL ? 0 : BYTE_VALUES * size};
  LT_FOR_EACH_TILE (tile, &l->tiling, begin, end) {
    lt_cpu_loops()->look_up(lt_tile_grid(plan, tile.data, 0),
                            lt_tile_grid(plan, tile.data, l->source), tables, tile.shape[0],
                            tile.shape[1]);
  }
}

bool lt_cpu_look_up(lt_plan *plan, const lt_program *program) {
  lookup l;
  if (lt_plan_numel(plan) < FEWEST_ELEMENTS || !find_roles(plan, &l)) return false;
  int along = plan->shape[0] <= MOST_CHANNELS;
  int64_t step = lt_abs(plan->operands[l.source].strides[along]);
  if (plan->shape[along] < SHORTEST_ROW || step > WIDEST_PIXEL || !pays(program, step))
    return false;
  fill_tables(plan, program, &l);
  lt_plan_swap_dims(plan, 0, along);
  if (l.channel > 1) lt_plan_swap_dims(plan, 1, l.channel);
  lt_tiling_init_flat(&l.tiling, plan, TILE_WIDTH, MOST_CHANNELS);
  lt_share_tiles(&l.tiling, GRAIN, look_up_tiles, &l);
  return true;
}
