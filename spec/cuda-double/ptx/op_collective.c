/* Instructions in which the lanes of a mask wait for each other, and then exchange values. Lanes
 * may meet at different instructions, as long as those are of the same form and mask. */
#include "combine.h"

/* What a lane reads from one that takes no part. */
static const uint64_t UNDEFINED_VALUE = PTX_POISON * 0x0101010101010101u;

static lane_set partners_of(const warp *w, unsigned lane) { return w->members[lane] & w->live; }

static void offer_values(warp *w, const instruction *in, lane_set lanes) {
  if (in->operand_count < 3) return;
  if (in->operands[1].kind == IN_PREDICATE) {
    lane_set truth = truth_of(w, in->operands[1]);
    FOR_LANES(lane, lanes) w->offered[lane] = truth >> lane & 1;
    return;
  }
  const uint64_t *values = source(w, in, 1), mask = shape_of(in->type).mask;
  FOR_LANES(lane, lanes) w->offered[lane] = values[lane] & mask;
}

static void meet(warp *w, const instruction *in, lane_set lanes) {
  const uint64_t *masks = source(w, in, in->operand_count - 1u);
  bool is_complete = true;
  FOR_LANES(lane, lanes) {
    w->members[lane] = (lane_set)masks[lane];
    if (!(w->members[lane] & lane_bit(lane)))
      ptx_fault(w, lane, PTX_ILLEGAL_INSTRUCTION, "the mask 0x%08x leaves out lane %u, which runs",
                w->members[lane], lane);
    is_complete &= partners_of(w, lane) == lanes;
  }
  offer_values(w, in, lanes);
  if (!is_complete) ptx_park(w, lanes, current_position(w), &w->at_sync);
  else if (in->form->finish) in->form->finish(w, in, lanes);
}

static bool have_met(const warp *w, unsigned lane) {
  lane_set partners = partners_of(w, lane);
  if (partners & ~w->at_sync) return false;
  FOR_LANES(other, partners) {
    if (partners_of(w, other) != partners) return false;
    if (instruction_at(w, other)->form != instruction_at(w, lane)->form) return false;
  }
  return true;
}

void ptx_complete_syncs(warp *w) {
  for (lane_set unchecked = w->at_sync; unchecked;) {
    unsigned lane = first_lane(unchecked);
    unchecked &= ~lane_bit(lane);
    if (!have_met(w, lane)) continue;
    lane_set partners = partners_of(w, lane);
    unchecked &= ~partners;
    w->at_sync &= ~partners;
    ptx_resume(w, partners);
  }
}

/* Every `finish` below is given lanes that all have the same partners. */

enum { UP, DOWN, BUTTERFLY, INDEXED };

static void shuffle(warp *w, const instruction *in, lane_set lanes) {
  const uint64_t *distances = source(w, in, 2), *controls = source(w, in, 3);
  uint64_t *result = destination(w, in, 0);
  const unsigned mode = in->form->variant;
  lane_set partners = partners_of(w, first_lane(lanes)), in_range = 0;
  FOR_LANES(lane, lanes) {
    int own = (int)lane, distance = (int)(distances[lane] & 31);
    int segment = (int)(controls[lane] >> 8 & 31);
    int bound = (own & segment) | ((int)(controls[lane] & 31) & ~segment);
    int from = mode == UP          ? own - distance
               : mode == DOWN      ? own + distance
               : mode == BUTTERFLY ? own ^ distance
                                   : (own & segment) | (distance & ~segment);
    if (mode == UP ? from >= bound : from <= bound) in_range |= lane_bit(lane);
    else from = own;
    result[lane] = partners >> from & 1 ? w->offered[from] : UNDEFINED_VALUE;
  }
  set_truth(w, in->second, lanes, in_range);
}

static lane_set lanes_offering(const warp *w, lane_set among, uint64_t value) {
  lane_set found = 0;
  FOR_LANES(lane, among) found |= (lane_set)(w->offered[lane] == value) << lane;
  return found;
}

static void ballot(warp *w, const instruction *in, lane_set lanes) {
  broadcast(destination(w, in, 0), lanes, lanes_offering(w, partners_of(w, first_lane(lanes)), 1));
}

/* The outcomes of a vote. Each form holds for some of them. */
enum { NONE_AGREE = 1, SOME_AGREE = 2, ALL_AGREE = 4 };

static void vote(warp *w, const instruction *in, lane_set lanes) {
  lane_set partners = partners_of(w, first_lane(lanes)), ayes = lanes_offering(w, partners, 1);
  unsigned outcome = ayes == partners ? ALL_AGREE : ayes ? SOME_AGREE : NONE_AGREE;
  set_truth(w, in->operands[0], lanes, outcome & in->form->variant ? ALL_LANES : 0);
}

static void match_any(warp *w, const instruction *in, lane_set lanes) {
  uint64_t *result = destination(w, in, 0);
  FOR_LANES(lane, lanes) result[lane] = lanes_offering(w, partners_of(w, lane), w->offered[lane]);
}

static void match_all(warp *w, const instruction *in, lane_set lanes) {
  unsigned lane = first_lane(lanes);
  lane_set partners = partners_of(w, lane);
  bool is_same = lanes_offering(w, partners, w->offered[lane]) == partners;
  broadcast(destination(w, in, 0), lanes, is_same ? partners : 0);
  set_truth(w, in->second, lanes, is_same ? ALL_LANES : 0);
}

static void reduce(warp *w, const instruction *in, lane_set lanes) {
  lane_set partners = partners_of(w, first_lane(lanes));
  uint64_t total = w->offered[first_lane(partners)];
  FOR_LANES(lane, partners & (partners - 1)) {
    total = in->form->combine(shape_of(in->type), total, w->offered[lane], 0);
  }
  broadcast(destination(w, in, 0), lanes, total);
}

static void read_active_mask(warp *w, const instruction *in, lane_set lanes) {
  broadcast(destination(w, in, 0), lanes, lanes);
}

const opcode ptx_collective_opcodes[] = {
    {"bar.warp.sync", "s", ANY_TYPE, meet},
    {"shfl.sync.up", "dssss", NUMBERS, meet, UP, .finish = shuffle},
    {"shfl.sync.down", "dssss", NUMBERS, meet, DOWN, .finish = shuffle},
    {"shfl.sync.bfly", "dssss", NUMBERS, meet, BUTTERFLY, .finish = shuffle},
    {"shfl.sync.idx", "dssss", NUMBERS, meet, INDEXED, .finish = shuffle},
    {"vote.sync.ballot", "dqs", INTEGERS, meet, .finish = ballot},
    {"vote.sync.all", "pqs", ONLY(PRED), meet, ALL_AGREE, .finish = vote},
    {"vote.sync.any", "pqs", ONLY(PRED), meet, ALL_AGREE | SOME_AGREE, .finish = vote},
    {"vote.sync.uni", "pqs", ONLY(PRED), meet, ALL_AGREE | NONE_AGREE, .finish = vote},
    {"match.any.sync", "dss", INTEGERS, meet, .finish = match_any},
    {"match.all.sync", "dss", INTEGERS, meet, .finish = match_all},
    {"redux.sync.add", "dss", INTEGERS, meet, .finish = reduce, .combine = combine_add},
    {"redux.sync.min", "dss", INTEGERS, meet, .finish = reduce, .combine = combine_min},
    {"redux.sync.max", "dss", INTEGERS, meet, .finish = reduce, .combine = combine_max},
    {"redux.sync.and", "dss", INTEGERS, meet, .finish = reduce, .combine = combine_and},
    {"redux.sync.or", "dss", INTEGERS, meet, .finish = reduce, .combine = combine_or},
    {"redux.sync.xor", "dss", INTEGERS, meet, .finish = reduce, .combine = combine_xor},
    {"activemask", "d", INTEGERS, read_active_mask},
    {NULL},
};
