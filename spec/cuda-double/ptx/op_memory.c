/* Loads, stores and addresses. */
#include "machine.h"

#include <string.h>

#define SPECIALISED static inline __attribute__((always_inline))

/* Calls `transfer` with constant sizes where that pays. */
#define BY_SIZE(transfer)                                                                          \
  switch (shape_of(in->type).bits) {                                                               \
  case 8: transfer(w, in, lanes, 1, in->operand_count); break;                                     \
  case 16: transfer(w, in, lanes, 2, in->operand_count); break;                                    \
  case 32:                                                                                         \
    if (in->operand_count == 1) transfer(w, in, lanes, 4, 1);                                      \
    else transfer(w, in, lanes, 4, in->operand_count);                                             \
    break;                                                                                         \
  default:                                                                                         \
    if (in->operand_count == 1) transfer(w, in, lanes, 8, 1);                                      \
    else transfer(w, in, lanes, 8, in->operand_count);                                             \
  }

enum { MAX_ELEMENTS = 4 };

SPECIALISED uint64_t read_element(const unsigned char *bytes, size_t size, shape type) {
  uint64_t value = 0;
  memcpy(&value, bytes, size);
  return extend(type, value);
}

static bool is_uniform(const uint64_t *values, lane_set lanes) {
  uint64_t first = values[first_lane(lanes)];
  if (values[LANES - 1 - __builtin_clz(lanes)] != first) return false;
  uint64_t differences = 0;
  if (lanes == ALL_LANES)
    for (int lane = 0; lane < LANES; lane++) differences |= values[lane] ^ first;
  else FOR_LANES(lane, lanes) differences |= values[lane] ^ first;
  return !differences;
}

SPECIALISED void load_elements(warp *w, const instruction *in, lane_set lanes, size_t size,
                               unsigned count) {
  const access_kind access = {in->space, size * count, false};
  const shape type = shape_of(in->type);
  const uint64_t *base = row_of(w, in->base), offset = in->offset;
  uint64_t *results[MAX_ELEMENTS];
  for (unsigned i = 0; i < count; i++) results[i] = destination(w, in, i);
  region last = {0};
  const unsigned char *first =
      reach(w, first_lane(lanes), base[first_lane(lanes)] + offset, access, &last);
  if (!last.lane_stride && (in->base.kind == IN_CONSTANT || is_uniform(base, lanes))) {
    for (unsigned i = 0; i < count; i++)
      broadcast(results[i], lanes, read_element(first + i * size, size, type));
    return;
  }
  FOR_LANES(lane, lanes) {
    const unsigned char *bytes = reach(w, lane, base[lane] + offset, access, &last);
    for (unsigned i = 0; i < count; i++)
      results[i][lane] = read_element(bytes + i * size, size, type);
  }
}

SPECIALISED void store_elements(warp *w, const instruction *in, lane_set lanes, size_t size,
                                unsigned count) {
  const access_kind access = {in->space, size * count, true};
  const uint64_t *base = row_of(w, in->base), offset = in->offset;
  const uint64_t *values[MAX_ELEMENTS];
  for (unsigned i = 0; i < count; i++) values[i] = source(w, in, i);
  region last = {0};
  FOR_LANES(lane, lanes) {
    unsigned char *bytes = reach(w, lane, base[lane] + offset, access, &last);
    for (unsigned i = 0; i < count; i++) memcpy(bytes + i * size, &values[i][lane], size);
  }
  if (!last.lane_stride) w->machine->has_progressed = true;
}

static void load(warp *w, const instruction *in, lane_set lanes) {
  if (in->flags & POLLS) w->polls++;
  BY_SIZE(load_elements)
}

static void store(warp *w, const instruction *in, lane_set lanes) { BY_SIZE(store_elements) }

/* Only shared addresses differ from their generic form. */
static void to_generic(warp *w, const instruction *in, lane_set lanes) {
  const uint64_t *address = source(w, in, 1);
  uint64_t *result = destination(w, in, 0);
  FOR_LANES(lane, lanes) result[lane] = generic_address(in->space, address[lane] + in->offset);
}

LANEWISE(copy_address, a)
LANEWISE(shared_offset, a - space_base(SHARED))

static void from_generic(warp *w, const instruction *in, lane_set lanes) {
  (in->space == SHARED ? shared_offset : copy_address)(w, in, lanes);
}

static void is_in_space(warp *w, const instruction *in, lane_set lanes) {
  const uint64_t *address = source(w, in, 1);
  lane_set truth = 0;
  FOR_LANES(lane, lanes) truth |= (lane_set)(ptx_space_of(address[lane]) == in->space) << lane;
  set_truth(w, in->operands[0], lanes, truth);
}

static void do_nothing(MAY_BE_UNUSED warp *w, MAY_BE_UNUSED const instruction *in,
                       MAY_BE_UNUSED lane_set lanes) {}

const opcode ptx_memory_opcodes[] = {
    {"ld", "da", NUMBERS, load},
    {"ld.v2", "dda", NUMBERS, load},
    {"ld.v4", "dddda", NUMBERS, load},
    {"ldu", "da", NUMBERS, load},
    {"ldu.v2", "dda", NUMBERS, load},
    {"ldu.v4", "dddda", NUMBERS, load},
    {"st", "as", NUMBERS, store},
    {"st.v2", "ass", NUMBERS, store},
    {"st.v4", "assss", NUMBERS, store},
    {"cvta", "ds", ONLY(U64), to_generic},
    {"cvta.to", "ds", ONLY(U64), from_generic},
    {"isspacep", "ps", ANY_TYPE, is_in_space},
    {"prefetch", "a", ANY_TYPE, do_nothing},
    {"membar", "", ANY_TYPE, do_nothing},
    {"fence", "", ANY_TYPE, do_nothing},
    {"nanosleep", "s", ANY_TYPE, do_nothing},
    {NULL},
};
