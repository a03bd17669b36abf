/* Running sums, searches and masks along contiguous lines. */
#pragma once

#include "cuda/kernels/chunks.cuh"

/* The sums are kept in 64 bits, and rounded only as they are written. */
template <int from, int to> LT_INLINE void scan(const scan_arguments &a) {
  typedef element<from> From;
  typedef element<to> To;
  typedef element<To::kind == LT_KIND_FLOAT ? LT_FLOAT64 : LT_UINT64> Wide;
  typedef typename Wide::stored sum;
  chunk own(a.chunks);
  sum *totals = (sum *)a.totals;
  sum carry = a.out && own.begin > 0 && !own.is_empty() ? totals[own.number - 1] : 0;
  ROLLED for (int64_t done = 0; done < a.chunks.chunk_length; done += own.group * LT_SCAN_LANES) {
    int64_t x = own.begin + done + own.member * LT_SCAN_LANES, at = own.line * a.chunks.length + x;
    int count = lanes_within(own.end - x, LT_SCAN_LANES);
    constexpr int from_size = sizeof(typename From::stored), to_size = sizeof(typename To::stored);
    auto values =
        pack<From, LT_SCAN_LANES>::load((uint64_t)a.data + at * from_size, from_size, count);
    sum running[LT_SCAN_LANES], through = 0;
    UNROLLED for (int i = 0; i < LT_SCAN_LANES; i++) {
      running[i] = through += route<Wide, To, From>(values.at[i]);
    }
    ROLLED for (int distance = 1; distance < own.group; distance *= 2) {
      sum earlier = __shfl_up_sync(WHOLE_WARP, through, distance, own.group);
      if (own.member >= distance) through += earlier;
    }
    sum before = __shfl_up_sync(WHOLE_WARP, through, 1, own.group);
    before = own.member > 0 ? carry + before : carry;
    carry += __shfl_sync(WHOLE_WARP, through, own.group - 1, own.group);
    if (!a.out) continue;
    pack<To, LT_SCAN_LANES> sums;
    UNROLLED for (int i = 0; i < LT_SCAN_LANES; i++) sums.at[i] =
        cast<To, Wide>(before + running[i]);
    sums.store((uint64_t)a.out + at * to_size, to_size, count);
  }
  if (!a.out && own.member == 0 && !own.is_empty()) totals[own.number] = carry;
}

template <bool wants_most, class T> LT_INLINE bool beats(T value, T best) {
  return value != value ? best == best : wants_most ? value > best : value < best;
}

template <int dtype, bool wants_most> LT_INLINE void find(const find_arguments &a) {
  typedef element<dtype> Type;
  chunk own(a.chunks);
  auto data = (const typename Type::stored *)a.data + own.line * a.data_length;
  auto place_of = [&](int64_t x) {
    return a.candidates ? a.candidates[own.line * a.chunks.length + x] - 1 : x;
  };
  int64_t where = own.is_empty() ? 0 : place_of(own.begin);
  auto best = Type::load(own.is_empty() ? 0 : data[where]);
  _Pragma("unroll 4") for (int64_t x = own.begin + own.member; x < own.end; x += own.group) {
    int64_t place = place_of(x);
    auto value = Type::load(data[place]);
    if (beats<wants_most>(value, best)) best = value, where = place;
  }
  ROLLED for (int distance = 1; distance < own.group; distance *= 2) {
    auto value = from_lane_across(best, distance);
    int64_t place = from_lane_across(where, distance);
    bool wins = place < where ? !beats<wants_most>(best, value) : beats<wants_most>(value, best);
    if (wins) best = value, where = place;
  }
  if (own.member == 0 && !own.is_empty()) a.out[own.number] = where + 1;
}

/* Writes the value of `size` bytes at a place, or with a size of 0 its indices. */
template <int size> LT_INLINE void write_row(const compact_arguments &a, int64_t row, int64_t x) {
  if constexpr (size > 0) {
    typedef typename bits<size>::stored value;
    ((value *)a.out)[row] = ((const value *)a.values)[x];
  } else {
    ROLLED for (int d = a.ndim; d-- > 0; x /= a.shape[d]) {
      ((int64_t *)a.out)[row * a.ndim + d] = x % a.shape[d] + 1;
    }
  }
}

/* Each chunk has a whole warp. */
template <int size> LT_INLINE void compact(const compact_arguments &a) {
  chunk own(a.chunks);
  if (own.is_empty()) return;
  int64_t written = own.begin > 0 ? a.totals[own.number - 1] : 0;
  ROLLED for (int64_t x = own.begin + own.member; x - own.member < own.end; x += own.group) {
    bool is_set = x < own.end && a.mask[x];
    unsigned set = __ballot_sync(WHOLE_WARP, is_set);
    int64_t row = written + count_lanes_before(set);
    if (is_set && row < a.room) write_row<size>(a, row, x);
    written += __popc(set);
  }
  /* Another thread may have cleared some of the mask since it was counted. */
  if (own.end < a.chunks.length) return;
  ROLLED for (int64_t row = written + own.member; row < a.room; row += own.group) {
    write_row<size>(a, row, 0);
  }
}
