/* Finds the chains of a program. */
#include "cpu/schedule.h"

static int find_code(lt_op op, int held) {
  static const uint8_t codes[LT_OP_COUNT][2] = {
#define NAME_CODE(name, input) [LT_OP_##name][input] = 1 + LT_LINK_##name##_##input,
      LT_LINKS(NAME_CODE)};
  return codes[op][held] - 1;
}

static bool compares(const lt_step *step) { return lt_ops[step->op].rule == LT_RULE_COMPARE; }

static bool is_mask_of(const lt_step *step, int input) {
  return step->op == LT_OP_where && input == 0;
}

/* A mask is a float within chains, so whatever makes or reads one must be linked too. */
static bool unlink_over_masks(lt_schedule *s) {
  const lt_step *steps = s->program->steps;
  bool has_changed = false;
  for (int n = 0; n < s->program->count; n++) {
    for (int i = 0; i < lt_ops[steps[n].op].arity; i++) {
      const lt_input *input = &steps[n].inputs[i];
      bool wants_mask = s->steps[n].is_linked && is_mask_of(&steps[n], i);
      bool gets_mask = input->origin == LT_FROM_STEP && s->steps[input->index].is_linked &&
                       compares(&steps[input->index]);
      if (wants_mask == gets_mask) continue;
      s->steps[wants_mask ? n : input->index].is_linked = false;
      has_changed = true;
    }
  }
  return has_changed;
}

static void choose_linked(lt_schedule *s, int count) {
  bool has_masks = false;
  for (int n = 0; n < count; n++) {
    const lt_step *step = &s->program->steps[n];
    s->steps[n].is_linked =
        step->dtype == LT_FLOAT32 && find_code(step->op, 0) >= 0 &&
        (compares(step) ? step->target == LT_NO_TARGET : step->rounded == LT_FLOAT32);
    has_masks |= compares(step) || step->op == LT_OP_where;
  }
  while (has_masks && unlink_over_masks(s)) continue;
}

static uint8_t place_of(const lt_schedule *s, lt_scheduled_step *head, int value) {
  lt_chain *chain = &head->chain;
  const uint8_t *known = memchr(head->places, value, (size_t)chain->place_count);
  if (known) return (uint8_t)(known - head->places);
  if (value < LT_MAX_STEPS)
    chain->stored |= (uint32_t)(&s->steps[value] >= head) << chain->place_count;
  else
    chain->repeating |= (uint32_t)(s->feeds[value - LT_MAX_STEPS].input->origin == LT_FROM_NUMBER)
                        << chain->place_count;
  head->places[chain->place_count] = (uint8_t)value;
  return (uint8_t)chain->place_count++;
}

/* Which of a step's inputs can stay in the registers from the step before, or -1. */
static int find_held(const lt_schedule *s, int n) {
  lt_op op = s->program->steps[n].op;
  const uint8_t *inputs = s->steps[n].inputs;
  if (inputs[0] == n - 1) return 0;
  bool has_form = find_code(op, 1) >= 0 || op == LT_OP_add || op == LT_OP_mul;
  return has_form && inputs[1] == n - 1 ? 1 : -1;
}

static void add_link(lt_schedule *s, lt_scheduled_step *head, int n) {
  const lt_step *step = &s->program->steps[n];
  const uint8_t *inputs = s->steps[n].inputs;
  int held = head == &s->steps[n] ? -1 : find_held(s, n), other = 0;
  lt_link *link = &s->links[n];
  *link =
      (lt_link){.load = held < 0 ? place_of(s, head, inputs[0]) : LT_NOWHERE, .store = LT_NOWHERE};
  link->code = (uint8_t)find_code(step->op, held == 1 && find_code(step->op, 1) >= 0);
  for (int i = 0, arity = lt_ops[step->op].arity; i < arity; i++) {
    if (i == (held == 1)) continue;
    link->others[other++] = place_of(s, head, inputs[i]);
    link->ends_in_number = step->inputs[i].origin == LT_FROM_NUMBER;
  }
  head->chain.link_count++;
}

/* Whether anything but the next link of its own chain wants the value of step `n`. */
static bool is_wanted_in_memory(const lt_schedule *s, int n) {
  return s->program->steps[n].target != LT_NO_TARGET ||
         s->steps[n].reads > (find_held(s, n + 1) >= 0);
}

/* What only the chain itself reads again needs room for one block. */
static void find_local_values(lt_schedule *s, int first, int last) {
  lt_chain *chain = &s->steps[first].chain;
  for (int n = first; n < last; n++) {
    bool is_local = s->program->steps[n].target == LT_NO_TARGET && s->steps[n].last_reader <= last;
    s->steps[n].needs_buffer = !is_local;
    if (!is_local || s->links[n].store == LT_NOWHERE) continue;
    chain->local |= 1U << s->links[n].store;
    s->steps[n].buffer = -++s->block_count;
  }
  chain->stored &= ~chain->local;
  chain->repeating |= chain->local;
}

/* A value that must be cast comes whole from an earlier chain. */
static bool casts_a_step(const lt_schedule *s, int n) {
  for (int f = s->steps[n - 1].feeds_end; f < s->steps[n].feeds_end; f++) {
    if (s->feeds[f].input->origin == LT_FROM_STEP) return true;
  }
  return false;
}

void lt_schedule_chains(lt_schedule *s, int count) {
  choose_linked(s, count);
  lt_scheduled_step *head = NULL;
  for (int n = 0; n < count; n++) {
    if (!s->steps[n].is_linked) continue;
    if (!head) {
      head = &s->steps[n];
      head->chain = (lt_chain){&s->links[n]};
    }
    add_link(s, head, n);
    /* This link's result, and the next one's inputs and result, may each take a place. */
    bool has_next = n + 1 < count && s->steps[n + 1].is_linked && !casts_a_step(s, n + 1) &&
                    head->chain.place_count + 5 <= LT_CHAIN_PLACES;
    if (!has_next || is_wanted_in_memory(s, n)) s->links[n].store = place_of(s, head, n);
    if (has_next) continue;
    find_local_values(s, (int)(head - s->steps), n);
    head = NULL;
  }
}
