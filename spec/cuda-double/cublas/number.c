/* The floating-point formats of a matrix product, by way of double. */
#include "blas.h"

#include <math.h>

static const struct {
  int fraction_bits, bias;
  size_t size;
} formats[] = {
    [NUMBER_F16] = {10, 15, 2},  [NUMBER_BF16] = {7, 127, 2},  [NUMBER_TF32] = {10, 127, 4},
    [NUMBER_F32] = {23, 127, 4}, [NUMBER_F64] = {52, 1023, 8},
};

enum { SIGN_BIT = 0x8000 };

size_t number_size(number_format format) { return formats[format].size; }

/* Subnormals share the exponent of the least normal number. */
static int exponent_of(number_format format, double value) {
  int least = 1 - formats[format].bias, exponent = value == 0 ? least : ilogb(value);
  return exponent > least ? exponent : least;
}

double number_round(number_format format, double value) {
  if (format == NUMBER_F32) return (float)value;
  if (format == NUMBER_F64 || !isfinite(value)) return value;
  int last_place = exponent_of(format, value) - formats[format].fraction_bits;
  double rounded = ldexp(nearbyint(ldexp(value, -last_place)), last_place);
  return exponent_of(format, rounded) > formats[format].bias ? copysign(INFINITY, value) : rounded;
}

static int infinity_bits(number_format format) {
  return (2 * formats[format].bias + 1) << formats[format].fraction_bits;
}

static double decode_magnitude(number_format format, int bits) {
  if (bits >= infinity_bits(format)) return bits == infinity_bits(format) ? INFINITY : NAN;
  int fraction_bits = formats[format].fraction_bits, field = bits >> fraction_bits;
  int exponent = field > 0 ? field : 1;
  int significand = bits - ((exponent - 1) << fraction_bits);
  return ldexp(significand, exponent - formats[format].bias - fraction_bits);
}

static int encode_magnitude(number_format format, double rounded) {
  if (!isfinite(rounded)) return isnan(rounded) ? SIGN_BIT - 1 : infinity_bits(format);
  int fraction_bits = formats[format].fraction_bits, exponent = exponent_of(format, rounded);
  int significand = (int)ldexp(rounded, fraction_bits - exponent);
  return significand + ((exponent + formats[format].bias - 1) << fraction_bits);
}

double number_load(number_format format, const void *bytes) {
  if (format == NUMBER_F64) return *(const double *)bytes;
  if (format == NUMBER_F32) return *(const float *)bytes;
  int bits = *(const uint16_t *)bytes;
  double magnitude = decode_magnitude(format, bits & ~SIGN_BIT);
  return bits & SIGN_BIT ? -magnitude : magnitude;
}

void number_store(number_format format, void *bytes, double value) {
  if (format == NUMBER_F64) *(double *)bytes = value;
  else if (format == NUMBER_F32) *(float *)bytes = (float)value;
  else
    *(uint16_t *)bytes = (uint16_t)((signbit(value) ? SIGN_BIT : 0) |
                                    encode_magnitude(format, fabs(number_round(format, value))));
}
