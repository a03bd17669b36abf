/* Rules for one element that the devices must agree on. Valid in C and in CUDA. */
#ifndef LT_ELEMENT_RULES_H
#define LT_ELEMENT_RULES_H

#include "core/dtype.h"

#include <string.h>

/* Operands of an indexed plan. The table's own stride along the indexed dimension is 0. */
enum { LT_DENSE, LT_TABLE, LT_POSITIONS };

/* The indexed dimension of a table. */
typedef struct lt_axis {
  int64_t size, byte_stride;
  bool counts_from_end; /* with negative indices, which unsigned ones cannot be */
} lt_axis;

/* From 0. It is at least the size if the index is out of range. */
LT_INLINE uint64_t lt_position_of(int64_t index, lt_axis axis) {
  uint64_t from_end = axis.counts_from_end ? (uint64_t)axis.size + 1 : 0;
  return (uint64_t)index - 1 + ((uint64_t)(index >> 63) & from_end);
}

/* An unsigned number of the dtype's own width that sorts as the element does, with NaN largest. */
LT_INLINE uint64_t lt_sort_key(lt_dtype dtype, const void *element) {
  int64_t size = lt_dtype_size(dtype);
  uint64_t bits = 0, sign = UINT64_C(1) << (8 * size - 1), all = sign | (sign - 1);
  memcpy(&bits, element, (size_t)size);
  if (dtype == LT_BOOL) return bits != 0;
  if (!lt_dtype_is_float(dtype)) return lt_dtype_kind(dtype) == LT_KIND_SIGNED ? bits ^ sign : bits;
  uint64_t magnitude = bits & ~sign,
           infinity = sign - (UINT64_C(1) << (lt_dtype_precision(dtype) - 1));
  return magnitude > infinity ? all : bits & sign ? sign - magnitude : sign + magnitude;
}

typedef enum lt_distribution { LT_UNIFORM, LT_NORMAL, LT_WHOLE } lt_distribution;

/* Element i of a draw comes from words i * n to i * n + n - 1 of its Philox stream, where n is 1
 * for floats up to float32, 2 for float64, and lt_whole_words for whole numbers. */
typedef struct lt_draw {
  lt_distribution distribution;
  lt_dtype whole_dtype; /* int64 or uint64: how to read `lowest` */
  uint64_t seed, stream;
  uint64_t lowest, span; /* of whole numbers; a span of 0 is 2^64 */
} lt_draw;

LT_INLINE int lt_whole_words(const lt_draw *draw) { return draw->span - 1 > UINT32_MAX ? 4 : 2; }

/* Scales a fraction with at least 32 bits more than the span, which leaves no bias to be seen. */
LT_INLINE uint64_t lt_whole_from(const lt_draw *draw, uint64_t high, uint64_t low) {
  unsigned __int128 span = draw->span, scaled = high * span + (low * span >> 64);
  return draw->lowest + (draw->span == 0 ? high : (uint64_t)(scaled >> 64));
}

/* Evenly spaced values. */
typedef struct lt_sequence {
  lt_dtype dtype;
  int64_t count;
  bool is_whole; /* then the values are exact, from the two integers */
  uint64_t whole_first, whole_step;
  double first, last, step;
  int64_t from_last; /* values from this index on are counted back from `last` */
} lt_sequence;

#endif
