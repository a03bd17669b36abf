#include "cpu/evaluator.h"

#include "cpu/cpu.h"

static char *buffer_of(lt_evaluator *e, int number) {
  return e->arena + (number < 0 ? LT_ARENA_BYTES + (int64_t)number * LT_LARGEST_BLOCK
                                : number * e->schedule->pitch);
}

void lt_evaluator_init(lt_evaluator *e, const lt_schedule *s, int64_t numel) {
  e->loops = lt_cpu_loops();
  e->schedule = s;
  for (int f = 0; f < s->feed_count; f++) {
    const lt_input *input = s->feeds[f].input;
    e->held[f].source = NULL;
    if (input->origin != LT_FROM_NUMBER) continue;
    int64_t block = s->may_have_chains ? LT_LARGEST_BLOCK / lt_dtype_size(input->dtype) : 0;
    lt_cpu_repeat(input->dtype, buffer_of(e, s->feeds[f].buffer), &input->number,
                  lt_max(s->feeds[f].is_spread ? numel : 0, block));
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

/* For the steps from `first` up to `end`. */
LT_INLINE void read_feeds(lt_evaluator *e, int first, int end, char *const *data, lt_area area) {
  const lt_scheduled_step *steps = e->schedule->steps;
  for (int f = first > 0 ? steps[first - 1].feeds_end : 0; f < steps[end - 1].feeds_end; f++) {
    read_feed(e, f, data, area);
  }
}

LT_INLINE void read_inputs(lt_evaluator *e, int n, char *const *data, lt_area area) {
  const lt_schedule *s = e->schedule;
  read_feeds(e, n, n + 1, data, area);
  for (int i = 0; i < lt_ops[s->program->steps[n].op].arity; i++) {
    e->inputs[i] = e->values[s->steps[n].inputs[i]];
  }
}

LT_INLINE lt_route route_out(const lt_schedule *s, const lt_step *step) {
  return (lt_route){step->rounded, step->rounded, s->plan->operands[step->target].dtype};
}

/* Says where the step's values go: to its target if they can, or else to its buffer. */
LT_INLINE char *place_result(lt_evaluator *e, int n, char *const *data, lt_area area) {
  const lt_schedule *s = e->schedule;
  const lt_step *step = &s->program->steps[n];
  bool is_direct =
      step->target != LT_NO_TARGET && !(s->streamed >> step->target & 1) &&
      lt_grid_is_direct(lt_tile_grid(s->plan, data, step->target), area, route_out(s, step));
  char *result = is_direct ? data[step->target] : buffer_of(e, s->steps[n].buffer);
  e->values[n] = result;
  return result;
}

LT_INLINE void write_result(lt_evaluator *e, int n, char *const *data, lt_area area) {
  const lt_schedule *s = e->schedule;
  const lt_step *step = &s->program->steps[n];
  if (step->target == LT_NO_TARGET || e->values[n] == data[step->target]) return;
  lt_grid target = lt_tile_grid(s->plan, data, step->target);
  if (lt_grid_is_direct(target, area, route_out(s, step))) {
    e->loops->stream(target.data, e->values[n], area.width * area.height * target.step);
  } else {
    lt_write_tile(e->loops, target, area, route_out(s, step), e->values[n], &e->spare,
                  &e->second_spare);
  }
}

static void run_step(lt_evaluator *e, int n, char *const *data, lt_area area) {
  const lt_step *step = &e->schedule->program->steps[n];
  int64_t count = area.width * area.height;
  read_inputs(e, n, data, area);
  char *result = place_result(e, n, data, area);
  bool rounds = step->rounded != step->produced;
  lt_cpu_run(step->op, step->dtype, rounds ? e->spare.bytes : result, e->inputs, count);
  if (rounds) e->loops->cast[step->rounded][step->produced](result, &e->spare, count);
  write_result(e, n, data, area);
}

/* Gives the step after it. */
static int run_chain(lt_evaluator *e, int first, char *const *data, lt_area area) {
  const lt_scheduled_step *head = &e->schedule->steps[first];
  int end = first + head->chain.link_count;
  char *places[LT_CHAIN_PLACES];
  read_feeds(e, first, end, data, area);
  for (int p = 0; p < head->chain.place_count; p++) {
    places[p] = head->chain.stored >> p & 1 ? place_result(e, head->places[p], data, area)
                : head->chain.local >> p & 1
                    ? buffer_of(e, e->schedule->steps[head->places[p]].buffer)
                    : (char *)e->values[head->places[p]];
  }
  e->loops->typed[LT_FLOAT32]->chain(&head->chain, places, area.width * area.height);
  for (int n = first; n < end; n++) write_result(e, n, data, area);
  return end;
}

static void run_steps(lt_evaluator *e, int count, char *const *data, lt_area area) {
  for (int n = 0; n < count;) {
    if (e->schedule->steps[n].is_linked) n = run_chain(e, n, data, area);
    else run_step(e, n++, data, area);
  }
}

void lt_evaluator_run(lt_evaluator *e, char *const *data, lt_area area) {
  run_steps(e, e->schedule->program->count, data, area);
}

void lt_evaluator_read(lt_evaluator *e, char *const *data, lt_area area) {
  int last = e->schedule->program->count - 1;
  run_steps(e, last, data, area);
  read_inputs(e, last, data, area);
}
