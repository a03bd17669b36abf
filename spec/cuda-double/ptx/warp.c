/* Runs the lanes of one warp, together wherever they are at the same instruction. */
#include "machine.h"

#include <stdarg.h>
#include <stdio.h>

unsigned ptx_thread_index(const warp *w, unsigned lane, unsigned axis) {
  const unsigned *size = w->machine->launch->block;
  unsigned index = w->index * LANES + lane;
  for (unsigned i = 0; i < axis; i++) index /= size[i];
  return index % size[axis];
}

void ptx_fault(const warp *w, unsigned lane, ptx_status status, const char *format, ...) {
  machine *m = w->machine;
  int used = snprintf(m->message, PTX_MESSAGE_SIZE,
                      "kernel %.200s, block (%u, %u, %u), thread (%u, %u, %u), PTX line %u: ",
                      m->kernel->facts.name, m->block[0], m->block[1], m->block[2],
                      ptx_thread_index(w, lane, 0), ptx_thread_index(w, lane, 1),
                      ptx_thread_index(w, lane, 2), m->module->code.items[w->pc - 1].line);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(m->message + used, PTX_MESSAGE_SIZE - (size_t)used, format, arguments);
  va_end(arguments);
  m->status = status;
  longjmp(m->on_fault, 1);
}

void ptx_fault_stuck(warp *w, lane_set lanes, const char *reason) {
  unsigned lane = first_lane(lanes);
  w->pc = (uint32_t)w->positions[lane] + 1;
  ptx_fault(w, lane, PTX_DEADLOCK, "deadlock: %s", reason);
}

static uint32_t depth_of(position where) { return MAX_DEPTH - (uint32_t)(where >> 32); }

static void move_to(warp *w, position where) {
  w->pc = (uint32_t)where;
  w->depth = depth_of(where);
  frame *current = ptx_frame_at(w, w->depth);
  w->rows[IN_REGISTER] = current->registers;
  w->predicates = current->predicates;
}

void ptx_warp_start(warp *w, lane_set lanes) {
  w->root = ptx_frame_acquire(w->machine);
  w->rows[IN_CONSTANT] = w->machine->module->constants.items;
  w->active = w->live = lanes;
  w->ready = w->yielded = w->at_sync = w->at_barrier = w->carry = 0;
  w->polls = 0;
  w->rival_pc = UINT32_MAX;
  move_to(w, position_at(0, w->machine->kernel->start));
}

void ptx_park(warp *w, lane_set lanes, position where, lane_set *set) {
  broadcast(w->positions, lanes, where);
  *set |= lanes;
  w->active &= ~lanes;
  w->rival_pc = 0;
}

static lane_set lanes_at(const warp *w, lane_set among, position where) {
  lane_set found = 0;
  FOR_LANES(lane, among) found |= (lane_set)(w->positions[lane] == where) << lane;
  return found;
}

void ptx_resume(warp *w, lane_set lanes) {
  while (lanes) {
    position where = w->positions[first_lane(lanes)];
    lane_set group = lanes_at(w, lanes, where);
    const instruction *in = instruction_at(w, first_lane(lanes));
    move_to(w, where + 1);
    if (in->form->finish) in->form->finish(w, in, group);
    ptx_park(w, group, where + 1, &w->ready);
    lanes &= ~group;
  }
}

static position lowest_position(const warp *w, lane_set among) {
  position lowest = UINT64_MAX;
  FOR_LANES(lane, among) lowest = w->positions[lane] < lowest ? w->positions[lane] : lowest;
  return lowest;
}

/* False if no lane can run. */
static bool choose_lanes(warp *w) {
  if (w->active) ptx_park(w, w->active, position_at(w->depth, w->pc), &w->ready);
  if (w->at_sync) ptx_complete_syncs(w);
  if (!w->ready) return false;
  position lowest = lowest_position(w, w->ready);
  w->active = lanes_at(w, w->ready, lowest);
  w->ready &= ~w->active;
  move_to(w, lowest);
  position rival = lowest_position(w, w->ready);
  w->rival_pc = depth_of(rival) == w->depth ? (uint32_t)rival : UINT32_MAX;
  return true;
}

void ptx_warp_run(warp *w) {
  const instruction *code = w->machine->module->code.items;
  w->ready |= w->yielded;
  w->yielded = 0;
  do {
    while (w->pc < w->rival_pc) {
      const instruction *in = &code[w->pc++];
      lane_set lanes = w->active & truth_of(w, in->guard);
      if (lanes) in->run(w, in, lanes);
    }
  } while (choose_lanes(w));
  if (w->at_sync && !w->yielded)
    ptx_fault_stuck(w, w->at_sync, "a lane that the mask names can never arrive");
}
