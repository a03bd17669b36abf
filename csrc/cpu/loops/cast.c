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
