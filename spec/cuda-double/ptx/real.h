/* The floating-point formats. A double holds any of their values exactly. */
#ifndef PTX_REAL_H
#define PTX_REAL_H

#include "module.h"

#include <math.h>
#include <string.h>

#pragma GCC visibility push(hidden)

static inline float as_float(uint64_t bits) {
  uint32_t low = (uint32_t)bits;
  float value;
  memcpy(&value, &low, sizeof value);
  return value;
}

static inline double as_double(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/* In single precision a GPU computes only one NaN. */
static inline uint64_t bits_of_float(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return value != value ? 0x7FFFFFFF : bits;
}

static inline uint64_t bits_of_double(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

/* The type of each half of a pair, and any other type itself. */
static inline value_type element_of(value_type type) {
  return type == F16X2 ? F16 : type == BF16X2 ? BF16 : type;
}

double ptx_decode_half(uint64_t bits);
/* For every format but F64. */
uint64_t ptx_encode_narrow(value_type type, double value, rounding mode);
double ptx_round_to_integral(double value, rounding mode);
double ptx_round_integer(value_type type, uint64_t magnitude, bool is_negative, rounding mode);

static inline double real_decode(value_type type, uint64_t bits) {
  if (type == F32) return as_float(bits);
  if (type == F64) return as_double(bits);
  return type == BF16 ? as_float(bits << 16) : ptx_decode_half(bits);
}

static inline uint64_t real_encode(value_type type, double value, rounding mode) {
  if (type == F64) return bits_of_double(value);
  if (type == F32 && mode == TO_NEAREST) return bits_of_float((float)value);
  return ptx_encode_narrow(type, value, mode);
}

static inline uint64_t real_sign_bit(value_type type) {
  return type == F64 ? 1ull << 63 : type == F32 ? 1u << 31 : 1u << 15;
}

/* A subnormal becomes a zero of its sign. */
static inline uint64_t real_flush(value_type type, uint64_t bits) {
  uint64_t exponent = type == F64   ? 0x7FFull << 52
                      : type == F32 ? 0x7F800000
                      : type == F16 ? 0x7C00
                                    : 0x7F80;
  return bits & exponent ? bits : bits & real_sign_bit(type);
}

/* An operand, as an instruction with those flags sees it. */
static inline double real_read(value_type type, uint64_t bits, unsigned flags) {
  return real_decode(type, flags & FLUSHES ? real_flush(type, bits) : bits);
}

/* A result, as an instruction with those flags leaves it. */
static inline uint64_t real_result(value_type type, double value, rounding mode, unsigned flags) {
  if (flags & SATURATES) value = value > 1 ? 1 : value > 0 ? value : 0;
  if ((flags & RECTIFIES) && value <= 0) value = 0;
  uint64_t bits = real_encode(type, value, mode);
  return flags & FLUSHES ? real_flush(type, bits) : bits;
}

#pragma GCC visibility pop

#endif
