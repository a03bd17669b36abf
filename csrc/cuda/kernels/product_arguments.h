/* What the host passes to the kernel in product.cuh. */
#ifndef LT_PRODUCT_ARGUMENTS_H
#define LT_PRODUCT_ARGUMENTS_H

#include "luatensor_types.h"

/* A block's threads form a square with this side. */
#define LT_PRODUCT_SIDE 16

typedef struct lt_product_operand {
  char *data;
  int64_t row_stride, column_stride;  /* in elements */
  int64_t batch_strides[LT_MAX_DIMS]; /* in bytes */
} lt_product_operand;

typedef struct multiply_arguments {
  int64_t rows, columns, depth;
  int64_t tiles_down, tiles_across, tile_count; /* the last counts those of every batch */
  int64_t batch_ndim, batch_shape[LT_MAX_DIMS];
  lt_product_operand out, left, right;
} multiply_arguments;

#endif
