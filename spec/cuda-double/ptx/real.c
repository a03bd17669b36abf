/* Rounding to each format in each direction, whatever the host's own rounding mode is. */
#include "real.h"

typedef struct {
  int fraction_bits, bias;
} format;

static format format_of(value_type type) {
  switch (type) {
  case F16: return (format){10, 15};
  case BF16: return (format){7, 127};
  case F32: return (format){23, 127};
  default: return (format){52, 1023};
  }
}

double ptx_decode_half(uint64_t bits) {
  unsigned exponent = bits >> 10 & 31, fraction = bits & 1023;
  double magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                     : exponent == 0 ? fraction * 0x1p-24
                                     : (1024 + fraction) * 0x1p-25 * (1u << exponent);
  return bits & 0x8000 ? -magnitude : magnitude;
}

static bool rounds_away(rounding mode, bool is_negative) {
  return mode == (is_negative ? DOWNWARD : UPWARD);
}

/* Divides by 2 ^ `dropped`, which is at most 63. */
static uint64_t drop_bits(uint64_t magnitude, int dropped, bool is_negative, rounding mode) {
  if (dropped <= 0) return magnitude;
  uint64_t kept = magnitude >> dropped, rest = magnitude - (kept << dropped);
  if (mode == TO_NEAREST) return kept + (rest + (kept & 1) > 1ull << (dropped - 1));
  return kept + (rest && rounds_away(mode, is_negative));
}

uint64_t ptx_encode_narrow(value_type type, double value, rounding mode) {
  format target = format_of(type);
  uint64_t bits = bits_of_double(value);
  bool is_negative = bits >> 63;
  uint64_t sign = is_negative ? real_sign_bit(type) : 0;
  uint64_t infinity = (uint64_t)(2 * target.bias + 1) << target.fraction_bits;
  if (isnan(value)) return real_sign_bit(type) - 1;
  if (isinf(value)) return sign | infinity;
  if (value == 0) return sign;

  int exponent = (int)(bits >> 52 & 0x7FF) - 1023 + target.bias;
  int dropped = 52 - target.fraction_bits;
  if (exponent < 1) {
    dropped += 1 - exponent;
    exponent = 1;
  }
  /* The leading bit, and any carry from rounding, add to the exponent. */
  uint64_t significand = (bits & ((1ull << 52) - 1)) | 1ull << 52;
  uint64_t magnitude = ((uint64_t)(exponent - 1) << target.fraction_bits) +
                       drop_bits(significand, dropped < 63 ? dropped : 63, is_negative, mode);
  if (magnitude < infinity) return sign | magnitude;
  return sign | (mode == TO_NEAREST || rounds_away(mode, is_negative) ? infinity : infinity - 1);
}

double ptx_round_to_integral(double value, rounding mode) {
  switch (mode) {
  case TO_ZERO: return trunc(value);
  case DOWNWARD: return floor(value);
  case UPWARD: return ceil(value);
  default: return nearbyint(value);
  }
}

double ptx_round_integer(value_type type, uint64_t magnitude, bool is_negative, rounding mode) {
  int dropped = 63 - __builtin_clzll(magnitude | 1) - format_of(type).fraction_bits;
  double unit = dropped > 0 ? (double)(1ull << dropped) : 1;
  double rounded = (double)drop_bits(magnitude, dropped, is_negative, mode) * unit;
  return is_negative ? -rounded : rounded;
}
