/* glibc declares its vector routines only under -ffast-math, which would change results. */
#ifndef LT_VECTOR_MATH_H
#define LT_VECTOR_MATH_H

#include <math.h>

#if defined(LT_HAS_MVEC) && !defined(__clang__)
#define LT_VECTORISED __attribute__((simd("notinbranch")))
#define LT_UNARY_MATH(name)                                                                        \
  LT_VECTORISED float name##f(float);                                                              \
  LT_VECTORISED double name(double);
#define LT_BINARY_MATH(name)                                                                       \
  LT_VECTORISED float name##f(float, float);                                                       \
  LT_VECTORISED double name(double, double);
LT_UNARY_MATH(exp)
LT_UNARY_MATH(expm1)
LT_UNARY_MATH(log)
LT_UNARY_MATH(log2)
LT_UNARY_MATH(log1p)
LT_UNARY_MATH(sin)
LT_UNARY_MATH(cos)
LT_UNARY_MATH(tan)
LT_UNARY_MATH(asin)
LT_UNARY_MATH(acos)
LT_UNARY_MATH(atan)
LT_UNARY_MATH(tanh)
LT_UNARY_MATH(erf)
LT_BINARY_MATH(atan2)
LT_BINARY_MATH(pow)
#endif

#endif
