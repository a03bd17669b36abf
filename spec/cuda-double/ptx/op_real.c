/* Floating-point arithmetic: quick forms for the commonest, and one general form for the rest. */
#include "machine.h"
#include "real.h"

#include <fenv.h>

LANEWISE(add_f32, bits_of_float(as_float(a) + as_float(b)))
LANEWISE(subtract_f32, bits_of_float(as_float(a) - as_float(b)))
LANEWISE(multiply_f32, bits_of_float(as_float(a) * as_float(b)))
LANEWISE(divide_f32, bits_of_float(as_float(a) / as_float(b)))
LANEWISE(fuse_f32, bits_of_float(fmaf(as_float(a), as_float(b), as_float(c))))
LANEWISE(negate_f32, bits_of_float(-as_float(a)))
LANEWISE(absolute_f32, bits_of_float(fabsf(as_float(a))))
LANEWISE(add_f64, bits_of_double(as_double(a) + as_double(b)))
LANEWISE(subtract_f64, bits_of_double(as_double(a) - as_double(b)))
LANEWISE(multiply_f64, bits_of_double(as_double(a) * as_double(b)))
LANEWISE(fuse_f64, bits_of_double(fma(as_double(a), as_double(b), as_double(c))))
LANEWISE(negate_f64, bits_of_double(-as_double(a)))
LANEWISE(absolute_f64, bits_of_double(fabs(as_double(a))))
LANEWISE(copy_sign, (b & type.mask >> 1) | (a & ~(type.mask >> 1)))

/* Rounds to odd, so that a second rounding to a narrower format gives what a single one would. The
 * product of two narrow values is exact. */
static double fused_for_narrowing(double a, double b, double c) {
  double product = a * b, sum = product + c, part = sum - product;
  double error = (product - (sum - part)) + (c - part);
  if (!isfinite(sum) || error == 0 || (bits_of_double(sum) & 1)) return sum;
  return nextafter(sum, error > 0 ? INFINITY : -INFINITY);
}

/* A NaN loses to a number, and -0 is below +0. */
static double lesser(double a, double b) {
  return isnan(b) || a < b || (a == b && signbit(a)) ? a : b;
}

#define REAL(name, expression)                                                                     \
  static double name(double a, MAY_BE_UNUSED double b, MAY_BE_UNUSED double c) {                   \
    return (expression);                                                                           \
  }

REAL(sum, a + b)
REAL(difference, a - b)
REAL(product, (a * b))
REAL(ratio, a / b)
REAL(negation, -a)
REAL(magnitude, fabs(a))
REAL(minimum, lesser(a, b))
REAL(maximum, -lesser(-a, -b))
REAL(minimum_or_nan, isunordered(a, b) ? NAN : minimum(a, b, 0))
REAL(maximum_or_nan, isunordered(a, b) ? NAN : maximum(a, b, 0))
REAL(reciprocal, 1 / a)
REAL(root, sqrt(a))
REAL(reciprocal_root, 1 / sqrt(a))
REAL(sine, sin(a))
REAL(cosine, cos(a))
REAL(binary_logarithm, log2(a))
REAL(binary_power, exp2(a))
REAL(hyperbolic_tangent, tanh(a))

/* Computes in double precision. Rounding again is harmless: in one direction it always is, and to
 * nearest it is for + - * / and square roots, given over twice the digits. */
static void compute(warp *w, const instruction *in, lane_set lanes) {
  static const int HOST_MODES[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  const value_type type = element_of(in->type);
  const rounding mode = in->rounding;
  const unsigned flags = in->flags, count = in->operand_count;
  const unsigned last_shift = type == in->type ? 0 : 16;
  double (*real)(double, double, double) = in->form->real;
  if (real == fma && type != F64 && mode == TO_NEAREST) real = fused_for_narrowing;
  const uint64_t *a = source(w, in, 1), *b = source(w, in, 2), *c = source(w, in, 3);
  uint64_t *result = destination(w, in, 0);
  if (mode != TO_NEAREST) fesetround(HOST_MODES[mode]);
  FOR_LANES(lane, lanes) {
    uint64_t bits = 0;
    for (unsigned shift = 0; shift <= last_shift; shift += 16) {
      double value = real(real_read(type, a[lane] >> shift, flags),
                          count > 2 ? real_read(type, b[lane] >> shift, flags) : 0,
                          count > 3 ? real_read(type, c[lane] >> shift, flags) : 0);
      bits |= real_result(type, value, mode, flags) << shift;
    }
    result[lane] = bits;
  }
  if (mode != TO_NEAREST) fesetround(FE_TONEAREST);
}

const opcode ptx_real_opcodes[] = {
    {"add", "dss", ONLY(F32), add_f32, .is_plain_only = true},
    {"add", "dss", ONLY(F64), add_f64, .is_plain_only = true},
    {"add", "dss", REALS, compute, .real = sum},
    {"sub", "dss", ONLY(F32), subtract_f32, .is_plain_only = true},
    {"sub", "dss", ONLY(F64), subtract_f64, .is_plain_only = true},
    {"sub", "dss", REALS, compute, .real = difference},
    {"mul", "dss", ONLY(F32), multiply_f32, .is_plain_only = true},
    {"mul", "dss", ONLY(F64), multiply_f64, .is_plain_only = true},
    {"mul", "dss", REALS, compute, .real = product},
    {"div", "dss", ONLY(F32), divide_f32, .is_plain_only = true},
    {"div", "dss", REALS, compute, .real = ratio},
    {"fma", "dsss", ONLY(F32), fuse_f32, .is_plain_only = true},
    {"fma", "dsss", ONLY(F64), fuse_f64, .is_plain_only = true},
    {"fma", "dsss", REALS, compute, .real = fma},
    {"mad", "dsss", REALS, compute, .real = fma},
    {"neg", "ds", ONLY(F32), negate_f32, .is_plain_only = true},
    {"neg", "ds", ONLY(F64), negate_f64, .is_plain_only = true},
    {"neg", "ds", REALS, compute, .real = negation},
    {"abs", "ds", ONLY(F32), absolute_f32, .is_plain_only = true},
    {"abs", "ds", ONLY(F64), absolute_f64, .is_plain_only = true},
    {"abs", "ds", REALS, compute, .real = magnitude},
    {"min", "dss", REALS, compute, .real = minimum},
    {"max", "dss", REALS, compute, .real = maximum},
    {"min.NaN", "dss", REALS, compute, .real = minimum_or_nan},
    {"max.NaN", "dss", REALS, compute, .real = maximum_or_nan},
    {"rcp", "ds", REALS, compute, .real = reciprocal},
    {"sqrt", "ds", REALS, compute, .real = root},
    {"rsqrt", "ds", REALS, compute, .real = reciprocal_root},
    {"sin", "ds", REALS, compute, .real = sine},
    {"cos", "ds", REALS, compute, .real = cosine},
    {"lg2", "ds", REALS, compute, .real = binary_logarithm},
    {"ex2", "ds", REALS, compute, .real = binary_power},
    {"tanh", "ds", REALS, compute, .real = hyperbolic_tangent},
    {"copysign", "dss", ONLY(F32) | ONLY(F64), copy_sign},
    {NULL},
};
