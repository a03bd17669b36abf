/* What the expressions of ops.def call. Valid in C and in CUDA, and included once for each type,
 * with T, F, M, IS_FLOAT and IS_BOOL defined. */

/* These two keep NaN. */
LT_INLINE T F(lesser)(T a, T b) { return (a < b) | (a != a) ? a : b; }
LT_INLINE T F(greater)(T a, T b) { return (a > b) | (a != a) ? a : b; }

#if IS_FLOAT

LT_INLINE T F(magnitude)(T a) { return M(fabs)(a); }
LT_INLINE T F(power)(T a, T b) { return M(pow)(a, b); }
LT_INLINE T F(round_down)(T a) { return M(floor)(a); }
LT_INLINE T F(round_up)(T a) { return M(ceil)(a); }
LT_INLINE T F(round_to_even)(T a) { return M(rint)(a); }
LT_INLINE T F(round_to_zero)(T a) { return M(trunc)(a); }

/* The exponential never overflows, so small results keep their precision. */
LT_INLINE T F(logistic)(T a) {
  T small = M(exp)(-M(fabs)(a));
  return (a < 0 ? small : 1) / (1 + small);
}

LT_INLINE int F(within)(T a, T b, T relative, T absolute) {
  T distance = M(fabs)(a - b);
  return (a == b) | ((distance * 0 == 0) & (distance <= absolute + relative * M(fabs)(b)));
}

/* fmod, which is slow. While the quotient is small, one fused step gives the same exactly. */
LT_INLINE T F(cut_remainder)(T a, T b) {
  T x = M(fabs)(a), y = M(fabs)(b), quotient = M(trunc)(x / y);
  if (!(quotient < (T)(sizeof(T) == 4 ? 0x1p22 : 0x1p51)) || y * 0 != 0) return M(fmod)(a, b);
  T left = M(fma)(-quotient, y, x);
  return M(copysign)(left < 0 ? left + y : left, a);
}

LT_INLINE T F(floor_remainder)(T a, T b) {
  T left = F(cut_remainder)(a, b);
  return left == 0 ? M(copysign)(0, b) : (left < 0) != (b < 0) ? left + b : left;
}

/* Rounds the exact quotient down, so that it agrees with the remainder. */
LT_INLINE T F(floor_quotient)(T a, T b) {
  T left = F(cut_remainder)(a, b);
  T near = (a - left) / b - (T)((left != 0) & ((left < 0) != (b < 0))), whole = M(floor)(near);
  return b == 0 ? a / b : near == 0 ? M(copysign)(0, a / b) : whole + (T)(near - whole > (T)0.5);
}

#else

LT_INLINE T F(magnitude)(T a) { return a > 0 ? a : (T)-a; }
LT_INLINE T F(complement)(T a) { return IS_BOOL ? (T)(a ^ 1) : (T)~a; }
LT_INLINE T F(round_down)(T a) { return a; }
LT_INLINE T F(round_up)(T a) { return a; }
LT_INLINE T F(round_to_even)(T a) { return a; }
LT_INLINE T F(round_to_zero)(T a) { return a; }

LT_INLINE int F(is_minus_one)(T a) { return (T)-1 < 0 && a == (T)-1; }

/* No processor divides vectors of integers, but floats that hold them exactly do as well. */
LT_INLINE T F(floor_quotient)(T a, T b) {
  T divisor = (b == 0) | F(is_minus_one)(b) ? (T)1 : b, quotient;
  if (sizeof(T) <= 2) quotient = (T)((float)a / (float)divisor);
  else if (sizeof(T) == 4) quotient = (T)((double)a / (double)divisor);
  else quotient = (T)(a / divisor);
  T was_cut_up = (T)(((T)(quotient * divisor) != a) & ((a < 0) != (divisor < 0)));
  return b == 0 ? (T)0 : F(is_minus_one)(b) ? (T)-a : (T)(quotient - was_cut_up);
}

LT_INLINE T F(floor_remainder)(T a, T b) {
  return b == 0 ? (T)0 : (T)(a - F(floor_quotient)(a, b) * b);
}

LT_INLINE T F(power)(T a, T b) {
  if (b < 0) return a == 1 || F(is_minus_one)(a) ? (T)(b & 1 ? a : 1) : (T)0;
  T result = 1;
  for (; b != 0; b = (T)(b >> 1), a = (T)(a * a)) result = b & 1 ? (T)(result * a) : result;
  return result;
}

LT_INLINE int F(is_shift)(T b) { return (b >= 0) & (b < (T)(8 * sizeof(T))); }

LT_INLINE T F(shift_left)(T a, T b) {
  T places = b & (T)(8 * sizeof(T) - 1);
  return F(is_shift)(b) ? (T)(sizeof(T) == 8 ? (uint64_t)a << places : (uint32_t)a << places)
                        : (T)0;
}

LT_INLINE T F(shift_right)(T a, T b) {
  return F(is_shift)(b) ? (T)(a >> (b & (T)(8 * sizeof(T) - 1))) : a < 0 ? (T)-1 : (T)0;
}

#endif
