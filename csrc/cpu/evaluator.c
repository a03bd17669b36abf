#include "cpu/evaluator.h"

#include "cpu/cpu.h"

/* What the buffers of a longer program may take of the first-level cache. */
#define CACHE_SHARE (24 * LT_KIB)
#define SMALLEST_WORTHWHILE_TILE 256

/* Keeps buffers from starting in the same cache sets. */
#define PADDING 64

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
    int donor = n;
    while (donor-- > 0) {
      bool can_be_overwritten =
          lt_dtype_size(steps[donor].rounded) == lt_dtype_size(steps[n].rounded);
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
  int64_t nbytes = LT_BUFFER_BYTES;
  while (s->program->count > 1 && nbytes * s->buffer_count > CACHE_SHARE &&
         nbytes > SMALLEST_WORTHWHILE_TILE * widest) {
    nbytes /= 2;
  }
  while ((nbytes + PADDING) * s->buffer_count > LT_ARENA_BYTES) nbytes /= 2;
  s->numel = nbytes >> __builtin_ctzll((uint64_t)widest);
  s->pitch = nbytes + PADDING;
}

void lt_schedule_init(lt_schedule *s, const lt_plan *plan, const lt_program *program) {
  s->plan = plan;
  s->program = program;
  s->feed_count = s->buffer_count = 0;
  s->streamed = 0;
  for (int n = 0; n < program->count; n++) {
    const lt_step *step = &program->steps[n];
    for (int i = 0; i < lt_ops[step->op].arity; i++) {
      s->steps[n].inputs[i] = find_value(s, &step->inputs[i]);
    }
    s->steps[n].feeds_end = s->feed_count;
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

static char *buffer_of(lt_evaluator *e, int number) {
  return e->arena + number * e->schedule->pitch;
}

void lt_evaluator_init(lt_evaluator *e, const lt_schedule *s, int64_t numel) {
  e->loops = lt_cpu_loops();
  e->schedule = s;
  for (int f = 0; f < s->feed_count; f++) {
    const lt_input *input = s->feeds[f].input;
    e->held[f].source = NULL;
    if (input->origin != LT_FROM_NUMBER) continue;
    lt_cpu_repeat(input->dtype, buffer_of(e, s->feeds[f].buffer), &input->number, numel);
    e->values[LT_MAX_STEPS + f] = buffer_of(e, s->feeds[f].buffer);
  }
}

LT_INLINE void read_feed(lt_evaluator *e, int f, char *const *data, lt_area area) {
  const lt_feed *feed = &e->schedule->feeds[f];
  int index = feed->input->index;
  lt_grid source;
  if (feed->input->origin == LT_FROM_NUMBER) return;
  if (feed->input->origin == LT_FROM_STEP) {
    source = lt_packed_grid(e->values[index], area, feed->route.from);
  } else {
    source = lt_tile_grid(e->schedule->plan, data, index);
    if (source.data == e->held[f].source && area.width == e->held[f].area.width &&
        area.height <= e->held[f].area.height) {
      return;
    }
    e->held[f].source = source.data;
    e->held[f].area = area;
  }
  e->values[LT_MAX_STEPS + f] = lt_grid_is_direct(source, area, feed->route)
                                    ? source.data
                                    : lt_read_tile(e->loops, source, area, feed->route,
                                                   buffer_of(e, feed->buffer), &e->spare);
}

LT_INLINE void read_inputs(lt_evaluator *e, int n, char *const *data, lt_area area) {
  const lt_schedule *s = e->schedule;
  for (int f = n > 0 ? s->steps[n - 1].feeds_end : 0; f < s->steps[n].feeds_end; f++) {
    read_feed(e, f, data, area);
  }
  for (int i = 0; i < lt_ops[s->program->steps[n].op].arity; i++) {
    e->inputs[i] = e->values[s->steps[n].inputs[i]];
  }
}

LT_INLINE void run_step(lt_evaluator *e, int n, char *const *data, lt_area area) {
  const lt_schedule *s = e->schedule;
  const lt_step *step = &s->program->steps[n];
  int64_t count = area.width * area.height;
  bool is_stored = step->target != LT_NO_TARGET;
  lt_grid target = lt_tile_grid(s->plan, data, is_stored ? step->target : 0);
  lt_route route = {step->rounded, step->rounded,
                    s->plan->operands[is_stored ? step->target : 0].dtype};
  bool is_direct = is_stored && lt_grid_is_direct(target, area, route);
  bool is_streamed = is_direct && s->streamed >> step->target & 1;
  char *result = is_direct && !is_streamed ? target.data : buffer_of(e, s->steps[n].buffer);
  read_inputs(e, n, data, area);
  bool rounds = step->rounded != step->produced;
  lt_cpu_run(step->op, step->dtype, rounds ? e->spare.bytes : result, e->inputs, count);
  if (rounds) e->loops->cast[step->rounded][step->produced](result, &e->spare, count);
  e->values[n] = result;
  if (is_streamed) e->loops->stream(target.data, result, count * target.step);
  else if (is_stored && !is_direct)
    lt_write_tile(e->loops, target, area, route, result, &e->spare, &e->second_spare);
}

static void run_steps(lt_evaluator *e, int count, char *const *data, lt_area area) {
  for (int n = 0; n < count; n++) run_step(e, n, data, area);
}

void lt_evaluator_run(lt_evaluator *e, char *const *data, lt_area area) {
  run_steps(e, e->schedule->program->count, data, area);
}

void lt_evaluator_read(lt_evaluator *e, char *const *data, lt_area area) {
  int last = e->schedule->program->count - 1;
  run_steps(e, last, data, area);
  read_inputs(e, last, data, area);
}
