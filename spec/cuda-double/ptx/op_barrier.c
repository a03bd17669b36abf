/* The barriers of a block. They count warps, and threads that have exited count as present. */
#include "machine.h"

enum { COUNTED = 1, REDUCES = 2, PASSES = 4, ALWAYS_ALIGNED = 8 };

static bool is_aligned(const instruction *in) {
  return (in->form->variant & ALWAYS_ALIGNED) || (in->flags & ALIGNED);
}

static barrier *open_barrier(warp *w, const instruction *in, unsigned lane) {
  machine *m = w->machine;
  unsigned how = in->form->variant, first_source = how & REDUCES ? 1 : 0;
  uint32_t id = (uint32_t)source(w, in, first_source)[lane];
  uint32_t threads = how & COUNTED ? (uint32_t)source(w, in, first_source + 1)[lane] : 0;
  if (id >= BARRIERS || threads % LANES)
    ptx_fault(w, lane, PTX_ILLEGAL_INSTRUCTION, "no barrier %u for %u threads", id, threads);
  if (w->at_barrier && w->barrier != id)
    ptx_fault(w, lane, PTX_DEADLOCK, "divergent barrier: its warp is at barrier %u", w->barrier);
  w->barrier = id;
  if (!(m->barriers_in_use >> id & 1))
    m->barriers[id] = (barrier){.first = in, .expected_warps = threads / LANES};
  m->barriers_in_use |= 1u << id;
  return &m->barriers[id];
}

static void wait_at_barrier(warp *w, const instruction *in, lane_set lanes) {
  barrier *reached = open_barrier(w, in, first_lane(lanes));
  /* A GPU may let this pass, but CUDA leaves __syncthreads() in divergent code undefined. */
  if (reached->first != in && !reached->expected_warps && is_aligned(in) &&
      is_aligned(reached->first))
    ptx_fault(w, first_lane(lanes), PTX_DEADLOCK,
              "divergent barrier: other threads wait at PTX line %u", reached->first->line);
  if (in->form->variant & REDUCES) {
    lane_set ayes = lanes & truth_of(w, in->operands[in->operand_count - 1]);
    reached->voters += (unsigned)__builtin_popcount(lanes);
    reached->votes += (unsigned)__builtin_popcount(ayes);
  }
  ptx_park(w, lanes, current_position(w), &w->at_barrier);
}

static void let_pass(warp *w) {
  ptx_resume(w, w->at_barrier);
  w->at_barrier = 0;
}

void ptx_barrier_arrive(warp *w) {
  barrier *reached = &w->machine->barriers[w->barrier];
  reached->arrived_warps++;
  if (instruction_at(w, first_lane(w->at_barrier))->form->variant & PASSES) let_pass(w);
  else reached->waiting_warps |= 1u << w->index;
}

void ptx_release_barriers(machine *m) {
  for (uint32_t rest = m->barriers_in_use; rest; rest &= rest - 1) {
    int id = __builtin_ctz(rest);
    const barrier *each = &m->barriers[id];
    if (each->arrived_warps < (each->expected_warps ? each->expected_warps : m->live_warps))
      continue;
    for (uint32_t waiting = each->waiting_warps; waiting; waiting &= waiting - 1)
      let_pass(&m->warps[__builtin_ctz(waiting)]);
    m->barriers_in_use &= ~(1u << id);
    m->has_progressed = true;
  }
}

static void count_votes(warp *w, const instruction *in, lane_set lanes) {
  broadcast(destination(w, in, 0), lanes, w->machine->barriers[w->barrier].votes);
}

static void all_voted(warp *w, const instruction *in, lane_set lanes) {
  const barrier *passed = &w->machine->barriers[w->barrier];
  set_truth(w, in->operands[0], lanes, passed->votes == passed->voters ? ALL_LANES : 0);
}

static void any_voted(warp *w, const instruction *in, lane_set lanes) {
  set_truth(w, in->operands[0], lanes, w->machine->barriers[w->barrier].votes ? ALL_LANES : 0);
}

/* clang-format off */
#define FORMS(stem, how)                                                                           \
  {stem ".sync", "s", ANY_TYPE, wait_at_barrier, (how)},                                           \
  {stem ".sync", "ss", ANY_TYPE, wait_at_barrier, (how) | COUNTED},                                \
  {stem ".arrive", "ss", ANY_TYPE, wait_at_barrier, (how) | COUNTED | PASSES},                     \
  REDUCING_FORMS(stem ".red.popc", "d", how, count_votes),                                         \
  REDUCING_FORMS(stem ".red.and", "p", how, all_voted),                                            \
  REDUCING_FORMS(stem ".red.or", "p", how, any_voted)
#define REDUCING_FORMS(name, result, how, outcome)                                                 \
  {name, result "sq", ANY_TYPE, wait_at_barrier, (how) | REDUCES, .finish = (outcome)},            \
  {name, result "ssq", ANY_TYPE, wait_at_barrier, (how) | REDUCES | COUNTED, .finish = (outcome)}
/* clang-format on */

const opcode ptx_barrier_opcodes[] = {FORMS("bar", ALWAYS_ALIGNED), FORMS("barrier", 0), {NULL}};
