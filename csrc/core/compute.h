/* The arithmetic that a backend offers. The core has settled types, shapes and overlap, every
 * operand is entered, and there is at least one element to write. */
#ifndef LT_COMPUTE_H
#define LT_COMPUTE_H

#include "core/element_rules.h"
#include "core/plan.h"
#include "core/program.h"

/* Contiguous lines, which are the last dimension of a tensor. */
typedef struct lt_lines {
  lt_storage *storage;
  const char *data;
  lt_dtype dtype;
  int64_t count, length;
} lt_lines;

static inline lt_lines lt_lines_of(const lt_tensor *contiguous, int64_t length) {
  return (lt_lines){contiguous->storage, lt_tensor_data(contiguous), contiguous->dtype,
                    lt_tensor_numel(contiguous) / length, length};
}

typedef enum lt_indexing { LT_GATHER, LT_SCATTER, LT_SCATTER_ADD } lt_indexing;

typedef struct lt_matrix {
  char *data;
  int64_t row_stride, column_stride; /* in elements */
} lt_matrix;

enum { LT_OUT, LT_LEFT, LT_RIGHT };

/* One for each position of the plan `batches`, whose operands give the three addresses. */
typedef struct lt_product {
  lt_dtype dtype;
  int64_t rows, columns, depth;
  lt_matrix out, left, right; /* `out` is contiguous, and the others along one dimension */
} lt_product;

struct lt_compute {
  /* Runs a program over a plan. */
  lt_status (*map)(lt_context *ctx, lt_plan *plan, const lt_program *program);

  /* Likewise, and folds the last step's values into operand 0, which is of the produced dtype,
   * along the dimensions where its stride is 0. The order depends on the plan alone. */
  lt_status (*reduce)(lt_context *ctx, lt_plan *plan, const lt_program *program, lt_op fold);

  /* From here on, each `out` is contiguous. */

  /* Running sums of each line. */
  lt_status (*scan)(lt_context *ctx, const lt_lines *lines, const lt_tensor *out);

  /* Where each line, of a working dtype, first holds its minimum or maximum, counting from 1. */
  lt_status (*find)(lt_context *ctx, const lt_lines *lines, lt_op extreme, const lt_tensor *out);

  /* As many of each line as `positions` has room for, in stable order, with NaN largest. `values`
   * may be NULL. */
  lt_status (*sort)(lt_context *ctx, const lt_lines *lines, bool descending,
                    const lt_tensor *values, const lt_tensor *positions);

  /* Gives the place of the first in a line of int64 that is out of range, or -1. */
  lt_status (*check_indices)(lt_context *ctx, const lt_lines *indices, lt_axis axis,
                             int64_t *offender);

  /* Of several writes to one element, the last comes last. An index that has changed since it was
   * checked picks the first element. */
  lt_status (*index)(lt_context *ctx, lt_plan *plan, lt_indexing indexing, lt_axis axis);

  /* These write for each set byte of a contiguous mask, while `out` has rows left: the value beside
   * it, or its indices. */
  lt_status (*select)(lt_context *ctx, const lt_tensor *mask, const lt_tensor *values,
                      const lt_tensor *out);
  lt_status (*locate)(lt_context *ctx, const lt_tensor *mask, const lt_tensor *out);

  /* The dtype in which `multiply` wants the operands of a product of `dtype`. */
  lt_dtype (*product_dtype)(lt_device device, lt_dtype dtype);
  lt_status (*multiply)(lt_context *ctx, lt_plan *batches, const lt_product *product);

  lt_status (*draw)(lt_context *ctx, const lt_draw *draw, const lt_tensor *out);
  lt_status (*enumerate)(lt_context *ctx, const lt_sequence *sequence, const lt_tensor *out);
};

#endif
