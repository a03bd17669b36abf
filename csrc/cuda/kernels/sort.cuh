/* A stable radix sort of pairs, from the lowest digit up. */
#pragma once

#include "cuda/kernels/chunks.cuh"

/* Counts the digits of each chunk or, once the counts are summed, moves its pairs to their places.
 * Each chunk has a whole warp. */
template <bool places> LT_INLINE void sort_digit(const sort_digit_arguments &a) {
  __shared__ int64_t cursors_of_warps[LT_BLOCK_THREADS / LT_WARP_THREADS][LT_DIGITS];
  int64_t *cursors = cursors_of_warps[threadIdx.x / LT_WARP_THREADS];
  chunk own(a.chunks);
  if (own.is_empty()) return;
  ROLLED for (int digit = own.member; digit < LT_DIGITS; digit += own.group) {
    int64_t at = digit * a.chunks.per_line + own.number;
    cursors[digit] = places && at > 0 ? a.counts[at - 1] : 0;
  }
  __syncwarp();
  ROLLED for (int64_t x = own.begin + own.member; x - own.member < own.end; x += own.group) {
    bool is_there = x < own.end;
    uint64_t key = is_there ? a.from.keys[x] : 0;
    uint64_t payload = is_there && (places || a.line_length) ? a.from.payloads[x] : 0;
    int digit = (a.line_length ? payload / a.line_length : key) >> a.shift & (LT_DIGITS - 1);
    unsigned alike = __match_any_sync(WHOLE_WARP, is_there ? digit : LT_DIGITS);
    int64_t place = cursors[digit] + count_lanes_before(alike);
    __syncwarp();
    if (is_there && count_lanes_before(alike) == 0) cursors[digit] += __popc(alike);
    __syncwarp();
    if (places && is_there) a.to.keys[place] = key, a.to.payloads[place] = payload;
  }
  ROLLED for (int digit = own.member; !places && digit < LT_DIGITS; digit += own.group) {
    a.counts[digit * a.chunks.per_line + own.number] = cursors[digit];
  }
}

/* Makes the pairs of some lines before they are sorted, or reads the result out afterwards. */
template <int dtype, bool is_sorted> LT_INLINE void sort_ends(const sort_ends_arguments &a) {
  typedef typename element<dtype>::stored stored;
  int64_t i = thread_number();
  if (i >= a.count) return;
  if constexpr (is_sorted) {
    int64_t start = i / a.kept * a.length, from = a.pairs.payloads[start + i % a.kept];
    a.positions[i] = from - start + 1;
    if (a.values) ((stored *)a.values)[i] = ((const stored *)a.data)[from];
  } else {
    stored value = ((const stored *)a.data)[i];
    a.pairs.keys[i] = lt_sort_key((lt_dtype)dtype, &value) ^ (a.descending ? UINT64_MAX : 0);
    a.pairs.payloads[i] = i;
  }
}
