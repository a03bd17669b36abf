/* Registers and local memory. A warp that exits passes its frames on, uncleared, to the next. */
#include "machine.h"

#include <stdlib.h>
#include <string.h>

static frame *frame_new(const frame_size *size, uint32_t depth) {
  size_t register_bytes = size->registers * sizeof(row);
  size_t predicate_bytes = size->predicates * sizeof(lane_set);
  frame *fresh =
      ptx_allocate(sizeof *fresh + register_bytes + predicate_bytes + LANES * size->local_bytes);
  fresh->deeper = NULL;
  fresh->predicates = (lane_set *)(fresh->registers + size->registers);
  fresh->locals = (unsigned char *)(fresh->predicates + size->predicates);
  fresh->local_stride = size->local_bytes;
  fresh->unpoisoned = 0;
  memset(fresh->predicates, 0, predicate_bytes);
  broadcast(fresh->registers[FRAME_BASE_REGISTER], ALL_LANES,
            space_base(LOCAL) + ((uint64_t)depth << DEPTH_SHIFT));
  return fresh;
}

frame *ptx_frame_acquire(machine *m) {
  frame *root = m->spare_frames;
  if (root) m->spare_frames = root->next_spare;
  else root = frame_new(&m->kernel->frame, 0);
  root->unpoisoned = ALL_LANES;
  return root;
}

frame *ptx_frame_at(warp *w, uint32_t depth) {
  frame *found = w->root;
  for (uint32_t level = 1; level <= depth; level++) {
    if (!found->deeper) found->deeper = frame_new(&w->machine->module->callee_frame, level);
    found = found->deeper;
  }
  return found;
}

void ptx_frame_release(warp *w) {
  if (!w->root) return;
  w->root->next_spare = w->machine->spare_frames;
  w->machine->spare_frames = w->root;
  w->root = NULL;
}

void ptx_frames_free(machine *m) {
  for (unsigned i = 0; i < m->warp_count; i++) ptx_frame_release(&m->warps[i]);
  while (m->spare_frames) {
    frame *each = m->spare_frames;
    m->spare_frames = each->next_spare;
    while (each) {
      frame *deeper = each->deeper;
      free(each);
      each = deeper;
    }
  }
}

unsigned char *ptx_frame_locals(frame *holder, unsigned lane) {
  size_t stride = holder->local_stride;
  FOR_LANES(i, holder->unpoisoned) memset(holder->locals + i * stride, PTX_POISON, stride);
  holder->unpoisoned = 0;
  return holder->locals + lane * stride;
}
