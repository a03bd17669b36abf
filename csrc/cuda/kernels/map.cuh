/* Runs a generated program at each position of a plan. */
#pragma once

#include "cuda/kernels/ops.cuh"
#include "cuda/kernels/walk.cuh"

template <class Program, class Walk> LT_INLINE void map(const Walk &w) {
  place<Walk> at{w};
  if (find_own_pack(at)) Program::run(at, w.numbers);
}

template <class Program, class Walk> LT_INLINE void map_tiles(const Walk &w) {
  tile<Walk> at{{w}};
  at.template advance<tile<Walk>::WIDTH, LT_TILE_ROWS>(blockIdx.x, 0, w.head.ndim);
  Program::run(at, w.numbers);
}
