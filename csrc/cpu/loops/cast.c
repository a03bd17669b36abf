/* One loop for each pair of dtypes. */
#include "cpu/loops.h"

#include "core/convert.h"

#if defined(__F16C__)
#include <immintrin.h>
#endif

/* Converts a leading part with instructions that the compiler does not find, and gives its length.
 */
LT_INLINE int64_t cast_by_hand(lt_dtype to, void *target, lt_dtype from, const void *source,
                               int64_t count) {
  int64_t done = 0;
#if defined(__AVX512F__)
  for (; to == LT_FLOAT16 && from == LT_FLOAT32 && done + 16 <= count; done += 16) {
    __m512 floats = _mm512_loadu_ps((const float *)source + done);
    _mm256_storeu_si256((__m256i *)target + done / 16,
                        _mm512_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT));
  }
  for (; to == LT_FLOAT32 && from == LT_FLOAT16 && done + 16 <= count; done += 16) {
    __m256i halves = _mm256_loadu_si256((const __m256i *)source + done / 16);
    _mm512_storeu_ps((float *)target + done, _mm512_cvtph_ps(halves));
  }
#endif
#if defined(__F16C__)
  for (; to == LT_FLOAT16 && from == LT_FLOAT32 && done + 8 <= count; done += 8) {
    __m256 floats = _mm256_loadu_ps((const float *)source + done);
    _mm_storeu_si128((__m128i *)target + done / 8,
                     _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT));
  }
  for (; to == LT_FLOAT32 && from == LT_FLOAT16 && done + 8 <= count; done += 8) {
    __m128i halves = _mm_loadu_si128((const __m128i *)source + done / 8);
    _mm256_storeu_ps((float *)target + done, _mm256_cvtph_ps(halves));
  }
  /* A NaN passes the minimum and converts to the lowest integer, which the packing makes 0. */
  for (; to == LT_UINT8 && from == LT_FLOAT32 && done + 32 <= count; done += 32) {
    __m256i wholes[4];
    for (int64_t i = 0; i < 4; i++) {
      __m256 floats = _mm256_loadu_ps((const float *)source + done + 8 * i);
      wholes[i] = _mm256_cvttps_epi32(_mm256_min_ps(_mm256_set1_ps(UINT8_MAX), floats));
    }
    __m256i bytes = _mm256_packus_epi16(_mm256_packs_epi32(wholes[0], wholes[1]),
                                        _mm256_packs_epi32(wholes[2], wholes[3]));
    _mm256_storeu_si256(
        (__m256i *)target + done / 32,
        _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }
  /* By way of int32, until a value does not fit there. */
  for (; to == LT_INT64 && from == LT_FLOAT32 && done + 8 <= count; done += 8) {
    __m256i wholes = _mm256_cvttps_epi32(_mm256_loadu_ps((const float *)source + done));
    if (_mm256_movemask_epi8(_mm256_cmpeq_epi32(wholes, _mm256_set1_epi32(INT32_MIN)))) break;
    __m256i *out = (__m256i *)target + done / 4;
    _mm256_storeu_si256(out, _mm256_cvtepi32_epi64(_mm256_castsi256_si128(wholes)));
    _mm256_storeu_si256(out + 1, _mm256_cvtepi32_epi64(_mm256_extracti128_si256(wholes, 1)));
  }
#else
  (void)to, (void)target, (void)from, (void)source, (void)count;
#endif
  return done;
}

/* A macro cannot expand inside itself, so the inner list waits for a second scan. */
#define NOTHING
#define SAME_LIST() LT_DTYPES
#define RESCAN(...) __VA_ARGS__

#define DEFINE_CAST(from, from_id, from_type, kind, to, to_id)                                     \
  static void cast_##to##_from_##from(void *restrict target, const void *restrict source,          \
                                      int64_t count) {                                             \
    for (int64_t i = cast_by_hand(to_id, target, from_id, source, count); i < count; i++) {        \
      ((lt_##to *)target)[i] = lt_store(to, lt_load_##from(((const lt_##from *)source)[i]));       \
    }                                                                                              \
  }
#define DEFINE_CASTS_TO(to, to_id, ...) SAME_LIST NOTHING()(DEFINE_CAST, to, to_id)
RESCAN(LT_DTYPES(DEFINE_CASTS_TO, ))

#define NAME_CAST(from, from_id, from_type, kind, to) [from_id] = cast_##to##_from_##from,
#define NAME_CASTS_TO(to, to_id, ...) [to_id] = {SAME_LIST NOTHING()(NAME_CAST, to)},
lt_cast_loop *const LT_FOR_SIMD(lt_cast_loops)[LT_DTYPE_COUNT][LT_DTYPE_COUNT] = {
    RESCAN(LT_DTYPES(NAME_CASTS_TO, ))};
