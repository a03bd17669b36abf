/* Comparisons, tests and selection. */
#include "machine.h"
#include "real.h"

static lane_set compare_integers(const warp *w, const instruction *in, lane_set lanes) {
  const shape type = shape_of(in->source_type);
  const uint64_t *a = source(w, in, 1), *b = source(w, in, 2);
  /* Each is a test for "equal" or for "less", perhaps swapped and perhaps negated. */
  bool is_negated = __builtin_parity(in->relations) == 0;
  unsigned relation = is_negated ? in->relations ^ (LESS | EQUAL | GREATER) : in->relations;
  const uint64_t *left = relation == GREATER ? b : a, *right = relation == GREATER ? a : b;
  lane_set truth = 0;
  int top = LANES - 1 - __builtin_clz(lanes);
  if (relation == EQUAL)
    for (int i = top; i >= 0; i--) truth = 2 * truth + !((a[i] ^ b[i]) & type.mask);
  else
    for (int i = top; i >= 0; i--) truth = 2 * truth + (rank(type, left[i]) < rank(type, right[i]));
  return is_negated ? ~truth : truth;
}

static lane_set compare_reals(const warp *w, const instruction *in, lane_set lanes,
                              unsigned shift) {
  const value_type type = element_of(in->source_type);
  const uint64_t *a = source(w, in, 1), *b = source(w, in, 2);
  lane_set truth = 0;
  FOR_LANES(lane, lanes) {
    double x = real_read(type, a[lane] >> shift, in->flags);
    double y = real_read(type, b[lane] >> shift, in->flags);
    unsigned relation =
        (x < y) * LESS | (x == y) * EQUAL | (x > y) * GREATER | isunordered(x, y) * UNORDERED;
    truth |= (lane_set)((relation & in->relations) != 0) << lane;
  }
  return truth;
}

enum { ALONE, WITH_AND, WITH_OR, WITH_XOR };

static lane_set combined(const warp *w, const instruction *in, lane_set truth) {
  switch (in->form->variant) {
  case WITH_AND: return truth & truth_of(w, in->operands[3]);
  case WITH_OR: return truth | truth_of(w, in->operands[3]);
  case WITH_XOR: return truth ^ truth_of(w, in->operands[3]);
  default: return truth;
  }
}

/* The second result is for the upper half of a pair, and otherwise for the opposite comparison. */
static void compare(const warp *w, const instruction *in, lane_set lanes, lane_set results[2]) {
  lane_set first = is_among(in->source_type, INTEGERS) ? compare_integers(w, in, lanes)
                                                       : compare_reals(w, in, lanes, 0);
  lane_set second = is_among(in->source_type, PAIRS) ? compare_reals(w, in, lanes, 16) : ~first;
  results[0] = combined(w, in, first);
  results[1] = combined(w, in, second);
}

static void set_predicate(warp *w, const instruction *in, lane_set lanes) {
  lane_set results[2];
  compare(w, in, lanes, results);
  set_truth(w, in->operands[0], lanes, results[0]);
  set_truth(w, in->second, lanes, results[1]);
}

static void set_value(warp *w, const instruction *in, lane_set lanes) {
  lane_set results[2];
  compare(w, in, lanes, results);
  bool is_pair = is_among(in->source_type, PAIRS);
  uint64_t yes = is_pair ? UINT16_MAX : UINT64_MAX;
  if (is_among(in->type, REALS)) yes = real_encode(element_of(in->type), 1, TO_NEAREST);
  uint64_t *result = destination(w, in, 0);
  FOR_LANES(lane, lanes) {
    result[lane] = results[0] >> lane & 1 ? yes : 0;
    if (is_pair && (results[1] >> lane & 1)) result[lane] |= yes << 16;
  }
}

static void select_value(warp *w, const instruction *in, lane_set lanes) {
  const uint64_t *a = source(w, in, 1), *b = source(w, in, 2);
  uint64_t *result = destination(w, in, 0);
  lane_set truth = truth_of(w, in->operands[3]);
  FOR_LANES(lane, lanes & truth) result[lane] = a[lane];
  FOR_LANES(lane, lanes & ~truth) result[lane] = b[lane];
}

/* PTX counts zero as normal. */
enum { IS_NORMAL = 1, IS_SUBNORMAL = 2, IS_INFINITE = 4, IS_NAN = 8 };

static void test_class(warp *w, const instruction *in, lane_set lanes) {
  const uint64_t *a = source(w, in, 1);
  lane_set truth = 0;
  FOR_LANES(lane, lanes) {
    double value = real_decode(in->type, a[lane]);
    unsigned found = isnan(value)                                     ? IS_NAN
                     : isinf(value)                                   ? IS_INFINITE
                     : real_read(in->type, a[lane], FLUSHES) != value ? IS_SUBNORMAL
                                                                      : IS_NORMAL;
    if (found & in->form->variant) truth |= lane_bit(lane);
  }
  set_truth(w, in->operands[0], lanes, truth);
}

const opcode ptx_compare_opcodes[] = {
    {"setp", "pss", NUMBERS, set_predicate, ALONE},
    {"setp.and", "pssq", NUMBERS, set_predicate, WITH_AND},
    {"setp.or", "pssq", NUMBERS, set_predicate, WITH_OR},
    {"setp.xor", "pssq", NUMBERS, set_predicate, WITH_XOR},
    {"set", "dss", NUMBERS, set_value, ALONE},
    {"set.and", "dssq", NUMBERS, set_value, WITH_AND},
    {"set.or", "dssq", NUMBERS, set_value, WITH_OR},
    {"set.xor", "dssq", NUMBERS, set_value, WITH_XOR},
    {"selp", "dssq", NUMBERS, select_value},
    {"testp.finite", "ps", REALS, test_class, IS_NORMAL | IS_SUBNORMAL},
    {"testp.infinite", "ps", REALS, test_class, IS_INFINITE},
    {"testp.number", "ps", REALS, test_class, IS_NORMAL | IS_SUBNORMAL | IS_INFINITE},
    {"testp.notanumber", "ps", REALS, test_class, IS_NAN},
    {"testp.normal", "ps", REALS, test_class, IS_NORMAL},
    {"testp.subnormal", "ps", REALS, test_class, IS_SUBNORMAL},
    {NULL},
};
