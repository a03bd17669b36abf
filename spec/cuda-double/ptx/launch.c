/* Runs a grid one block at a time, and a block one warp at a time, both in a scrambled order. */
#include "machine.h"

#include <stdlib.h>

/* Rounds in which the warps of a block do nothing but poll, before that counts as a deadlock. */
enum { MAX_IDLE_ROUNDS = 20000 };

/* Visits 0 to count - 1 in long strides. 0, which is often special, comes in the middle. */
typedef struct {
  uint64_t count, stride, next;
} scramble;

static uint64_t common_divisor(uint64_t a, uint64_t b) { return b ? common_divisor(b, a % b) : a; }

static scramble scramble_of(uint64_t count) {
  uint64_t stride = (uint64_t)((double)count * 0.618) + 1;
  while (common_divisor(count, stride) != 1) stride++;
  return (scramble){count, stride, (uint64_t)((__uint128_t)(count - count / 2) * stride % count)};
}

static uint64_t scramble_next(scramble *order) {
  uint64_t visited = order->next;
  order->next = (visited + order->stride) % order->count;
  return visited;
}

static unsigned block_threads(const ptx_launch *launch) {
  return launch->block[0] * launch->block[1] * launch->block[2];
}

static void start_warp(warp *w) {
  unsigned remaining = block_threads(w->machine->launch) - w->index * LANES;
  ptx_warp_start(w, remaining >= LANES ? ALL_LANES : lane_bit(remaining) - 1);
}

static bool can_run(const warp *w) { return w->active | w->ready | w->yielded; }

static void take_turn(warp *w) {
  machine *m = w->machine;
  ptx_warp_run(w);
  if (w->yielded) return;
  if (w->live) {
    ptx_barrier_arrive(w);
  } else {
    ptx_frame_release(w);
    m->live_warps--;
    m->has_progressed = true;
  }
  ptx_release_barriers(m);
}

static void report_deadlock(machine *m) {
  for (warp *w = m->warps; w < m->warps + m->warp_count; w++)
    if (w->yielded)
      ptx_fault_stuck(w, w->yielded, "it waits for a write that nothing in its block makes");
  for (warp *w = m->warps; w < m->warps + m->warp_count; w++)
    if (w->at_barrier)
      ptx_fault_stuck(w, w->at_barrier, "threads that the barrier waits for can never arrive");
}

static void run_block(machine *m, const uint8_t *order) {
  m->live_warps = m->warp_count;
  for (unsigned round = 0, idle_rounds = 0; m->live_warps; round++) {
    /* The direction alternates, so that no warp is always ahead of another. */
    bool is_reversed = (m->blocks_started + round) % 2 == 0;
    m->has_progressed = false;
    for (unsigned i = 0; i < m->warp_count; i++) {
      warp *w = &m->warps[order[is_reversed ? m->warp_count - 1 - i : i]];
      if (round == 0) start_warp(w);
      if (can_run(w)) take_turn(w);
    }
    idle_rounds = m->has_progressed ? 0 : idle_rounds + 1;
    if (idle_rounds > MAX_IDLE_ROUNDS) report_deadlock(m);
  }
}

static void run_grid(machine *m) {
  uint8_t warp_order[MAX_WARPS] = {0};
  scramble warps = scramble_of(m->warp_count);
  for (unsigned i = 0; i < m->warp_count; i++) warp_order[i] = (uint8_t)scramble_next(&warps);

  const unsigned *grid = m->launch->grid;
  scramble blocks = scramble_of((uint64_t)grid[0] * grid[1] * grid[2]);
  while (m->blocks_started++ < blocks.count) {
    uint64_t index = scramble_next(&blocks);
    for (int axis = 0; axis < 3; axis++) {
      m->block[axis] = (unsigned)(index % grid[axis]);
      index /= grid[axis];
    }
    m->barriers_in_use = 0;
    run_block(m, warp_order);
  }
}

static void run_until_fault(machine *m) {
  if (!setjmp(m->on_fault)) run_grid(m);
}

ptx_status ptx_run(const ptx_kernel *kernel, const ptx_launch *launch,
                   char message[PTX_MESSAGE_SIZE]) {
  warp warps[MAX_WARPS];
  uint32_t shared_count = kernel->module->variables[SHARED].count;
  machine m = {.module = kernel->module,
               .kernel = kernel,
               .launch = launch,
               .warp_count = (block_threads(launch) + LANES - 1) / LANES,
               .shared = ptx_or_abort(calloc(shared_count, sizeof(shared_storage))),
               .warps = warps,
               .message = message};
  for (unsigned i = 0; i < m.warp_count; i++) {
    warps[i].machine = &m;
    warps[i].index = i;
    warps[i].root = NULL;
  }
  message[0] = '\0';
  run_until_fault(&m);
  ptx_frames_free(&m);
  for (uint32_t i = 0; i < shared_count; i++) free(m.shared[i].bytes);
  free(m.shared);
  return m.status;
}
