/* Cuts matrix products into blocks of the result, by their sizes alone, and gives each block to the
 * BLAS or to our own loop. */
#include "cpu/blas.h"
#include "cpu/cpu.h"
#include "cpu/kernels.h"
#include "cpu/tiles.h"

#include <limits.h>

/* In multiplications. */
#define BLAS_FROM (16 * LT_KIB)
#define GRAIN (128 * LT_KIB)

/* The BLAS repacks an operand for each block, which a block this long pays for. */
#define LONG_BLOCK 256
#define SHORT_BLOCK 64
#define MOST_BLOCKS 64

/* OpenBLAS has buffers for only so many callers. */
#define MOST_BLAS_THREADS 32

typedef struct task {
  lt_product product;
  lt_tiling batches;
  int64_t block_rows, block_columns, blocks_down, blocks;
  void (*multiply)(const lt_product *);
} task;

static void multiply_blocks(void *argument, int64_t begin, int64_t end) {
  const task *t = argument;
  const lt_product *whole = &t->product;
  int64_t size = lt_dtype_size(whole->dtype), block = begin ? begin % t->blocks : 0;
  lt_tile batch;
  lt_tile_seek(&t->batches, &batch, begin ? begin / t->blocks : 0);
  for (int64_t number = begin; number < end; number++) {
    int64_t row = block ? block % t->blocks_down * t->block_rows : 0;
    int64_t column = block ? block / t->blocks_down * t->block_columns : 0;
    lt_product part = *whole;
    part.rows = lt_min(t->block_rows, whole->rows - row);
    part.columns = lt_min(t->block_columns, whole->columns - column);
    part.out.data = batch.data[LT_OUT] + (row * whole->out.row_stride + column) * size;
    part.left.data = batch.data[LT_LEFT] + row * whole->left.row_stride * size;
    part.right.data = batch.data[LT_RIGHT] + column * whole->right.column_stride * size;
    t->multiply(&part);
    if (++block < t->blocks) continue;
    block = 0;
    lt_tile_advance(&t->batches, &batch);
  }
}

static bool suits_blas(const lt_product *p, double work) {
  int64_t widest = lt_max(lt_max(p->left.row_stride, p->left.column_stride),
                          lt_max(p->right.row_stride, p->right.column_stride));
  bool is_transform = p->depth <= LT_SHORT_ROW && p->columns <= LT_SHORT_ROW;
  return lt_dtype_is_float(p->dtype) && work >= BLAS_FROM && !is_transform &&
         lt_max(lt_max(widest, p->depth), lt_max(p->rows, p->columns)) <= INT_MAX;
}

/* Halves the longer side, so that any likely number of threads gets even shares. */
static void choose_blocks(task *t, double work) {
  const lt_product *p = &t->product;
  t->block_rows = p->rows;
  t->block_columns = p->columns;
  t->blocks_down = t->blocks = 1;
  for (int blocks = 1; blocks < MOST_BLOCKS && work / blocks >= 2 * GRAIN; blocks *= 2) {
    int64_t *longer = t->block_rows >= t->block_columns ? &t->block_rows : &t->block_columns;
    if (*longer / 2 < (blocks == 1 ? SHORT_BLOCK : LONG_BLOCK)) break;
    *longer = lt_round_up(lt_ceil_div(*longer, 2), 8);
    t->blocks_down = lt_ceil_div(p->rows, t->block_rows);
    t->blocks = t->blocks_down * lt_ceil_div(p->columns, t->block_columns);
  }
}

lt_status lt_cpu_multiply(lt_context *ctx, lt_plan *batches, const lt_product *product) {
  task t;
  t.product = *product;
  double work = (double)t.product.rows * (double)product->columns * (double)product->depth;
  bool uses_blas = suits_blas(&t.product, work) && lt_blas_begin(product);
  t.multiply = uses_blas ? lt_blas_multiply : lt_cpu_loops()->typed[product->dtype]->multiply;
  lt_tiling_init_flat(&t.batches, batches, 1, 1);
  choose_blocks(&t, work);
  /* Even the smallest product costs as much as a few hundred multiplications. */
  int64_t grain = (int64_t)(GRAIN / (work / (double)t.blocks + 256)) + 1;
  int64_t count = t.batches.count * t.blocks;
  if (uses_blas) grain = lt_max(grain, lt_ceil_div(count, MOST_BLAS_THREADS));
  lt_parallel_for(count, grain, multiply_blocks, &t);
  if (uses_blas) lt_blas_end();
  return LT_OK;
}
