/* Random and evenly spaced values. */
#pragma once

#include "cuda/kernels/elements.cuh"

typedef uint64_t lt_philox_word;
#define lt_philox_multiply(a, b) ((uint64_t)(uint32_t)(a) * (uint32_t)(b))
#include "core/philox.h"

/* Box and Muller's transform. */
template <class Real> LT_INLINE void make_normal(Real &first, Real &second) {
  Real radius = sqrt(-2 * log(1 - first)), sine, cosine;
  if constexpr (sizeof(Real) == 4) sincospif(2 * second, &sine, &cosine);
  else sincospi(2 * second, &sine, &cosine);
  first = radius * cosine;
  second = radius * sine;
}

template <int distribution, int dtype> LT_INLINE void draw(const draw_arguments &a) {
  typedef element<dtype> Type;
  typedef element<dtype == LT_FLOAT64 ? LT_FLOAT64 : LT_FLOAT32> Real;
  typedef typename Real::stored real;
  constexpr int LANES = LT_DRAW_LANES, size = sizeof(typename Type::stored);
  int64_t first = thread_number() * LANES;
  if (first >= a.count) return;
  uint64_t seed = a.generator ? a.generator[0] : a.draw.seed;
  uint64_t stream = a.draw.stream + (a.generator ? a.generator[1] : 0), halves[LANES];
  pack<Type, LANES> values;
  if constexpr (distribution == LT_WHOLE) {
    bool takes_block = lt_whole_words(&a.draw) == 4;
    UNROLLED for (int i = 0; i < LANES; i++) {
      if (takes_block || i % 2 == 0) lt_philox(seed, stream, (first + i) >> !takes_block, halves);
      uint64_t whole = lt_whole_from(&a.draw, takes_block ? halves[1] : halves[i % 2],
                                     takes_block ? halves[0] : 0);
      values.at[i] = dtype == LT_UINT64 ? Type::store(whole) : Type::store((int64_t)whole);
    }
  } else {
    constexpr int BLOCKS = sizeof(real) / 4;
    UNROLLED for (int i = 0; i < BLOCKS; i++) {
      lt_philox(seed, stream, thread_number() * BLOCKS + i, halves + 2 * i);
    }
    /* A uniform value has no more bits than its dtype, so that none rounds up to 1. */
    int precision = lt_dtype_precision((lt_dtype)(distribution == LT_NORMAL ? Real::id : dtype));
    real made[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) {
      uint64_t top = BLOCKS == 2 ? halves[i] : i % 2 ? halves[i / 2] : halves[i / 2] << 32;
      made[i] = (real)(top >> (64 - precision)) / (real)(INT64_C(1) << precision);
      if (distribution == LT_NORMAL && i % 2) make_normal(made[i - 1], made[i]);
    }
    UNROLLED for (int i = 0; i < LANES; i++) values.at[i] = cast<Type, Real>(made[i]);
  }
  values.store((uint64_t)a.out + first * size, size, lanes_within(a.count - first, LANES));
}

template <int dtype> LT_INLINE void enumerate(const enumerate_arguments &a) {
  typedef element<dtype> Type;
  const lt_sequence &s = a.sequence;
  int64_t i = thread_number();
  if (i >= s.count) return;
  double real = i < s.from_last ? s.first + i * s.step : s.last + (i - (s.count - 1)) * s.step;
  ((typename Type::stored *)a.out)[i] =
      s.is_whole ? Type::store(s.whole_first + i * s.whole_step) : Type::store(real);
}
