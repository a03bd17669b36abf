/* What the expressions of ops.def call. Valid in C and in CUDA, and included once for each type,
 * with T, its unsigned twin U, F, M, IS_FLOAT and IS_BOOL defined. */

/* One text serves every type, so C's promotion of small ones and the tests for NaN are expected. */
/* NOLINTBEGIN(bugprone-narrowing-conversions, misc-redundant-expression) */
#if IS_FLOAT

/* Choices are made on the bits, where no compiler turns them back into branches. */
LT_INLINE U F(bits_of)(T value) {
  U bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

LT_INLINE T F(from_bits)(U bits) {
  T value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

LT_INLINE T F(choose)(int condition, T a, T b) {
  U mask = condition ? ~(U)0 : 0;
  return F(from_bits)((F(bits_of)(a) & mask) | (F(bits_of)(b) & ~mask));
}

/* A comparison with NaN picks `b`, so only a NaN in `a` needs putting back. */
LT_INLINE T F(keep_nan)(T a, T picked) { return F(choose)(a != a, a, picked); }
LT_INLINE T F(lesser)(T a, T b) { return F(keep_nan)(a, a < b ? a : b); }
LT_INLINE T F(greater)(T a, T b) { return F(keep_nan)(a, a > b ? a : b); }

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

LT_INLINE int F(has_small_quotient)(T a, T b) {
  return (M(fabs)(a) < M(fabs)(b) * (T)(sizeof(T) == 4 ? 0x1p22 : 0x1p51)) & (b * 0 == 0);
}

/* For those, exactly what fmod gives, which is slow. */
LT_INLINE T F(small_remainder)(T a, T b) {
  T x = M(fabs)(a), y = M(fabs)(b), left = M(fma)(-M(trunc)(x / y), y, x);
  return M(copysign)(F(choose)(left < 0, left + y, left), a);
}

LT_INLINE T F(cut_remainder)(T a, T b) {
  return F(has_small_quotient)(a, b) ? F(small_remainder)(a, b) : M(fmod)(a, b);
}

LT_INLINE int F(was_cut_up)(T b, T left) { return (left != 0) & ((left < 0) != (b < 0)); }

LT_INLINE T F(mod_from)(T a, T b, T left) {
  (void)a;
  return F(choose)(left == 0, M(copysign)(0, b), F(choose)(F(was_cut_up)(b, left), left + b, left));
}

/* Rounds the exact quotient down, so that it agrees with the remainder. */
LT_INLINE T F(floor_div_from)(T a, T b, T left) {
  T near = (a - left) / b - F(choose)(F(was_cut_up)(b, left), 1, 0), whole = M(floor)(near);
  T rounded = whole + F(choose)(near - whole > (T)0.5, 1, 0), plain = a / b;
  return F(choose)(b == 0, plain, F(choose)(near == 0, M(copysign)(0, plain), rounded));
}

LT_INLINE T F(floor_remainder)(T a, T b) { return F(mod_from)(a, b, F(cut_remainder)(a, b)); }
LT_INLINE T F(floor_quotient)(T a, T b) { return F(floor_div_from)(a, b, F(cut_remainder)(a, b)); }

#else

LT_INLINE T F(lesser)(T a, T b) { return a < b ? a : b; }
LT_INLINE T F(greater)(T a, T b) { return a > b ? a : b; }
LT_INLINE T F(magnitude)(T a) { return a > 0 ? a : (T)-a; }
LT_INLINE T F(complement)(T a) { return IS_BOOL ? (T)(a ^ 1) : (T)~a; }
LT_INLINE T F(round_down)(T a) { return a; }
LT_INLINE T F(round_up)(T a) { return a; }
LT_INLINE T F(round_to_even)(T a) { return a; }
LT_INLINE T F(round_to_zero)(T a) { return a; }

LT_INLINE int F(is_minus_one)(T a) { return (T)-1 < 0 && a == (T)-1; }

/* No processor divides vectors of integers, but floats that hold them exactly do as well. */
LT_INLINE T F(floor_quotient)(T a, T b) {
  T divisor = ((b == 0) | F(is_minus_one)(b)) ? (T)1 : b, quotient;
  if (sizeof(T) <= 2) quotient = (T)((float)a / (float)divisor);
  else if (sizeof(T) == 4) quotient = (T)((double)a / (double)divisor);
  else quotient = (T)(a / divisor);
  T was_cut_up = (T)(((T)(quotient * divisor) != a) & ((a < 0) != (divisor < 0)));
  return b == 0 ? (T)0 : F(is_minus_one)(b) ? (T)-a : (T)(quotient - was_cut_up);
}

LT_INLINE T F(floor_remainder)(T a, T b) {
  return b == 0 ? (T)0 : (T)(a - F(floor_quotient)(a, b) * b);
}

LT_INLINE U F(high_product)(U x, U y) {
  if (sizeof(T) < 4) return (U)((uint32_t)x * y >> (8 * sizeof(T) & 31));
  if (sizeof(T) == 4) return (U)((uint64_t)x * y >> 32);
#if defined(__AVX512F__)
  /* By halves, since no vector instruction gives it whole. */
  uint64_t x0 = (uint32_t)x, x1 = (uint64_t)x >> 32, y0 = (uint32_t)y, y1 = (uint64_t)y >> 32;
  uint64_t middle = x1 * y0 + (x0 * y0 >> 32);
  return (U)(x1 * y1 + (middle >> 32) + ((x0 * y1 + (uint32_t)middle) >> 32));
#else
  return (U)((unsigned __int128)x * y >> 64);
#endif
}

/* Division by a constant above 1, as Granlund and Montgomery do it. A negative number's complement
 * divides to the complement of its rounded-down quotient. */
LT_INLINE T F(quotient_by_multiplying)(T a, T multiplier, T shift) {
  U flip = a < 0 ? (U)-1 : 0, x = (U)a ^ flip;
  U high = F(high_product)(x, (U)multiplier);
  return (T)((U)((U)(high + (U)((U)(x - high) >> 1)) >> shift) ^ flip);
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
/* NOLINTEND(bugprone-narrowing-conversions, misc-redundant-expression) */
