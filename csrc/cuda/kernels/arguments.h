/* What the host hands to the kernels. Valid in C and in CUDA. */
#ifndef LT_KERNEL_ARGUMENTS_H
#define LT_KERNEL_ARGUMENTS_H

#include "core/element_rules.h"

#define LT_BLOCK_LOG 8
#define LT_BLOCK_THREADS (1 << LT_BLOCK_LOG)
#define LT_WARP_LOG 5
#define LT_WARP_THREADS (1 << LT_WARP_LOG)

/* A walk gives each thread a pack of neighbours along the first dimension. A narrow one counts in
 * 32 bits. */
#define LT_NARROW_DIMS 6
#define LT_WIDE_DIMS (LT_MAX_DIMS + 2)

/* A tiled walk gives each block this many packs across, and this many rows. */
#define LT_TILE_PACKS 8
#define LT_TILE_ROWS (LT_BLOCK_THREADS / LT_TILE_PACKS)

/* In the kernel's one parameter it is followed by the dimensions, by each operand's address and
 * byte strides, and by the numbers. */
typedef struct lt_walk {
  int64_t count;         /* of packs; in a fold, of those in the result */
  int64_t width, height; /* the first two dimensions, in elements */
  int32_t ndim;
  uint32_t crossing; /* the operands that run down a tile, as bits */

  /* A fold has its kept and its folded dimensions apart, with the second kind from `split` on. */
  int32_t split, folds_first;
  int32_t group_log; /* of the threads that share a result */
  int64_t folded_count, chunk_length, chunk_stride;
  uint64_t identity;
} lt_walk;

typedef struct lt_walk_dim {
  int64_t size;               /* in packs or tiles */
  uint32_t multiplier, shift; /* divide by it */
} lt_walk_dim;

/* The numbers of the walks that index. */
enum {
  LT_AXIS_SIZE,
  LT_AXIS_STRIDE,
  LT_AXIS_COUNTS_FROM_END,
  LT_KEY_UNIT,
  LT_KEY_BIAS,
  LT_ENTRIES
};

/* The operands that a scatter has besides its dense one and its table. */
enum { LT_SCATTER_KEYS = 2, LT_SCATTER_PAYLOADS, LT_SCATTER_POSITIONS };

/* Contiguous lines cut into chunks, each of which goes to a group of threads within one warp. */
typedef struct lt_chunks {
  int64_t lines, length, per_line, chunk_length;
  int32_t group_log;
} lt_chunks;

#define LT_SCAN_LANES 4
#define LT_DRAW_LANES 4

typedef struct scan_arguments {
  lt_chunks chunks;
  const void *data;
  void *out;    /* or NULL, to write only each chunk's own total */
  void *totals; /* in 64 bits; running ones if there is an `out` */
} scan_arguments;

typedef struct find_arguments {
  lt_chunks chunks;
  const void *data;
  int64_t data_length;
  const int64_t *candidates; /* the places to look at, or NULL for all */
  int64_t *out;              /* for each chunk */
} find_arguments;

typedef struct compact_arguments {
  lt_chunks chunks;
  const uint8_t *mask;
  const int64_t *totals;
  const void *values;
  void *out;
  int64_t room, ndim, shape[LT_MAX_DIMS];
} compact_arguments;

typedef struct check_indices_arguments {
  const int64_t *indices;
  int64_t count;
  lt_axis axis;
  uint64_t *offender;
} check_indices_arguments;

#define LT_DIGIT_BITS 8
#define LT_DIGITS (1 << LT_DIGIT_BITS)

typedef struct lt_pairs {
  uint64_t *keys, *payloads;
} lt_pairs;

typedef struct sort_digit_arguments {
  lt_chunks chunks;
  lt_pairs from, to;
  int64_t *counts;      /* [digit][chunk]; running ones when placing */
  uint64_t line_length; /* if not 0, the digit is that of the payload's line */
  int32_t shift;
} sort_digit_arguments;

typedef struct sort_ends_arguments {
  lt_pairs pairs;
  const void *data;
  void *values;
  int64_t *positions;
  int64_t count, length, kept;
  bool descending;
} sort_ends_arguments;

typedef struct draw_arguments {
  lt_draw draw;
  const uint64_t *generator; /* in a graph: the seed, and the stream to count from */
  void *out;
  int64_t count;
} draw_arguments;

typedef struct enumerate_arguments {
  lt_sequence sequence;
  void *out;
} enumerate_arguments;

#endif
