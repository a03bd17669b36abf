/* Chooses among the builds of the inner loops. */
#include "core/os.h"
#include "cpu/cpu.h"
#include "cpu/loops.h"

#include <string.h>

#if defined(__x86_64__)
#define HAS(feature) __builtin_cpu_supports(feature)
#define HAS_AVX2 (HAS("avx2") && HAS("fma") && HAS("bmi2"))
#define HAS_AVX512 (HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl"))
#define SIMD_LEVELS(X) X(baseline, true) X(avx2, HAS_AVX2) X(avx512, HAS_AVX512)
#else
#define SIMD_LEVELS(X) X(baseline, true)
#endif

#define DEFINE_LEVEL(level, is_supported)                                                          \
  extern lt_cast_loop *const lt_cast_loops_##level[LT_DTYPE_COUNT][LT_DTYPE_COUNT];                \
  extern lt_move_loop *const lt_move_loops_##level[];                                              \
  extern const lt_typed_loops *const lt_typed_loops_##level[];                                     \
  extern lt_stream_loop lt_stream_##level;                                                         \
  extern lt_lookup_loop lt_look_up_##level;                                                        \
  extern const lt_random_loops lt_random_loops_##level;                                            \
  static const lt_loops level = {#level,                                                           \
                                 lt_cast_loops_##level,                                            \
                                 lt_move_loops_##level,                                            \
                                 lt_typed_loops_##level,                                           \
                                 &lt_random_loops_##level,                                         \
                                 lt_stream_##level,                                                \
                                 lt_look_up_##level};
SIMD_LEVELS(DEFINE_LEVEL)

const lt_loops *_Atomic lt_chosen_loops;

const lt_loops *lt_choose_loops(void) {
  const char *ceiling = lt_os_variable("LUATENSOR_SIMD");
  const lt_loops *best = &baseline;
#define CONSIDER(level, is_supported)                                                              \
  if (is_supported) best = &(level);                                                               \
  if (ceiling && strcmp(ceiling, #level) == 0) return best;
  SIMD_LEVELS(CONSIDER)
  return best;
}

const char *lt_cpu_simd_name(void) { return lt_cpu_loops()->name; }
