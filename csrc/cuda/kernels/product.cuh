/* Products of integer matrices, which cuBLAS lacks. They wrap, so signs make no difference. */
#include "cuda/kernels/arguments.h"
#include "cuda/kernels/product_arguments.h"

static_assert(LT_PRODUCT_SIDE * LT_PRODUCT_SIDE == LT_BLOCK_THREADS, "a block is a square");

template <class STORED, class SUM> struct product_types {
  typedef STORED stored;
  typedef SUM sum;
};
template <int SIZE> struct product_of;
template <> struct product_of<1> : product_types<uint8_t, uint32_t> {};
template <> struct product_of<2> : product_types<uint16_t, uint32_t> {};
template <> struct product_of<4> : product_types<uint32_t, uint32_t> {};
template <> struct product_of<8> : product_types<uint64_t, uint64_t> {};

/* The rows of the left matrix, or the columns of the right one, from a tile's first. */
template <class STORED> struct product_lines {
  const STORED *data;
  int64_t count, line_stride, depth_stride;
};

/* Copies LT_PRODUCT_SIDE steps along the depth of each line, with zeroes past the edges. */
template <class STORED, class SUM, int WIDTH>
void stage_lines(SUM (&staged)[LT_PRODUCT_SIDE][WIDTH], const product_lines<STORED> &lines,
                 int64_t first_step, int64_t depth) {
  /* Neighbouring threads read neighbouring elements. */
  int fast = threadIdx.x % LT_PRODUCT_SIDE, slow = threadIdx.x / LT_PRODUCT_SIDE;
  int step = lines.depth_stride == 1 ? fast : slow;
  int first_line = lines.depth_stride == 1 ? slow : fast;
#pragma unroll
  for (int i = 0; i < WIDTH / LT_PRODUCT_SIDE; i++) {
    int line = first_line + i * LT_PRODUCT_SIDE;
    int64_t at = line * lines.line_stride + (first_step + step) * lines.depth_stride;
    staged[step][line] = line < lines.count && first_step + step < depth ? lines.data[at] : 0;
  }
}

/* Each thread sums SPAN by SPAN elements of the tile. */
template <class STORED, class SUM, int SPAN>
void multiply_tile(const product_lines<STORED> &rows, const product_lines<STORED> &columns,
                   int64_t depth, STORED *out, int64_t out_stride) {
  const int SIDE = LT_PRODUCT_SIDE;
  /* The spare column spreads a line over the memory banks. */
  __shared__ SUM left[SIDE][SIDE * SPAN + 1], right[SIDE][SIDE * SPAN + 1];
  int x = threadIdx.x % SIDE, y = threadIdx.x / SIDE;
  SUM sums[SPAN * SPAN] = {};
  for (int64_t first_step = 0; first_step < depth; first_step += SIDE) {
    stage_lines(left, rows, first_step, depth);
    stage_lines(right, columns, first_step, depth);
    __syncthreads();
#pragma unroll 4
    for (int step = 0; step < SIDE; step++) {
#pragma unroll
      for (int i = 0; i < SPAN * SPAN; i++) {
        sums[i] += left[step][y + i / SPAN * SIDE] * right[step][x + i % SPAN * SIDE];
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < SPAN * SPAN; i++) {
    int row = y + i / SPAN * SIDE, column = x + i % SPAN * SIDE;
    if (row < rows.count && column < columns.count) out[row * out_stride + column] = sums[i];
  }
}

template <int SIZE, int SPAN> void multiply(const multiply_arguments &a) {
  typedef typename product_of<SIZE>::stored stored;
  for (int64_t tile = blockIdx.x; tile < a.tile_count; tile += gridDim.x) {
    int64_t column = tile % a.tiles_across * (LT_PRODUCT_SIDE * SPAN);
    int64_t row = tile / a.tiles_across % a.tiles_down * (LT_PRODUCT_SIDE * SPAN);
    int64_t batch = tile / a.tiles_across / a.tiles_down;
    char *out = a.out.data, *left = a.left.data, *right = a.right.data;
#pragma unroll 1
    for (int d = 0; d < a.batch_ndim; d++) {
      int64_t index = batch % a.batch_shape[d];
      batch /= a.batch_shape[d];
      out += index * a.out.batch_strides[d];
      left += index * a.left.batch_strides[d];
      right += index * a.right.batch_strides[d];
    }
    multiply_tile<stored, typename product_of<SIZE>::sum, SPAN>(
        {(stored *)left + row * a.left.row_stride, a.rows - row, a.left.row_stride,
         a.left.column_stride},
        {(stored *)right + column * a.right.column_stride, a.columns - column,
         a.right.column_stride, a.right.row_stride},
        a.depth, (stored *)out + row * a.out.row_stride + column, a.out.row_stride);
  }
}
