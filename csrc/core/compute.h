/* The arithmetic that a backend offers. The core has settled types, shapes and overlap, every
 * operand is entered, and there is at least one element to write. */
#ifndef LT_COMPUTE_H
#define LT_COMPUTE_H

#include "core/ops.h"
#include "core/plan.h"
#include "core/scalar.h"

/* One input of an op: a plan's operand, or a constant if `operand` is 0. */
typedef struct lt_input {
  int operand;
  lt_dtype rounded; /* the promoted dtype, which a value passes through */
  lt_dtype dtype;   /* what the loop reads */
  lt_element constant;
} lt_input;

/* One row of the op table, at one dtype. Its result goes to operand 0. */
typedef struct lt_map {
  lt_op op;
  lt_dtype dtype;    /* T */
  lt_dtype produced; /* what the loop writes */
  lt_dtype rounded;  /* the result's dtype, which a value passes through */
  lt_input inputs[LT_MAX_INPUTS];
} lt_map;

/* Contiguous lines, which are the last dimension of a tensor. */
typedef struct lt_lines {
  const char *data;
  lt_dtype dtype;
  int64_t count, length;
} lt_lines;

typedef enum lt_indexing { LT_GATHER, LT_SCATTER, LT_SCATTER_ADD } lt_indexing;

/* Operands of an indexed plan. The table's own stride along the indexed dimension is 0. */
enum { LT_DENSE, LT_TABLE, LT_POSITIONS };

/* The indexed dimension of a table. */
typedef struct lt_axis {
  int64_t size, byte_stride;
  bool counts_from_end; /* with negative indices, which unsigned ones cannot be */
} lt_axis;

typedef struct lt_matrix {
  char *data;
  int64_t row_stride, column_stride; /* in elements */
} lt_matrix;

/* One for each position of the plan `batches`, whose operands give the three addresses. */
typedef struct lt_product {
  lt_dtype dtype;
  int64_t rows, columns, depth;
  lt_matrix out, left, right; /* `out` is contiguous, and the others along one dimension */
} lt_product;

typedef enum lt_distribution { LT_UNIFORM, LT_NORMAL, LT_WHOLE } lt_distribution;

typedef struct lt_draw {
  lt_distribution distribution;
  uint64_t seed, stream;
  lt_dtype whole_dtype;  /* int64 or uint64: how to read the next */
  uint64_t lowest, span; /* of whole numbers; a span of 0 is 2^64 */
} lt_draw;

struct lt_compute {
  void (*map)(lt_plan *plan, const lt_map *map);

  /* Folds the mapped values into operand 0, which is of the produced dtype, along the dimensions
   * where its stride is 0. The order depends on the plan alone. */
  lt_status (*reduce)(lt_context *ctx, lt_plan *plan, const lt_map *map, lt_op fold);

  /* Running sums of each line, into contiguous `dtype`. */
  void (*scan)(const lt_lines *lines, lt_dtype dtype, char *out);

  /* Where each line, of a working dtype, first holds its minimum or maximum, counting from 1. */
  void (*find)(const lt_lines *lines, lt_op extreme, int64_t *out);

  /* The first `kept` of each line in stable order, with NaN largest. `values` may be NULL. */
  lt_status (*sort)(lt_context *ctx, const lt_lines *lines, bool descending, int64_t kept,
                    char *values, int64_t *positions);

  /* Gives false and the first that is out of range, if any is. */
  bool (*check_indices)(const int64_t *indices, int64_t count, lt_axis axis, int64_t *offender);

  /* Of several writes to one element, the last comes last. An index that has changed since it was
   * checked picks the first element. */
  void (*index)(lt_plan *plan, lt_indexing indexing, lt_axis axis);

  /* These write for each set byte of a contiguous mask, and at most `room` times: the value beside
   * it, or its indices in `shape`. */
  void (*select)(const uint8_t *mask, const lt_lines *values, int64_t room, char *out);
  void (*locate)(const uint8_t *mask, const lt_dims *shape, int64_t room, int64_t *out);

  void (*multiply)(lt_plan *batches, const lt_product *product);
};

#endif
