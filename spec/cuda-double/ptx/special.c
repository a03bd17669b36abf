/* Special registers. The variant is an axis, or for a lane mask a set of relations. */
#include "machine.h"

enum { TICKS_PER_READING = 1000 };

static void thread_index(warp *w, const instruction *in, lane_set lanes) {
  uint64_t *result = destination(w, in, 0);
  unsigned axis = in->form->variant;
  const unsigned *size = w->machine->launch->block;
  /* Usually a warp lies within one line of the block, which saves dividing for each lane. */
  if (size[0] % LANES == 0) {
    uint64_t first = ptx_thread_index(w, 0, axis), step = axis == 0;
    FOR_LANES(lane, lanes) result[lane] = first + lane * step;
  } else {
    FOR_LANES(lane, lanes) result[lane] = ptx_thread_index(w, lane, axis);
  }
}

static void lane_index(warp *w, const instruction *in, lane_set lanes) {
  FOR_LANES(lane, lanes) destination(w, in, 0)[lane] = lane;
}

static void lane_mask(warp *w, const instruction *in, lane_set lanes) {
  unsigned relations = in->form->variant;
  FOR_LANES(lane, lanes) {
    lane_set own = lane_bit(lane), below = own - 1;
    destination(w, in, 0)[lane] = (relations & LESS ? below : 0) | (relations & EQUAL ? own : 0) |
                                  (relations & GREATER ? ~(below | own) : 0);
  }
}

#define UNIFORM(name, expression)                                                                  \
  static void name(warp *w, const instruction *in, lane_set lanes) {                               \
    broadcast(destination(w, in, 0), lanes, (expression));                                         \
  }

UNIFORM(block_size, w->machine->launch->block[in->form->variant])
UNIFORM(block_index, w->machine->block[in->form->variant])
UNIFORM(grid_size, w->machine->launch->grid[in->form->variant])
UNIFORM(warp_index, w->index)
UNIFORM(dynamic_shared_size, w->machine->launch->dynamic_shared_bytes)
UNIFORM(fixed_value, in->form->variant)
/* Time passes when it is read, so that a timed wait ends. */
UNIFORM(clock_reading, w->machine->clock += TICKS_PER_READING)

const opcode ptx_special_registers[] = {
    {"%tid.x", .run = thread_index, 0},
    {"%tid.y", .run = thread_index, 1},
    {"%tid.z", .run = thread_index, 2},
    {"%ntid.x", .run = block_size, 0},
    {"%ntid.y", .run = block_size, 1},
    {"%ntid.z", .run = block_size, 2},
    {"%ctaid.x", .run = block_index, 0},
    {"%ctaid.y", .run = block_index, 1},
    {"%ctaid.z", .run = block_index, 2},
    {"%nctaid.x", .run = grid_size, 0},
    {"%nctaid.y", .run = grid_size, 1},
    {"%nctaid.z", .run = grid_size, 2},
    {"%laneid", .run = lane_index},
    {"%lanemask_eq", .run = lane_mask, EQUAL},
    {"%lanemask_lt", .run = lane_mask, LESS},
    {"%lanemask_le", .run = lane_mask, LESS | EQUAL},
    {"%lanemask_gt", .run = lane_mask, GREATER},
    {"%lanemask_ge", .run = lane_mask, GREATER | EQUAL},
    {"%warpid", .run = warp_index},
    {"%nwarpid", .run = fixed_value, MAX_WARPS},
    {"%smid", .run = fixed_value, 0},
    {"%nsmid", .run = fixed_value, 1},
    {"%dynamic_smem_size", .run = dynamic_shared_size},
    {"%clock", .run = clock_reading},
    {"%clock64", .run = clock_reading},
    {"%globaltimer", .run = clock_reading},
    {NULL},
};
