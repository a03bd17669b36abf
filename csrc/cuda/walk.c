#include "cuda/walk.h"

/* Leaves room for the threads that fill up a block, and for the ends of tiles. */
#define NARROW_LIMIT (INT32_MAX - 64 * LT_KIB)

void lt_walking_init(lt_walking *restrict w, const lt_plan *plan, lt_walker walker, int lanes) {
  w->plan = plan;
  w->head = (lt_walk){.width = plan->shape[0], .height = plan->shape[1], .ndim = 1};
  w->dims[0] = 0;
  for (int d = 1; d < plan->ndim; d++) {
    if (plan->shape[d] > 1) w->dims[w->head.ndim++] = d;
  }
  w->written = 0;
  memset(&w->key, 0, offsetof(lt_walk_key, steps));
  w->key.walker = (uint8_t)walker;
  w->key.lanes = (uint8_t)lanes;
  w->key.operand_count = (uint8_t)plan->operand_count;
  for (int i = 0; i < plan->operand_count; i++) w->key.dtypes[i] = (uint8_t)plan->operands[i].dtype;
}

void lt_walking_set_program(lt_walking *restrict w, const lt_program *program) {
  lt_walk_key *key = &w->key;
  key->step_count = (uint8_t)program->count;
  for (int s = 0; s < program->count; s++) {
    const lt_step *step = &program->steps[s];
    key->steps[s] =
        (lt_step_key){step->op, step->dtype, step->produced, step->rounded, (int8_t)step->target};
    if (step->target != LT_NO_TARGET) w->written |= 1U << step->target;
    for (int i = 0; i < lt_ops[step->op].arity; i++) {
      const lt_input *input = &step->inputs[i];
      bool is_number = input->origin == LT_FROM_NUMBER;
      key->steps[s].inputs[i].origin = (uint8_t)input->origin;
      key->steps[s].inputs[i].index = is_number ? key->number_count : (uint8_t)input->index;
      key->steps[s].inputs[i].rounded = (uint8_t)input->rounded;
      key->steps[s].inputs[i].dtype = (uint8_t)input->dtype;
      if (!is_number) continue;
      w->numbers[key->number_count] = 0;
      LT_FOR_SIZE(lt_dtype_size(input->dtype),
                  memcpy(&w->numbers[key->number_count++], &input->number, SIZE));
    }
  }
}

static int64_t size_of(const lt_walking *w, int d) {
  int64_t size = w->plan->shape[w->dims[d]];
  bool is_tiled = w->key.walker == LT_WALK_MAP_TILES;
  if (d > is_tiled) return size;
  unsigned unit = d == 1 ? LT_TILE_ROWS : w->key.lanes * (is_tiled ? LT_TILE_PACKS : 1);
  return (size + unit - 1) >> __builtin_ctz(unit);
}

int64_t lt_walking_count(const lt_walking *w, int first, int end) {
  int64_t count = 1;
  for (int d = first; d < end; d++) count *= size_of(w, d);
  return count;
}

LT_INLINE bool is_narrow(const lt_walking *w, int ndim) {
  const lt_plan *plan = w->plan;
  int64_t numel = 1;
  for (int d = 0; d < ndim; d++) numel *= plan->shape[w->dims[d]];
  bool fits = ndim <= LT_NARROW_DIMS && numel <= NARROW_LIMIT;
  for (int i = 0; fits && i < plan->operand_count; i++) {
    int64_t reach = 0;
    for (const int *d = w->dims; d < w->dims + ndim; d++) {
      reach += (plan->shape[*d] - 1) * lt_abs(plan->operands[i].strides[*d]);
    }
    fits = reach <= NARROW_LIMIT;
  }
  return fits;
}

/* For dividends under 2^31, as Granlund and Montgomery do it. */
static lt_walk_dim describe_divisor(int64_t size) {
  uint32_t shift = size == 1 ? 0 : 64 - (uint32_t)__builtin_clzll((uint64_t)size - 1);
  uint64_t excess = (UINT64_C(1) << shift) - (uint64_t)size;
  return (lt_walk_dim){size, (uint32_t)((excess << 32) / (uint64_t)size + 1), shift};
}

/* As `walk` in kernels/walk.cuh lays it out, once the counts are known. */
typedef struct parameter {
  lt_walk head;
  int64_t words[2 * LT_WIDE_DIMS + LT_MAX_OPERANDS * (1 + LT_WIDE_DIMS) + LT_MAX_NUMBERS + 1];
} parameter;

_Static_assert(sizeof(parameter) <= 4 * LT_KIB, "older drivers take no more");

LT_INLINE void fill_parameter(const lt_walking *w, int ndim, parameter *restrict out) {
  const lt_plan *plan = w->plan;
  int64_t room = w->key.is_wide ? LT_WIDE_DIMS : LT_NARROW_DIMS;
  int64_t *operands = out->words + 2 * room, *numbers = operands + plan->operand_count * (1 + room);
  out->head = w->head;
  memset(out->words, 0, (size_t)(numbers + w->key.number_count + 1 - out->words) * sizeof(int64_t));
  for (int d = 0; d < ndim; d++) {
    bool is_divisor = !w->key.is_wide && d + 1 < ndim;
    ((lt_walk_dim *)out->words)[d] =
        is_divisor ? describe_divisor(size_of(w, d)) : (lt_walk_dim){size_of(w, d), 0, 0};
  }
  for (int i = 0; i < plan->operand_count; i++, operands += 1 + room) {
    operands[0] = (intptr_t)plan->operands[i].data;
    for (int d = 0; d < ndim; d++) operands[1 + d] = plan->operands[i].strides[w->dims[d]];
  }
  for (int i = 0; i < w->key.number_count; i++) numbers[i] = (int64_t)w->numbers[i];
}

lt_status lt_walking_launch(lt_context *ctx, lt_walking *w, int64_t blocks_across,
                            int64_t blocks_down) {
  const lt_plan *plan = w->plan;
  parameter arguments;
  LT_FOR_NDIM(w->head.ndim, {
    w->key.is_wide = !is_narrow(w, NDIM);
    fill_parameter(w, NDIM, &arguments);
  });
  lt_access accesses[LT_MAX_OPERANDS + 1];
  for (int i = 0; i < plan->operand_count; i++) {
    accesses[i] = (lt_access){plan->operands[i].storage, w->written >> i & 1};
  }
  accesses[plan->operand_count].storage = NULL;
  size_t size = offsetof(lt_walk_key, steps) + w->key.step_count * sizeof(lt_step_key);
  return lt_launch_generated(ctx, &(lt_kernel_key){&w->key, size, lt_write_walk_source},
                             blocks_across, blocks_down, &arguments, accesses);
}

lt_status lt_walking_run(lt_context *ctx, lt_walking *w) {
  w->head.count = lt_walking_count(w, 0, w->head.ndim);
  bool is_tiled = w->key.walker == LT_WALK_MAP_TILES;
  return lt_walking_launch(
      ctx, w, is_tiled ? w->head.count : lt_ceil_div(w->head.count, LT_BLOCK_THREADS), 1);
}
