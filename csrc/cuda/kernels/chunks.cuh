/* A thread's share of some lines. */
#pragma once

#include "cuda/kernels/elements.cuh"

/* Every thread of a warp takes part in its shuffles, so one past the last chunk gets an empty one.
 */
struct chunk {
  int group, member;
  int64_t number, line, begin, end; /* the last two count from the start of the line */

  __forceinline__ chunk(const lt_chunks &all) {
    group = 1 << all.group_log;
    member = threadIdx.x & (group - 1);
    number = thread_number() >> all.group_log;
    line = all.per_line == 1 ? number : number / all.per_line;
    begin = (number - line * all.per_line) * all.chunk_length;
    end = line < all.lines ? min(begin + all.chunk_length, all.length) : begin;
  }

  __forceinline__ bool is_empty() const { return begin == end; }
};

LT_INLINE int count_lanes_before(unsigned lanes) {
  return __popc(lanes & ((1U << threadIdx.x % LT_WARP_THREADS) - 1));
}
