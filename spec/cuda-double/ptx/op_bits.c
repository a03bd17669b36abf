/* Moves, logic, shifts and bit fields. */
#include "machine.h"

LANEWISE(copy, a)
LANEWISE(pack_2, (a & (type.mask >> type.bits / 2)) | b << type.bits / 2)

static uint64_t low_bits(uint64_t count) { return count >= 64 ? UINT64_MAX : (1ull << count) - 1; }

static uint64_t quarter(shape type, uint64_t value, unsigned index) {
  return (value & low_bits(type.bits / 4)) << (index * type.bits / 4);
}

LANEWISE(pack_4,
         quarter(type, a, 0) | quarter(type, b, 1) | quarter(type, c, 2) | quarter(type, d, 3))

static void move(warp *w, const instruction *in, lane_set lanes) {
  if (!in->offset) {
    copy(w, in, lanes);
    return;
  }
  broadcast(destination(w, in, 0), lanes, source(w, in, 1)[0] + in->offset);
}

static void pack_or_unpack(warp *w, const instruction *in, lane_set lanes) {
  unsigned parts = in->form->variant, bits = shape_of(in->type).bits / parts;
  if (!(in->flags & STARTS_WITH_VECTOR)) {
    (parts == 2 ? pack_2 : pack_4)(w, in, lanes);
    return;
  }
  /* The parts are narrower than the whole, so none of them is the same register. */
  const uint64_t *whole = source(w, in, parts);
  for (unsigned i = 0; i < parts; i++) {
    if (in->operands[i].kind != IN_REGISTER) continue;
    uint64_t *part = destination(w, in, i);
    FOR_LANES(lane, lanes) part[lane] = whole[lane] >> (i * bits);
  }
}

static uint64_t look_up_bits(uint64_t a, uint64_t b, uint64_t c, uint64_t table) {
  uint64_t result = 0;
  for (unsigned i = 0; i < 8; i++)
    if (table >> i & 1) result |= (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c);
  return result;
}

/* Truth tables for look_up_bits. */
enum { TABLE_A = 0xF0, TABLE_B = 0xCC, TABLE_NOT_A = 0x0F };

static void predicate_logic(warp *w, const instruction *in, lane_set lanes) {
  lane_set a = truth_of(w, in->operands[1]), b = truth_of(w, in->operands[2]);
  set_truth(w, in->operands[0], lanes, (lane_set)look_up_bits(a, b, 0, in->form->variant));
}

static uint64_t shifted_right(shape type, uint64_t value, uint32_t count) {
  if (type.sign) return (uint64_t)((int64_t)extend(type, value) >> (count < 63 ? count : 63));
  return count < 64 ? (value & type.mask) >> count : 0;
}

enum { WRAPS, CLAMPS };

static unsigned limited(uint64_t count, unsigned how) {
  return how == WRAPS ? count & 31 : (uint32_t)count < 32 ? (uint32_t)count : 32;
}

static uint64_t joined(uint64_t low, uint64_t high) { return high << 32 | (uint32_t)low; }

static uint64_t permuted(uint64_t bytes, uint64_t selectors) {
  uint64_t result = 0;
  for (unsigned i = 0; i < 4; i++, selectors >>= 4) {
    uint64_t byte = bytes >> (selectors & 7) * 8 & 0xFF;
    if (selectors & 8) byte = byte & 0x80 ? 0xFF : 0;
    result |= byte << i * 8;
  }
  return result;
}

static uint64_t field_of(shape type, uint64_t value, unsigned start, unsigned length) {
  if (length == 0) return 0;
  uint64_t mask = low_bits(length);
  const shape field = {length, mask, type.sign ? mask - (mask >> 1) : 0};
  return extend(field, shifted_right(type, value, start));
}

static uint64_t with_field(uint64_t field, uint64_t value, unsigned start, unsigned length) {
  if (start >= 64) return value;
  uint64_t mask = low_bits(length) << start;
  return (value & ~mask) | (field << start & mask);
}

static uint64_t bit_length(uint64_t value) { return value ? 64 - __builtin_clzll(value) : 0; }

static uint64_t reversed(uint64_t value) {
  value = __builtin_bswap64(value);
  value = (value & 0x0F0F0F0F0F0F0F0F) << 4 | (value >> 4 & 0x0F0F0F0F0F0F0F0F);
  value = (value & 0x3333333333333333) << 2 | (value >> 2 & 0x3333333333333333);
  return (value & 0x5555555555555555) << 1 | (value >> 1 & 0x5555555555555555);
}

static uint64_t top_bit(shape type, uint64_t value, bool as_shift) {
  uint64_t length = bit_length((value & type.sign ? ~value : value) & type.mask);
  return length && as_shift ? type.bits - length : length - 1;
}

/* The place of the `offset`th set bit, counted up or down from `start`. */
static uint64_t nth_set_bit(uint32_t bits, uint32_t start, int32_t offset) {
  if (offset == 0) return start < 32 && (bits >> start & 1) ? start : UINT32_MAX;
  int32_t step = offset > 0 ? 1 : -1;
  for (uint32_t place = start; place < 32; place += (uint32_t)step) {
    if (bits >> place & 1) offset -= step;
    if (offset == 0) return place;
  }
  return UINT32_MAX;
}

LANEWISE(bit_and, (a & b))
LANEWISE(bit_or, a | b)
LANEWISE(bit_xor, a ^ b)
LANEWISE(bit_not, ~a)
LANEWISE(logical_not, !(a & type.mask))
LANEWISE(look_up, look_up_bits(a, b, c, d))
LANEWISE(shift_left, (uint32_t)b < 64 ? a << (uint32_t)b : 0)
LANEWISE(shift_right, shifted_right(type, a, (uint32_t)b))
LANEWISE(funnel_left, joined(a, b) << limited(c, variant) >> 32)
LANEWISE(funnel_right, joined(a, b) >> limited(c, variant))
LANEWISE(permute, permuted(joined(a, b), c))
LANEWISE(extract_field, field_of(type, a, b & 0xFF, c & 0xFF))
LANEWISE(insert_field, with_field(a, b, c & 0xFF, d & 0xFF))
LANEWISE(extend_field, field_of(type, a, 0, limited(b, variant)))
LANEWISE(make_mask, low_bits(limited(b, variant)) << limited(a, variant))
LANEWISE(count_ones, (uint64_t)__builtin_popcountll(a &type.mask))
LANEWISE(count_leading_zeros, type.bits - bit_length(a & type.mask))
LANEWISE(reverse, reversed(a) >> (64 - type.bits))
LANEWISE(find_top_bit, top_bit(type, a, variant))
LANEWISE(find_nth_bit, nth_set_bit((uint32_t)a, (uint32_t)b, (int32_t)c))

const opcode ptx_bit_opcodes[] = {
    {"mov", "ds", NUMBERS, move},
    {"mov", "dss", NUMBERS, pack_or_unpack, 2},
    {"mov", "dssss", NUMBERS, pack_or_unpack, 4},
    {"mov", "pq", ONLY(PRED), predicate_logic, TABLE_A},
    {"and", "dss", INTEGERS, bit_and},
    {"and", "pqq", ONLY(PRED), predicate_logic, TABLE_A &TABLE_B},
    {"or", "dss", INTEGERS, bit_or},
    {"or", "pqq", ONLY(PRED), predicate_logic, TABLE_A | TABLE_B},
    {"xor", "dss", INTEGERS, bit_xor},
    {"xor", "pqq", ONLY(PRED), predicate_logic, TABLE_A ^ TABLE_B},
    {"not", "ds", INTEGERS, bit_not},
    {"not", "pq", ONLY(PRED), predicate_logic, TABLE_NOT_A},
    {"cnot", "ds", INTEGERS, logical_not},
    {"lop3", "dssss", INTEGERS, look_up},
    {"shl", "dss", INTEGERS, shift_left},
    {"shr", "dss", INTEGERS, shift_right},
    {"shf.l.wrap", "dsss", INTEGERS, funnel_left, WRAPS},
    {"shf.l.clamp", "dsss", INTEGERS, funnel_left, CLAMPS},
    {"shf.r.wrap", "dsss", INTEGERS, funnel_right, WRAPS},
    {"shf.r.clamp", "dsss", INTEGERS, funnel_right, CLAMPS},
    {"prmt", "dsss", INTEGERS, permute},
    {"bfe", "dsss", INTEGERS, extract_field},
    {"bfi", "dssss", INTEGERS, insert_field},
    {"szext.wrap", "dss", INTEGERS, extend_field, WRAPS},
    {"szext.clamp", "dss", INTEGERS, extend_field, CLAMPS},
    {"bmsk.wrap", "dss", INTEGERS, make_mask, WRAPS},
    {"bmsk.clamp", "dss", INTEGERS, make_mask, CLAMPS},
    {"popc", "ds", INTEGERS, count_ones},
    {"clz", "ds", INTEGERS, count_leading_zeros},
    {"brev", "ds", INTEGERS, reverse},
    {"bfind", "ds", INTEGERS, find_top_bit, false},
    {"bfind.shiftamt", "ds", INTEGERS, find_top_bit, true},
    {"fns", "dsss", INTEGERS, find_nth_bit},
    {NULL},
};
