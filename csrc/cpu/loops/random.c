/* Philox words, and real numbers from them. */
#include "cpu/loops.h"

#include "cpu/loops/vector_math.h"

/* The compiler does not see that these lanes multiply as 32-bit values. */
#if defined(__x86_64__)
#include <immintrin.h>
#if defined(__AVX2__)
typedef uint64_t lt_philox_word __attribute__((vector_size(32)));
#define lt_philox_multiply(a, b)                                                                   \
  (lt_philox_word) _mm256_mul_epu32((__m256i)(a), _mm256_set1_epi64x(b))
#else
typedef uint64_t lt_philox_word __attribute__((vector_size(16)));
#define lt_philox_multiply(a, b) (lt_philox_word) _mm_mul_epu32((__m128i)(a), _mm_set1_epi64x(b))
#endif
#else
typedef uint64_t lt_philox_word __attribute__((vector_size(16)));
#define lt_philox_multiply(a, b) (((a)&UINT32_MAX) * (b))
#endif

#include "core/philox.h"

#define WORD_LANES ((int64_t)sizeof(lt_philox_word) / 8)

static void words(const lt_draw *draw, uint64_t first_block, int64_t count,
                  uint32_t *restrict out) {
  uint64_t seed = draw->seed, stream = draw->stream;
  lt_philox_word blocks = {0};
  for (int64_t lane = 0; lane < WORD_LANES; lane++) blocks[lane] = first_block + (uint64_t)lane;
  for (int64_t at = 0; at < count; at += 8 * WORD_LANES, blocks += 2 * WORD_LANES) {
    lt_philox_word halves[2][2]; /* two at once, to fill the time that a product takes */
    lt_philox(seed, stream, blocks, halves[0]);
    lt_philox(seed, stream, blocks + WORD_LANES, halves[1]);
    uint64_t *pairs = (uint64_t *)(out + at);
    for (int64_t i = 0; i < 2 * WORD_LANES; i++) {
      pairs[2 * i] = halves[i / WORD_LANES][0][i % WORD_LANES];
      pairs[2 * i + 1] = halves[i / WORD_LANES][1][i % WORD_LANES];
    }
  }
}

/* clang would take several vectors at a time, and leave the rest to scalar routines that round
 * differently. */
#if defined(__clang__)
#define IN_VECTORS _Pragma("clang loop vectorize(assume_safety) interleave_count(1)")
#else
#define IN_VECTORS _Pragma("omp simd")
#endif

#define MOST_PAIRS (LT_DRAW_BATCH / 2)

/* Box and Muller's transform turns each two uniform values into two normal ones. Each maths
 * function has a loop of its own, or the compiler would join the sine and the cosine into a scalar
 * call. */
#define EACH_PAIR IN_VECTORS for (int64_t i = 0; i < count / 2; i++)
#define DEFINE_REALS(name, real, suffix, top_bits)                                                 \
  static void name(const uint32_t *bits, int precision, bool is_normal, int64_t count,             \
                   real out[]) {                                                                   \
    real unit = 1 / (real)(INT64_C(1) << precision);                                               \
    for (int64_t i = 0; i < count; i++) out[i] = (real)(top_bits)*unit;                            \
    if (!is_normal) return;                                                                        \
    real radii[MOST_PAIRS], angles[MOST_PAIRS], cosines[MOST_PAIRS];                               \
    EACH_PAIR {                                                                                    \
      radii[i] = 1 - out[2 * i];                                                                   \
      angles[i] = (real)(2 * M_PI) * out[2 * i + 1];                                               \
    }                                                                                              \
    EACH_PAIR radii[i] = sqrt##suffix(-2 * log##suffix(radii[i]));                                 \
    EACH_PAIR cosines[i] = cos##suffix(angles[i]);                                                 \
    EACH_PAIR angles[i] = sin##suffix(angles[i]);                                                  \
    EACH_PAIR {                                                                                    \
      out[2 * i] = radii[i] * cosines[i];                                                          \
      out[2 * i + 1] = radii[i] * angles[i];                                                       \
    }                                                                                              \
  }
DEFINE_REALS(floats, float, f, (int32_t)(bits[i] >> (32 - precision)))
DEFINE_REALS(doubles, double, , (int64_t)(((const uint64_t *)bits)[i] >> (64 - precision)))

const lt_random_loops LT_FOR_SIMD(lt_random_loops) = {words, floats, doubles};
