/* Philox words, and real numbers from them. */
#include "cpu/loops.h"

#include "core/philox.h"
#include "cpu/loops/vector_math.h"

static void words(const lt_draw *draw, uint64_t first_block, int64_t count,
                  uint32_t *restrict out) {
  uint64_t seed = draw->seed, stream = draw->stream;
  for (int64_t i = 0; i < count / 4; i++)
    lt_philox(seed, stream, first_block + (uint64_t)i, out + 4 * i);
}

#define PAIRS (LT_DRAW_UNIT / 2)

/* Box and Muller's transform turns each two uniform values into two normal ones. The sine and the
 * cosine have a loop each, or the compiler would join them into a call that has no vector form. */
#define DEFINE_REALS(name, real, suffix, top_bits)                                                 \
  static void name(const uint32_t *bits, int precision, bool is_normal, int64_t count,             \
                   real out[]) {                                                                   \
    real unit = 1 / (real)(INT64_C(1) << precision);                                               \
    for (int64_t i = 0; i < count; i++) out[i] = (real)(top_bits)*unit;                            \
    for (int64_t at = 0; is_normal && at < count; at += LT_DRAW_UNIT) {                            \
      real radii[PAIRS], angles[PAIRS], cosines[PAIRS];                                            \
      _Pragma("omp simd") for (int64_t i = 0; i < PAIRS; i++) {                                    \
        radii[i] = sqrt##suffix(-2 * log##suffix(1 - out[at + 2 * i]));                            \
        angles[i] = (real)(2 * M_PI) * out[at + 2 * i + 1];                                        \
        cosines[i] = cos##suffix(angles[i]);                                                       \
      }                                                                                            \
      _Pragma("omp simd") for (int64_t i = 0; i < PAIRS; i++) {                                    \
        out[at + 2 * i] = radii[i] * cosines[i];                                                   \
        out[at + 2 * i + 1] = radii[i] * sin##suffix(angles[i]);                                   \
      }                                                                                            \
    }                                                                                              \
  }
DEFINE_REALS(floats, float, f, (int32_t)(bits[i] >> (32 - precision)))
DEFINE_REALS(doubles, double, , (int64_t)(((const uint64_t *)bits)[i] >> (64 - precision)))

const lt_random_loops LT_FOR_SIMD(lt_random_loops) = {words, floats, doubles};
