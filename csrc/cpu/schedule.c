#include "cpu/schedule.h"

/* What the buffers of a longer program may take of the first-level cache. */
#define CACHE_SHARE (24 * LT_KIB)
#define SMALLEST_WORTHWHILE_TILE 256

static bool needs_no_cast(lt_route route) {
  return route.from == route.via && route.via == route.to;
}

static bool feeds_alike(const lt_input *a, const lt_input *b) {
  if (a->origin != b->origin || a->dtype != b->dtype) return false;
  if (a->origin != LT_FROM_NUMBER) return a->index == b->index && a->rounded == b->rounded;
  return lt_are_same_number(a, b);
}

/* Gives the number of the value that the input reads. */
static int find_value(lt_schedule *s, const lt_input *input) {
  lt_route route = {input->dtype, input->rounded, input->dtype};
  if (input->origin == LT_FROM_OPERAND) route.from = s->plan->operands[input->index].dtype;
  if (input->origin == LT_FROM_STEP) {
    route.from = s->program->steps[input->index].rounded;
    if (needs_no_cast(route)) return input->index;
  }
  for (int f = 0; f < s->feed_count; f++) {
    if (feeds_alike(s->feeds[f].input, input)) return LT_MAX_STEPS + f;
  }
  s->feeds[s->feed_count] = (lt_feed){input, route};
  return LT_MAX_STEPS + s->feed_count++;
}

static int64_t stored_size(const lt_schedule *s, int n) {
  return lt_dtype_size(s->steps[n].is_linked ? LT_FLOAT32 : s->program->steps[n].rounded);
}

/* A step takes over the buffer of a value that nothing reads after it. */
static void assign_step_buffers(lt_schedule *s) {
  const lt_step *steps = s->program->steps;
  int count = s->program->count, last_reader[LT_MAX_STEPS];
  for (int n = 0; n < count; n++) {
    /* A chain's results are written out only when all of it has run. */
    bool is_held = s->steps[n].is_linked && steps[n].target != LT_NO_TARGET;
    last_reader[n] = is_held || !s->steps[n].needs_buffer ? count : s->steps[n].last_reader;
    if (!s->steps[n].needs_buffer) continue;
    int donor = n;
    while (donor-- > 0) {
      bool can_be_overwritten = stored_size(s, donor) == stored_size(s, n);
      if (last_reader[donor] < n || (last_reader[donor] == n && can_be_overwritten)) break;
    }
    s->steps[n].buffer = donor < 0 ? s->buffer_count++ : s->steps[donor].buffer;
    if (donor >= 0) last_reader[donor] = count;
  }
}

static void choose_tile_size(lt_schedule *s) {
  int64_t widest = 1;
  for (int i = 0; i < s->plan->operand_count; i++) {
    widest = lt_max(widest, lt_dtype_size(s->plan->operands[i].dtype));
  }
  for (int n = 0; n < s->program->count; n++) {
    widest = lt_max(widest, lt_dtype_size(s->program->steps[n].dtype));
  }
  int busy = s->buffer_count; /* but for what chains alone read where it lies */
  for (const lt_feed *feed = s->feeds; feed < s->feeds + s->feed_count; feed++) {
    const lt_input *input = feed->input;
    bool passes_through = input->origin == LT_FROM_OPERAND && needs_no_cast(feed->route) &&
                          lt_plan_is_packed(s->plan, input->index);
    busy -= passes_through && !feed->is_spread;
  }
  int64_t nbytes = LT_BUFFER_BYTES;
  while (s->program->count > 1 && nbytes * busy > CACHE_SHARE &&
         nbytes > SMALLEST_WORTHWHILE_TILE * widest) {
    nbytes /= 2;
  }
  int64_t room = LT_ARENA_BYTES - (int64_t)s->block_count * LT_LARGEST_BLOCK;
  while ((nbytes + LT_BUFFER_PADDING) * s->buffer_count > room) nbytes /= 2;
  s->numel = nbytes >> __builtin_ctzll((uint64_t)widest);
  s->pitch = nbytes + LT_BUFFER_PADDING;
}

void lt_schedule_init(lt_schedule *s, const lt_plan *plan, const lt_program *program, bool folds) {
  s->plan = plan;
  s->program = program;
  s->feed_count = s->buffer_count = s->block_count = 0;
  s->streamed = 0;
  for (int n = 0; n < program->count; n++) {
    const lt_step *step = &program->steps[n];
    lt_scheduled_step *own = &s->steps[n];
    for (int i = 0, arity = lt_ops[step->op].arity; i < arity; i++) {
      own->inputs[i] = (uint8_t)find_value(s, &step->inputs[i]);
      if (step->inputs[i].origin != LT_FROM_STEP) continue;
      s->steps[step->inputs[i].index].reads++;
      s->steps[step->inputs[i].index].last_reader = n;
    }
    own->feeds_end = s->feed_count;
    own->reads = 0;
    own->last_reader = n;
    own->is_linked = false;
    own->needs_buffer = true;
  }
  int64_t most_buffers = LT_ARENA_BYTES / (LT_LARGEST_BLOCK + LT_BUFFER_PADDING);
  s->may_have_chains = program->count > 1 && program->count + s->feed_count <= most_buffers;
  if (s->may_have_chains) lt_schedule_chains(s, program->count - folds);
  for (int n = 0; n < program->count; n++) {
    for (int i = 0; !s->steps[n].is_linked && i < lt_ops[program->steps[n].op].arity; i++) {
      int value = s->steps[n].inputs[i];
      if (value >= LT_MAX_STEPS) s->feeds[value - LT_MAX_STEPS].is_spread = true;
    }
  }
  for (lt_feed *feed = s->feeds; feed < s->feeds + s->feed_count; feed++) {
    bool needs_block = feed->input->origin == LT_FROM_NUMBER && !feed->is_spread;
    feed->buffer = needs_block ? -++s->block_count : s->buffer_count++;
  }
  assign_step_buffers(s);
  choose_tile_size(s);
}

bool lt_schedule_reads_directly(const lt_schedule *s, lt_area area) {
  for (const lt_feed *feed = s->feeds; feed < s->feeds + s->feed_count; feed++) {
    if (feed->input->origin != LT_FROM_OPERAND) continue;
    const int64_t *strides = s->plan->operands[feed->input->index].strides;
    if (!lt_grid_is_direct((lt_grid){NULL, strides[0], strides[1]}, area, feed->route))
      return false;
  }
  return s->program->count == 1;
}

bool lt_schedule_is_one_chain(const lt_schedule *s) {
  const lt_plan *plan = s->plan;
  bool holds = s->steps[0].is_linked && s->steps[0].chain.link_count == s->program->count;
  for (int i = 0; holds && i < plan->operand_count; i++) {
    holds = plan->operands[i].dtype == LT_FLOAT32 && lt_plan_is_packed(plan, i);
  }
  for (int f = 0; holds && f < s->feed_count; f++) holds = needs_no_cast(s->feeds[f].route);
  return holds && !s->streamed;
}

int lt_step_cost(const lt_step *step) {
  static const int costs[] = {[LT_COST_CHEAP] = 1, [LT_COST_DEAR] = 7, [LT_COST_LIBM] = 15};
  lt_op op = step->op;
  bool divides = op == LT_OP_div || op == LT_OP_reciprocal || op == LT_OP_sqrt || op == LT_OP_rsqrt;
  return divides ? 3 : costs[lt_ops[op].cost];
}

int64_t lt_program_grain(const lt_program *program) {
  int cost = 1; /* the pass over memory */
  for (int n = 0; n < program->count; n++) cost += lt_step_cost(&program->steps[n]);
  return lt_max(64 * LT_KIB / cost, 2 * LT_KIB);
}
