/* How one element changes dtype. Every function is free of branches once optimised, so that loops
 * over them vectorise. Valid in C and, but for lt_store, in CUDA.
 *
 * lt_load_NAME(stored) gives a C value; lt_store(NAME, value) gives the stored form of any one. */
#ifndef LT_CONVERT_H
#define LT_CONVERT_H

#include "core/dtype.h"

#include <math.h>
#include <string.h>

LT_INLINE uint32_t lt_float_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

LT_INLINE float lt_bits_float(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/* Rounds to odd, so that a second rounding to a half type gives what one rounding would. */
LT_INLINE float lt_narrow_to_odd(double value) {
  float nearest = (float)value;
  uint32_t truncated = lt_float_bits(nearest) - (fabs((double)nearest) > fabs(value));
  return lt_bits_float(truncated | ((double)nearest != value));
}

LT_INLINE uint8_t lt_load_boolean(uint8_t stored) { return stored != 0; }
LT_INLINE float lt_load_float32(float stored) { return stored; }
LT_INLINE double lt_load_float64(double stored) { return stored; }
LT_INLINE float lt_load_bfloat16(uint16_t stored) { return lt_bits_float((uint32_t)stored << 16); }

#ifdef __CUDA_ARCH__
LT_INLINE float lt_load_float16(uint16_t stored) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(stored));
  return value;
}

LT_INLINE uint16_t lt_float16_from_float(float value) {
  uint16_t stored;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(stored) : "f"(value));
  return stored;
}
#else
/* A NaN becomes quiet and keeps what it can of its payload, as it does in the processor's own. */
LT_INLINE float lt_load_float16(uint16_t stored) {
  uint32_t sign = (uint32_t)(stored & 0x8000) << 16;
  int32_t magnitude = stored & 0x7fff;
  uint32_t rebias = magnitude >= 0x7c00 ? 224U << 23 : 112U << 23;
  uint32_t normal = (((uint32_t)magnitude << 13) + rebias) | (magnitude > 0x7c00 ? 1U << 22 : 0);
  uint32_t subnormal = lt_float_bits((float)magnitude * 0x1p-24F);
  return lt_bits_float(sign | (magnitude < 0x400 ? subnormal : normal));
}

LT_INLINE uint16_t lt_float16_from_float(float value) {
  uint32_t bits = lt_float_bits(value), magnitude = bits & 0x7fffffff;
  /* Floats near 0.5 are 2^-24 apart, as subnormal halves are, so the addition does the rounding. */
  uint32_t subnormal = lt_float_bits(lt_bits_float(magnitude) + 0.5F) - lt_float_bits(0.5F);
  uint32_t normal = (magnitude - (112U << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
  uint32_t finite = magnitude < 113U << 23 ? subnormal : normal;
  uint32_t beyond = magnitude > 0x7f800000 ? 0x7e00 | (magnitude >> 13 & 0x1ff) : 0x7c00;
  return (uint16_t)(((bits >> 16) & 0x8000) | (magnitude < 143U << 23 ? finite : beyond));
}
#endif

LT_INLINE uint16_t lt_bfloat16_from_float(float value) {
  uint32_t bits = lt_float_bits(value);
  uint32_t rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  return (uint16_t)(value != value ? (bits >> 16) | 0x40 : rounded);
}

/* Likewise: bits that a double would lose leave a trace in the lowest one that it keeps. */
LT_INLINE double lt_widen_to_odd(uint64_t value) {
  return (double)(value >> 53 ? (value | ((value & 0x7ff) + 0x7ff)) & ~UINT64_C(0x7ff) : value);
}

/* Sources are float, double, or an integer: a float holds the `small` ones exactly, and a double
 * the `medium` ones. */
#define LT_HALF_STORES(name)                                                                       \
  LT_INLINE uint16_t lt_##name##_from_double(double v) {                                           \
    return lt_##name##_from_float(lt_narrow_to_odd(v));                                            \
  }                                                                                                \
  LT_INLINE uint16_t lt_##name##_from_small(int32_t v) {                                           \
    return lt_##name##_from_float((float)v);                                                       \
  }                                                                                                \
  LT_INLINE uint16_t lt_##name##_from_medium(double v) { return lt_##name##_from_double(v); }      \
  LT_INLINE uint16_t lt_##name##_from_unsigned(uint64_t v) {                                       \
    return lt_##name##_from_double(lt_widen_to_odd(v));                                            \
  }                                                                                                \
  LT_INLINE uint16_t lt_##name##_from_signed(int64_t v) {                                          \
    return lt_##name##_from_unsigned(v < 0 ? -(uint64_t)v : (uint64_t)v) | (v < 0 ? 0x8000 : 0);   \
  }
LT_HALF_STORES(float16)
LT_HALF_STORES(bfloat16)

#define LT_STORE_AS(name, source, type, expression)                                                \
  LT_INLINE lt_##name lt_##name##_from_##source(type v) { return (lt_##name)(expression); }

#define LT_STORES(name, from_float, from_double, from_integer)                                     \
  LT_STORE_AS(name, float, float, from_float)                                                      \
  LT_STORE_AS(name, double, double, from_double)                                                   \
  LT_STORE_AS(name, small, int32_t, from_integer)                                                  \
  LT_STORE_AS(name, medium, int64_t, from_integer)                                                 \
  LT_STORE_AS(name, signed, int64_t, from_integer)                                                 \
  LT_STORE_AS(name, unsigned, uint64_t, from_integer)
LT_STORES(boolean, v != 0, v != 0, v != 0)
LT_STORES(float32, v, v, v)
LT_STORES(float64, v, v, v)

/* Where the bounds are exact in the float, clamping is quickest. A comparison with NaN is false. */
#define LT_CLAMP(real)                                                                             \
  LT_INLINE int32_t lt_clamp_##real(real v, real lowest, real highest) {                           \
    real number = lowest == 0 || v == v ? v : 0, raised = number > lowest ? number : lowest;       \
    return (int32_t)(raised < highest ? raised : highest);                                         \
  }
LT_CLAMP(float)
LT_CLAMP(double)

/* Truncates and saturates, with NaN as 0. */
#define LT_SATURATE(name, id, real)                                                                \
  (sizeof(lt_##name) <= 2                                                                          \
       ? (lt_##name)lt_clamp_##real(v, (real)lt_dtype_lowest(id), (real)lt_dtype_highest(id))      \
   : v >= (real)lt_dtype_highest(id) ? (lt_##name)lt_dtype_highest(id)                             \
   : v > (real)lt_dtype_lowest(id)   ? (lt_##name)v                                                \
   : v == v                          ? (lt_##name)lt_dtype_lowest(id)                              \
                                     : (lt_##name)0)

#define LT_INTEGER_CONVERSIONS(name, id, ...)                                                      \
  LT_INLINE lt_##name lt_load_##name(lt_##name stored) { return stored; }                          \
  LT_STORES(name, LT_SATURATE(name, id, float), LT_SATURATE(name, id, double), v)
LT_INTEGER_DTYPES(LT_INTEGER_CONVERSIONS, )

/* clang-format off */
#define lt_store(name, value)                                                                      \
  _Generic((value),                                                                                \
    float: lt_##name##_from_float,                                                                 \
    double: lt_##name##_from_double,                                                               \
    int32_t: lt_##name##_from_medium,                                                              \
    uint32_t: lt_##name##_from_medium,                                                             \
    int64_t: lt_##name##_from_signed,                                                              \
    uint64_t: lt_##name##_from_unsigned,                                                           \
    default: lt_##name##_from_small)(value)
/* clang-format on */

#endif
