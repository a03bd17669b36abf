/* Folds the results of a generated program. No atomics: the order depends on the plan alone. */
#pragma once

#include "cuda/kernels/ops.cuh"
#include "cuda/kernels/walk.cuh"

/* Folds among the threads whose numbers differ only in the bits from `low` up to `high`. */
template <class Op, class Type, class T> LT_INLINE T fold_across(T value, int low, int high) {
  __shared__ T offered[LT_BLOCK_THREADS];
  ROLLED for (int bit = low; bit < high; bit++) {
    T other;
    if (bit < LT_WARP_LOG) {
      other = from_lane_across(value, 1 << bit);
    } else {
      __syncthreads();
      offered[threadIdx.x] = value;
      __syncthreads();
      other = offered[threadIdx.x ^ 1 << bit];
    }
    value = Op::template apply<Type, Type>(value, other);
  }
  return value;
}

/* Neighbouring threads always take neighbouring packs: of one result if the first dimension is
 * folded, and of several if not. */
template <class Program, class Op, class Type, class Walk> LT_INLINE void fold(const Walk &w) {
  typedef typename Walk::index index;
  const lt_walk &head = w.head;
  const bool folds_first = head.folds_first;
  const int slot_log = LT_BLOCK_LOG - head.group_log, low = folds_first ? 0 : slot_log;
  const index group = 1U << head.group_log, member = threadIdx.x >> low & (group - 1);
  const index slot =
      folds_first ? threadIdx.x >> head.group_log : threadIdx.x & ((1U << slot_log) - 1);
  const index kept = ((index)blockIdx.x << slot_log) + slot;
  const bool is_live = kept < (index)head.count;

  place<Walk> result{w};
  result.advance(kept, folds_first ? head.split : 0, folds_first ? head.ndim : head.split);
  pack<Type, Walk::LANES> sums;
  UNROLLED for (auto &sum : sums.at) sum = number<Type>(head.identity);

  const index begin = blockIdx.y * (index)head.chunk_length;
  const index end = is_live ? min(begin + (index)head.chunk_length, (index)head.folded_count) : 0;
  ROLLED for (index next = begin + member; next < end; next += group) {
    place<Walk> at = result;
    at.advance(next, folds_first ? 0 : head.split, folds_first ? head.split : head.ndim);
    auto values = Program::run(at, w.numbers);
    UNROLLED for (int i = 0; i < Walk::LANES; i++) {
      if (i < at.count()) sums.at[i] = Op::template apply<Type, Type>(sums.at[i], values.at[i]);
    }
  }

  UNROLLED for (int i = Walk::LANES - 1; i >= 0; i--) {
    if (i > 0 && folds_first) sums.at[0] = Op::template apply<Type, Type>(sums.at[0], sums.at[i]);
    else sums.at[i] = fold_across<Op, Type>(sums.at[i], low, low + head.group_log);
  }
  if (!is_live || member != 0) return;
  sums.store(result.address(0) + blockIdx.y * head.chunk_stride, result.stride(0, 0),
             folds_first ? 1 : result.count());
}
