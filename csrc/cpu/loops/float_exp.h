/* expf as plain arithmetic, within about 1 ulp, which the compiler can inline and vectorise. */
#ifndef LT_FLOAT_EXP_H
#define LT_FLOAT_EXP_H

#include "core/convert.h"
#include "cpu/loops/level.h"

#include <math.h>

LT_INLINE float multiply_add(float a, float b, float c) {
  return LT_HAS_FMA ? fmaf(a, b, c) : a * b + c;
}

LT_INLINE float power_of_two(uint32_t biased) { return lt_bits_float(biased << 23); }

/* e^x is 2^n e^r, for the whole n that makes r smallest. */
LT_INLINE float lt_expf(float x) {
  /* Adding this rounds to a whole number, and leaves n and two biases of 127 in the low bits. */
  const float rounder = 0x1.8p23F + 254;
  float shifted = multiply_add(x, 0x1.715476p0F, rounder), n = shifted - rounder;
  /* ln 2 is in two parts, so that the first product is exact. */
  float r = multiply_add(n, -0x1.7f7d1cp-20F, multiply_add(n, -0x1.62e4p-1F, x));
  /* The polynomial with the least relative error for |r| up to ln(2) / 2. Its terms are paired,
   * since the time goes in waiting for one step after another. */
  float square = r * r, high = multiply_add(0x1.1239e2p-7F, r, 0x1.5558f2p-5F);
  float low = multiply_add(0x1.555492p-3F, r, 0x1.fffffcp-2F);
  float sum = multiply_add(multiply_add(0x1.6a2434p-10F, square, high), square, low);
  sum = multiply_add(sum, square, r) + 1;
  /* 2^n may be out of range by itself, but neither of its halves is. */
  uint32_t exponents = lt_float_bits(shifted);
  float result = sum * power_of_two(exponents / 2) * power_of_two(exponents - exponents / 2);
  return x < -104 ? 0 : x > 89 ? INFINITY : result;
}

#endif
