/* Extremes of rows of floats, by hand. The processor's own minimum and maximum lose NaNs and the
 * sign of 0, so a row where either matters is left to the general loops. */
#include <immintrin.h>

#define PICK(wants_most, a, b) ((wants_most) ? _mm256_max_ps(a, b) : _mm256_min_ps(a, b))

/* In every lane. The width is at least 16, and the last vectors overlap those before them. */
LT_INLINE __m256 extreme_of_row(const float *row, int64_t width, bool wants_most, bool *has_nan) {
  __m256 first = _mm256_loadu_ps(row + width - 16), second = _mm256_loadu_ps(row + width - 8);
  __m256 nans = _mm256_cmp_ps(first, second, _CMP_UNORD_Q);
  for (int64_t x = 0; x + 16 < width; x += 16) {
    __m256 a = _mm256_loadu_ps(row + x), b = _mm256_loadu_ps(row + x + 8);
    nans = _mm256_or_ps(nans, _mm256_cmp_ps(a, b, _CMP_UNORD_Q));
    first = PICK(wants_most, first, a);
    second = PICK(wants_most, second, b);
  }
  *has_nan = _mm256_movemask_ps(nans) != 0;
  __m256 best = PICK(wants_most, first, second);
  best = PICK(wants_most, best, _mm256_permute2f128_ps(best, best, 1));
  best = PICK(wants_most, best, _mm256_permute_ps(best, 0x4e));
  return PICK(wants_most, best, _mm256_permute_ps(best, 0xb1));
}

/* From 1, or 0 if another thread has changed the row. */
LT_INLINE int64_t first_place_in_row(const float *row, int64_t width, __m256 wanted) {
  for (int64_t x = 0; x < width; x += 16) {
    int64_t at = lt_min(x, width - 16);
    int found = _mm256_movemask_ps(_mm256_cmp_ps(_mm256_loadu_ps(row + at), wanted, _CMP_EQ_OQ)) |
                _mm256_movemask_ps(_mm256_cmp_ps(_mm256_loadu_ps(row + at + 8), wanted, _CMP_EQ_OQ))
                    << 8;
    if (found) return 1 + at + __builtin_ctz((unsigned)found);
  }
  return 0;
}

#define DEFINE_BY_HAND(name, wants_most)                                                           \
  static void fold_##name##_by_hand(void *results, const void *const *inputs, int64_t width,       \
                                    int64_t height) {                                              \
    if (width < 2 * LANES) {                                                                       \
      F(fold_##name)(results, inputs, width, height);                                              \
      return;                                                                                      \
    }                                                                                              \
    const float *row = inputs[0];                                                                  \
    for (float *out = results; out < (float *)results + height; out++, row += width) {             \
      bool has_nan;                                                                                \
      *out = _mm256_cvtss_f32(extreme_of_row(row, width, wants_most, &has_nan));                   \
      if (has_nan || *out == 0) F(fold_##name)(out, (const void *[]){row, row}, width, 1);         \
    }                                                                                              \
  }                                                                                                \
  static void find_##name##_by_hand(const lt_lines *lines, int64_t *out) {                         \
    int64_t width = lines->length;                                                                 \
    if (width < LANES || width > 4 * FIND_BLOCK) {                                                 \
      F(find_##name)(lines, out);                                                                  \
      return;                                                                                      \
    }                                                                                              \
    const float *row = (const float *)lines->data;                                                 \
    for (int64_t y = 0; y < lines->count; y++, row += width) {                                     \
      bool has_nan;                                                                                \
      __m256 best = extreme_of_row(row, width, wants_most, &has_nan);                              \
      out[y] = has_nan ? 0 : first_place_in_row(row, width, best);                                 \
      if (out[y] == 0) out[y] = 1 + F(find_##name##_long)(row, width);                             \
    }                                                                                              \
  }
DEFINE_BY_HAND(minimum, false)
DEFINE_BY_HAND(maximum, true)
