/* atom and red. Only one lane runs at a time, so each is a plain read and write. */
#include "combine.h"
#include "real.h"

COMBINER(exchange, a)
COMBINER(compare_and_swap, old == (a & type.mask) ? b : old)
COMBINER(increment, old >= (a & type.mask) ? 0 : old + 1)
COMBINER(decrement, old == 0 || old > (a & type.mask) ? a : old - 1)

static uint64_t add_reals(value_type type, uint64_t old, uint64_t a, state_space space) {
  if (is_among(type, PAIRS))
    return add_reals(element_of(type), old, a, space) |
           add_reals(element_of(type), old >> 16, a >> 16, space) << 16;
  unsigned flags = type == F32 && space == GLOBAL ? FLUSHES : 0;
  double sum = real_read(type, old, flags) + real_read(type, a, flags);
  return real_result(type, sum, TO_NEAREST, flags);
}

static void atomic(warp *w, const instruction *in, lane_set lanes) {
  const shape type = shape_of(in->type);
  const access_kind access = {in->space, type.bits / 8, true};
  const uint64_t *base = row_of(w, in->base), *a = source(w, in, 1), *b = source(w, in, 2);
  uint64_t *result = destination(w, in, 0);
  region last = {0};
  FOR_LANES(lane, lanes) {
    unsigned char *bytes = reach(w, lane, base[lane] + in->offset, access, &last);
    if (last.lane_stride)
      ptx_fault(w, lane, PTX_ILLEGAL_ADDRESS, "illegal address: an atomic on local memory");
    uint64_t old = 0;
    memcpy(&old, bytes, access.size);
    uint64_t updated = in->form->combine
                           ? in->form->combine(type, old, a[lane], b[lane])
                           : add_reals(in->type, old, a[lane], ptx_space_of(last.address));
    memcpy(bytes, &updated, access.size);
    if ((updated & type.mask) != old) w->machine->has_progressed = true;
    result[lane] = old;
  }
  w->polls++;
}

const opcode ptx_atomic_opcodes[] = {
    {"atom.add", "das", INTEGERS, atomic, .combine = combine_add},
    {"atom.add", "das", REALS, atomic},
    {"atom.min", "das", INTEGERS, atomic, .combine = combine_min},
    {"atom.max", "das", INTEGERS, atomic, .combine = combine_max},
    {"atom.and", "das", INTEGERS, atomic, .combine = combine_and},
    {"atom.or", "das", INTEGERS, atomic, .combine = combine_or},
    {"atom.xor", "das", INTEGERS, atomic, .combine = combine_xor},
    {"atom.inc", "das", INTEGERS, atomic, .combine = increment},
    {"atom.dec", "das", INTEGERS, atomic, .combine = decrement},
    {"atom.exch", "das", INTEGERS, atomic, .combine = exchange},
    {"atom.cas", "dass", INTEGERS, atomic, .combine = compare_and_swap},
    {"red.add", "_as", INTEGERS, atomic, .combine = combine_add},
    {"red.add", "_as", REALS, atomic},
    {"red.min", "_as", INTEGERS, atomic, .combine = combine_min},
    {"red.max", "_as", INTEGERS, atomic, .combine = combine_max},
    {"red.and", "_as", INTEGERS, atomic, .combine = combine_and},
    {"red.or", "_as", INTEGERS, atomic, .combine = combine_or},
    {"red.xor", "_as", INTEGERS, atomic, .combine = combine_xor},
    {"red.inc", "_as", INTEGERS, atomic, .combine = increment},
    {"red.dec", "_as", INTEGERS, atomic, .combine = decrement},
    {NULL},
};
