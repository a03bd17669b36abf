/* Branches, calls and exits. */
#include "machine.h"

#include <string.h>

/* A loop that has polled memory this often lets other threads run: it may be waiting for them. */
enum { POLLS_PER_TURN = 64, MAX_BUILTIN_FORMALS = 5 };

static void branch(warp *w, const instruction *in, lane_set lanes) {
  if (w->polls >= POLLS_PER_TURN && in->target < w->pc) {
    w->polls = 0;
    ptx_park(w, lanes, position_at(w->depth, in->target), &w->yielded);
  } else if (lanes == w->active) {
    w->pc = in->target;
  } else {
    ptx_park(w, lanes, position_at(w->depth, in->target), &w->ready);
  }
}

/* The target is a branch over the table, whose entries are branches too. */
static void branch_indexed(warp *w, const instruction *in, lane_set lanes) {
  uint32_t first = in->target + 1, end = w->machine->module->code.items[in->target].target;
  FOR_LANES(lane, lanes) {
    uint32_t index = (uint32_t)source(w, in, 0)[lane];
    if ((uint64_t)first + index >= end)
      ptx_fault(w, lane, PTX_ILLEGAL_INSTRUCTION, "branch index %u is out of range", index);
    ptx_park(w, lane_bit(lane), position_at(w->depth, first + index), &w->ready);
  }
}

static void exit_lanes(warp *w, MAY_BE_UNUSED const instruction *in, lane_set lanes) {
  w->live &= ~lanes;
  w->active &= ~lanes;
  w->rival_pc = 0;
}

static const variable *argument_of(const ptx_module *module, const instruction *call, uint32_t i) {
  return &module->variables[LOCAL].items[module->arguments.items[call->target + 1 + i]];
}

static const variable *formal_of(const function *callee, uint32_t i) {
  return &callee->module->variables[LOCAL].items[callee->first_formal + i];
}

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static void copy_variable(unsigned char *to_locals, const variable *to,
                          const unsigned char *from_locals, const variable *from) {
  memcpy(to_locals + to->offset, from_locals + from->offset, smaller(to->size, from->size));
}

static const function *callee_of(warp *w, const instruction *in, unsigned lane) {
  const ptx_module *module = w->machine->module;
  uint64_t index = row_of(w, in->base)[lane] + in->offset - space_base(CODE);
  if (index >= module->functions.count)
    ptx_fault(w, lane, PTX_ILLEGAL_INSTRUCTION, "a call to an address that is no function");
  const function *callee = &module->functions.items[index];
  if (callee->is_entry || !(callee->is_defined || callee->provided) ||
      callee->formal_count != module->arguments.items[in->target])
    ptx_fault(w, lane, PTX_ILLEGAL_INSTRUCTION, "%s cannot be called so", callee->facts.name);
  return callee;
}

static void call_builtin(warp *w, const instruction *in, unsigned lane, const function *callee) {
  unsigned char *locals = ptx_frame_locals(ptx_frame_at(w, w->depth), lane);
  uint64_t values[MAX_BUILTIN_FORMALS] = {0};
  for (uint32_t i = callee->result_count; i < callee->formal_count; i++) {
    const variable *argument = argument_of(callee->module, in, i);
    memcpy(&values[i], locals + argument->offset, smaller(argument->size, sizeof values[i]));
  }
  uint64_t value = callee->provided(w, lane, values + callee->result_count);
  if (!callee->result_count) return;
  const variable *result = argument_of(callee->module, in, 0);
  memcpy(locals + result->offset, &value, smaller(result->size, sizeof value));
}

static void enter(warp *w, const instruction *in, unsigned lane, const function *callee) {
  if (w->depth == MAX_DEPTH)
    ptx_fault(w, lane, PTX_STACK_OVERFLOW, "stack overflow: over %d nested calls", MAX_DEPTH);
  frame *outer = ptx_frame_at(w, w->depth), *inner = ptx_frame_at(w, w->depth + 1);
  inner->call_site[lane] = w->pc - 1;
  inner->unpoisoned |= lane_bit(lane);
  unsigned char *to = ptx_frame_locals(inner, lane), *from = ptx_frame_locals(outer, lane);
  for (uint32_t i = callee->result_count; i < callee->formal_count; i++)
    copy_variable(to, formal_of(callee, i), from, argument_of(callee->module, in, i));
  ptx_park(w, lane_bit(lane), position_at(w->depth + 1, callee->start), &w->ready);
}

static void call(warp *w, const instruction *in, lane_set lanes) {
  FOR_LANES(lane, lanes) {
    const function *callee = callee_of(w, in, lane);
    (callee->provided ? call_builtin : enter)(w, in, lane, callee);
  }
}

static void leave(warp *w, const instruction *in, lane_set lanes) {
  if (w->depth == 0) {
    exit_lanes(w, in, lanes);
    return;
  }
  const ptx_module *module = w->machine->module;
  const function *callee = &module->functions.items[in->target];
  frame *outer = ptx_frame_at(w, w->depth - 1), *inner = outer->deeper;
  FOR_LANES(lane, lanes) {
    const instruction *site = &module->code.items[inner->call_site[lane]];
    unsigned char *to = ptx_frame_locals(outer, lane), *from = ptx_frame_locals(inner, lane);
    for (uint32_t i = 0; i < callee->result_count; i++)
      copy_variable(to, argument_of(module, site, i), from, formal_of(callee, i));
    ptx_park(w, lane_bit(lane), position_at(w->depth - 1, inner->call_site[lane] + 1), &w->ready);
  }
}

static void trap(warp *w, MAY_BE_UNUSED const instruction *in, lane_set lanes) {
  ptx_fault(w, first_lane(lanes), PTX_TRAP, "trap");
}

const opcode ptx_control_opcodes[] = {
    {"bra", "l", ANY_TYPE, branch},     {"brx.idx", "sl", ANY_TYPE, branch_indexed},
    {"call", "", ANY_TYPE, call},       {"ret", "", ANY_TYPE, leave},
    {"exit", "", ANY_TYPE, exit_lanes}, {"trap", "", ANY_TYPE, trap},
    {"brkpt", "", ANY_TYPE, trap},      {NULL},
};
