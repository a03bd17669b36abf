/* cvt. */
#include "machine.h"
#include "real.h"

static bool is_negative(shape type, uint64_t value) { return value & type.sign; }

static uint64_t highest(shape type) { return type.mask - type.sign; }

static uint64_t lowest(shape type) { return -type.sign; }

static uint64_t clamped_integer(shape type, shape from, uint64_t value) {
  value = extend(from, value);
  if (is_negative(from, value))
    return (int64_t)value < (int64_t)lowest(type) ? lowest(type) : value;
  return value > highest(type) ? highest(type) : value;
}

LANEWISE(resize, extend(type, extend(from, a)))
LANEWISE(resize_saturating, clamped_integer(type, from, a))

static uint64_t integer_of_real(shape type, value_type from, double integral) {
  if (isnan(integral))
    return from == F64 || type.bits == 64 ? extend(type, 1ull << (type.bits - 1)) : 0;
  if (integral >= (double)highest(type)) return highest(type);
  if (integral <= (double)(int64_t)lowest(type)) return lowest(type);
  return integral < 0 ? (uint64_t)(int64_t)integral : (uint64_t)integral;
}

/* Here .ftz concerns single precision alone. */
static unsigned flags_for(const instruction *in, value_type type) {
  return type == F32 ? in->flags : in->flags & ~(unsigned)FLUSHES;
}

static inline uint64_t converted_real(const instruction *in, value_type to, uint64_t bits) {
  value_type from = in->source_type;
  double value = real_read(from, bits, flags_for(in, from));
  if (in->flags & TO_INTEGRAL) value = ptx_round_to_integral(value, in->rounding);
  if (is_among(to, INTEGERS)) return integer_of_real(shape_of(to), from, value);
  return real_result(to, value, in->rounding, flags_for(in, to));
}

static void from_real(warp *w, const instruction *in, lane_set lanes) {
  const uint64_t *a = source(w, in, 1);
  uint64_t *result = destination(w, in, 0);
  FOR_LANES(lane, lanes) result[lane] = converted_real(in, in->type, a[lane]);
}

static void to_pair(warp *w, const instruction *in, lane_set lanes) {
  const uint64_t *high = source(w, in, 1), *low = source(w, in, 2);
  uint64_t *result = destination(w, in, 0);
  value_type to = element_of(in->type);
  FOR_LANES(lane, lanes) {
    result[lane] = converted_real(in, to, high[lane]) << 16 | converted_real(in, to, low[lane]);
  }
}

static void from_integer(warp *w, const instruction *in, lane_set lanes) {
  if (is_among(in->type, INTEGERS)) {
    (in->flags & SATURATES ? resize_saturating : resize)(w, in, lanes);
    return;
  }
  const shape from = shape_of(in->source_type);
  const uint64_t *a = source(w, in, 1);
  uint64_t *result = destination(w, in, 0);
  FOR_LANES(lane, lanes) {
    uint64_t value = extend(from, a[lane]);
    bool has_sign = is_negative(from, value);
    double rounded = ptx_round_integer(in->type, has_sign ? -value : value, has_sign, in->rounding);
    result[lane] = real_result(in->type, rounded, in->rounding, in->flags);
  }
}

const opcode ptx_convert_opcodes[] = {
    {"cvt", "ds", INTEGERS, from_integer},
    {"cvt", "ds", REALS & ~PAIRS, from_real},
    {"cvt", "dss", ONLY(F32), to_pair},
    {NULL},
};
