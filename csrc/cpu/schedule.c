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
  return memcmp(&a->number, &b->number, (size_t)lt_dtype_size(a->dtype)) == 0;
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
  s->feeds[s->feed_count] = (lt_feed){input, route, s->buffer_count++};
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
    last_reader[n] = n;
    for (int i = 0; i < lt_ops[steps[n].op].arity; i++) {
      if (steps[n].inputs[i].origin == LT_FROM_STEP) last_reader[steps[n].inputs[i].index] = n;
    }
  }
  for (int n = 0; n < count; n++) {
    /* A chain's results are written out only when all of it has run. */
    bool needs_none = s->steps[n].is_linked && s->links[n].store == LT_NOWHERE;
    if (needs_none || (s->steps[n].is_linked && steps[n].target != LT_NO_TARGET))
      last_reader[n] = count;
    if (needs_none) continue;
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
    busy -= (input->origin == LT_FROM_NUMBER || passes_through) && !feed->is_spread;
  }
  int64_t nbytes = LT_BUFFER_BYTES;
  while (s->program->count > 1 && nbytes * busy > CACHE_SHARE &&
         nbytes > SMALLEST_WORTHWHILE_TILE * widest) {
    nbytes /= 2;
  }
  while ((nbytes + LT_BUFFER_PADDING) * s->buffer_count > LT_ARENA_BYTES) nbytes /= 2;
  s->numel = nbytes >> __builtin_ctzll((uint64_t)widest);
  s->pitch = nbytes + LT_BUFFER_PADDING;
}

void lt_schedule_init(lt_schedule *s, const lt_plan *plan, const lt_program *program, bool folds) {
  s->plan = plan;
  s->program = program;
  s->feed_count = s->buffer_count = 0;
  s->streamed = 0;
  for (int n = 0; n < program->count; n++) {
    const lt_step *step = &program->steps[n];
    for (int i = 0; i < lt_ops[step->op].arity; i++) {
      s->steps[n].inputs[i] = (uint8_t)find_value(s, &step->inputs[i]);
    }
    s->steps[n].feeds_end = s->feed_count;
    s->steps[n].is_linked = false;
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

int64_t lt_program_grain(const lt_program *program) {
  /* Half of what one cheap step costs is its pass over memory. */
  static const int costs[] = {[LT_COST_CHEAP] = 1, [LT_COST_DEAR] = 7, [LT_COST_LIBM] = 15};
  int cost = 1;
  for (int n = 0; n < program->count; n++) cost += costs[lt_ops[program->steps[n].op].cost];
  return lt_max(64 * LT_KIB / cost, 2 * LT_KIB);
}
