/* Integer arithmetic. */
#include "combine.h"

static uint64_t high_product(shape type, uint64_t a, uint64_t b) {
  if (type.bits < 64) return extend(type, a) * extend(type, b) >> type.bits;
  if (type.sign) return (uint64_t)((__int128_t)(int64_t)a * (int64_t)b >> 64);
  return (uint64_t)((__uint128_t)a * b >> 64);
}

/* A GPU gives all ones for a division by zero, and wraps on overflow. */
static uint64_t quotient(shape type, uint64_t a, uint64_t b) {
  if (b == 0) return UINT64_MAX;
  if ((a | b) <= UINT32_MAX) return (uint32_t)a / (uint32_t)b;
  if (!type.sign) return a / b;
  return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static uint64_t remainder_of(shape type, uint64_t a, uint64_t b) {
  return b == 0 ? UINT64_MAX : a - quotient(type, a, b) * b;
}

static uint64_t product_24(shape type, uint64_t a, uint64_t b) {
  const shape narrow = {24, 0xFFFFFF, type.sign >> 8};
  return extend(narrow, a) * extend(narrow, b);
}

static uint64_t clamp_to_32_bits(uint64_t value) {
  return (int64_t)value > INT32_MAX   ? INT32_MAX
         : (int64_t)value < INT32_MIN ? (uint64_t)INT32_MIN
                                      : value;
}

static uint64_t dot_of_bytes(shape type_a, shape type_b, uint64_t a, uint64_t b) {
  const shape byte_a = {8, 0xFF, type_a.sign >> 24}, byte_b = {8, 0xFF, type_b.sign >> 24};
  uint64_t sum = 0;
  for (int shift = 0; shift < 32; shift += 8)
    sum += extend(byte_a, a >> shift) * extend(byte_b, b >> shift);
  return sum;
}

LANEWISE(add, a + b)
LANEWISE(subtract, a - b)
LANEWISE(add_saturating, clamp_to_32_bits(extend(type, a) + extend(type, b)))
LANEWISE(subtract_saturating, clamp_to_32_bits(extend(type, a) - extend(type, b)))
LANEWISE(multiply, (a * b))
LANEWISE(multiply_high, high_product(type, a, b))
LANEWISE(multiply_wide, extend(type, a) * extend(type, b))
LANEWISE(multiply_add, (a * b) + c)
LANEWISE(multiply_add_high, high_product(type, a, b) + c)
LANEWISE(multiply_add_wide, extend(type, a) * extend(type, b) + c)
LANEWISE(multiply_24, product_24(type, a, b) >> variant)
LANEWISE(multiply_add_24, (product_24(type, a, b) >> variant) + c)
LANEWISE(divide, quotient(type, extend(type, a), extend(type, b)))
LANEWISE(take_remainder, remainder_of(type, extend(type, a), extend(type, b)))
LANEWISE(negate, -a)
LANEWISE(absolute, (a & type.sign) ? -a : a)
LANEWISE(minimum, combine_min(type, a, b, 0))
LANEWISE(maximum, combine_max(type, a, b, 0))
LANEWISE(add_distance, c + combine_max(type, a, b, 0) - combine_min(type, a, b, 0))
LANEWISE(add_dot, c + dot_of_bytes(type, from, a, b))

enum { CARRY_IN = 1, CARRY_OUT = 2, SUBTRACTS = 4, LOW_PRODUCT = 8, HIGH_PRODUCT = 16 };

/* As on a GPU, a subtraction adds the complement, so the flag it leaves means "no borrow". NVRTC's
 * 128-bit division relies on that when it follows subc with addc. */
static void add_with_carry(warp *w, const instruction *in, lane_set lanes) {
  const shape type = shape_of(in->type);
  const unsigned how = in->form->variant;
  const uint64_t *a = source(w, in, 1), *b = source(w, in, 2), *c = source(w, in, 3);
  uint64_t *result = destination(w, in, 0);
  lane_set carry_in = how & CARRY_IN ? w->carry : how & SUBTRACTS ? ALL_LANES : 0, carry_out = 0;
  FOR_LANES(lane, lanes) {
    uint64_t left = a[lane], right = how & SUBTRACTS ? ~b[lane] : b[lane];
    if (how & (LOW_PRODUCT | HIGH_PRODUCT)) {
      left = how & LOW_PRODUCT ? left * right : high_product(type, left, right);
      right = c[lane];
    }
    __uint128_t sum =
        (__uint128_t)(left & type.mask) + (right & type.mask) + (carry_in >> lane & 1);
    result[lane] = (uint64_t)sum;
    carry_out |= (lane_set)(sum > type.mask) << lane;
  }
  if (how & CARRY_OUT) w->carry = (w->carry & ~lanes) | carry_out;
}

const opcode ptx_integer_opcodes[] = {
    {"add", "dss", INTEGERS, add, .is_plain_only = true},
    {"add", "dss", ONLY(S32), add_saturating},
    {"sub", "dss", INTEGERS, subtract, .is_plain_only = true},
    {"sub", "dss", ONLY(S32), subtract_saturating},
    {"mul.lo", "dss", INTEGERS, multiply},
    {"mul.hi", "dss", INTEGERS, multiply_high},
    {"mul.wide", "dss", INTEGERS, multiply_wide},
    {"mad.lo", "dsss", INTEGERS, multiply_add},
    {"mad.hi", "dsss", INTEGERS, multiply_add_high, .is_plain_only = true},
    {"mad.wide", "dsss", INTEGERS, multiply_add_wide},
    {"mul24.lo", "dss", INTEGERS, multiply_24, 0},
    {"mul24.hi", "dss", INTEGERS, multiply_24, 16},
    {"mad24.lo", "dsss", INTEGERS, multiply_add_24, 0},
    {"mad24.hi", "dsss", INTEGERS, multiply_add_24, 16, .is_plain_only = true},
    {"div", "dss", INTEGERS, divide},
    {"rem", "dss", INTEGERS, take_remainder},
    {"neg", "ds", INTEGERS, negate},
    {"abs", "ds", INTEGERS, absolute},
    {"min", "dss", INTEGERS, minimum, .is_plain_only = true},
    {"max", "dss", INTEGERS, maximum, .is_plain_only = true},
    {"sad", "dsss", INTEGERS, add_distance},
    {"dp4a", "dsss", INTEGERS, add_dot},
    {"add.cc", "dss", INTEGERS, add_with_carry, CARRY_OUT},
    {"addc", "dss", INTEGERS, add_with_carry, CARRY_IN},
    {"addc.cc", "dss", INTEGERS, add_with_carry, CARRY_IN | CARRY_OUT},
    {"sub.cc", "dss", INTEGERS, add_with_carry, SUBTRACTS | CARRY_OUT},
    {"subc", "dss", INTEGERS, add_with_carry, SUBTRACTS | CARRY_IN},
    {"subc.cc", "dss", INTEGERS, add_with_carry, SUBTRACTS | CARRY_IN | CARRY_OUT},
    {"mad.lo.cc", "dsss", INTEGERS, add_with_carry, LOW_PRODUCT | CARRY_OUT},
    {"mad.hi.cc", "dsss", INTEGERS, add_with_carry, HIGH_PRODUCT | CARRY_OUT},
    {"madc.lo", "dsss", INTEGERS, add_with_carry, LOW_PRODUCT | CARRY_IN},
    {"madc.hi", "dsss", INTEGERS, add_with_carry, HIGH_PRODUCT | CARRY_IN},
    {"madc.lo.cc", "dsss", INTEGERS, add_with_carry, LOW_PRODUCT | CARRY_IN | CARRY_OUT},
    {"madc.hi.cc", "dsss", INTEGERS, add_with_carry, HIGH_PRODUCT | CARRY_IN | CARRY_OUT},
    {NULL},
};
