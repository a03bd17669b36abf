/* Gives products of floats to cuBLAS, in as few calls as their batches allow, and products of
 * integers to a kernel of our own. */
#include "cuda/matmul.h"

#include "core/iterator.h"
#include "cuda/cublas.h"
#include "cuda/kernels/product_arguments.h"
#include "cuda/launch.h"

#include <inttypes.h>
#include <limits.h>

/* Rows or batches in one call to cuBLAS, which counts in ints. */
#define MOST_PER_CALL (INT64_C(1) << 30)

#define WIDE_SPAN 4
#define MOST_BLOCKS (INT64_C(1) << 20)

lt_dtype lt_cuda_product_dtype(lt_device device, lt_dtype dtype) {
  return dtype == LT_BFLOAT16 && lt_gpu_of(device)->architecture < 80 ? LT_FLOAT32 : dtype;
}

static lt_product_operand describe_operand(const lt_plan *batches, int which, const lt_matrix *m) {
  lt_product_operand operand = {batches->operands[which].data, m->row_stride, m->column_stride};
  for (int d = 0; d < batches->ndim; d++) {
    operand.batch_strides[d] = batches->operands[which].strides[d];
  }
  return operand;
}

static lt_status multiply_integers(lt_context *ctx, const lt_plan *batches, const lt_product *p) {
  const int64_t side = LT_PRODUCT_SIDE;
  int64_t span = lt_min(p->rows, p->columns) >= side * WIDE_SPAN ? WIDE_SPAN : 1;
  multiply_arguments arguments = {.rows = p->rows,
                                  .columns = p->columns,
                                  .depth = p->depth,
                                  .tiles_down = lt_ceil_div(p->rows, side * span),
                                  .tiles_across = lt_ceil_div(p->columns, side * span),
                                  .batch_ndim = batches->ndim,
                                  .out = describe_operand(batches, LT_OUT, &p->out),
                                  .left = describe_operand(batches, LT_LEFT, &p->left),
                                  .right = describe_operand(batches, LT_RIGHT, &p->right)};
  arguments.tile_count = arguments.tiles_down * arguments.tiles_across * lt_plan_numel(batches);
  for (int d = 0; d < batches->ndim; d++) arguments.batch_shape[d] = batches->shape[d];
  lt_routine routine = {"product", "multiply", 2, {lt_dtype_size(p->dtype), span}};
  const lt_operand *operands = batches->operands;
  return lt_launch_routine(ctx, &routine, lt_min(arguments.tile_count, MOST_BLOCKS) * side * side,
                           &arguments,
                           LT_ACCESSES({operands[LT_OUT].storage, true},
                                       {operands[LT_LEFT].storage}, {operands[LT_RIGHT].storage}));
}

/* Puts first the longest dimension that one call can step through, and gives how many of its
 * products a call takes. cuBLAS does not promise to step backwards. */
static int64_t choose_series(lt_plan *batches) {
  int64_t longest = 1;
  for (int d = 0; d < batches->ndim; d++) {
    if (batches->shape[d] <= longest || batches->operands[LT_LEFT].strides[d] < 0 ||
        batches->operands[LT_RIGHT].strides[d] < 0) {
      continue;
    }
    longest = batches->shape[d];
    lt_plan_swap_dims(batches, 0, d);
  }
  return lt_min(longest, MOST_PER_CALL);
}

static lt_status multiply_rows(lt_context *ctx, lt_device device, const lt_product *whole,
                               const lt_tile *batch, const lt_series *series) {
  int64_t size = lt_dtype_size(whole->dtype);
  for (int64_t row = 0; row < whole->rows; row += MOST_PER_CALL) {
    lt_product part = *whole;
    part.rows = lt_min(whole->rows - row, MOST_PER_CALL);
    part.out.data = batch->data[LT_OUT] + row * whole->out.row_stride * size;
    part.left.data = batch->data[LT_LEFT] + row * whole->left.row_stride * size;
    part.right.data = batch->data[LT_RIGHT];
    LT_TRY(lt_cublas_multiply(ctx, device, &part, series));
  }
  return LT_OK;
}

static lt_status queue_products(lt_context *ctx, lt_queue *queue, lt_plan *batches,
                                const lt_product *p, const lt_tensor *workspace) {
  const lt_operand *operands = batches->operands;
  for (int i = LT_RIGHT; i >= LT_OUT; i--) { /* reads first, as in a launch */
    LT_TRY(lt_queue_access(ctx, queue, (lt_access){operands[i].storage, i == LT_OUT}));
  }
  LT_TRY(lt_queue_access(ctx, queue, (lt_access){workspace->storage, true}));
  lt_device device = lt_tensor_device(workspace);
  LT_TRY(lt_cublas_attach(ctx, device, queue, workspace));
  lt_tiling calls;
  lt_tiling_init_flat(&calls, batches, choose_series(batches), 1);
  int64_t size = lt_dtype_size(p->dtype);
  LT_FOR_EACH_TILE (batch, &calls, 0, calls.count) {
    lt_series series = {batch.shape[0], operands[LT_OUT].strides[0] / size,
                        operands[LT_LEFT].strides[0] / size, operands[LT_RIGHT].strides[0] / size};
    LT_TRY(multiply_rows(ctx, device, p, &batch, &series));
  }
  return LT_OK;
}

/* cuBLAS keeps partial sums there when it splits the depth. A product too small to fill the size
 * that NVIDIA recommends gets less, since a graph holds on to the workspace of each. */
static int64_t workspace_size(lt_device device, const lt_plan *batches, const lt_product *p) {
  int64_t recommended = (lt_gpu_of(device)->architecture >= 90 ? 32 : 4) * LT_MIB;
  double partial_sums = (double)(lt_plan_numel(batches) * p->rows * p->columns) *
                        (double)lt_ceil_div(p->depth, 16) * sizeof(double);
  int64_t size = 128 * LT_KIB;
  while (size < recommended && (double)size < partial_sums) size *= 4;
  return lt_min(size, recommended);
}

static lt_status multiply_floats(lt_context *ctx, lt_plan *batches, const lt_product *p) {
  int64_t widest = lt_max(lt_max(lt_max(p->left.row_stride, p->left.column_stride), p->depth),
                          lt_max(lt_max(p->right.row_stride, p->right.column_stride), p->columns));
  if (widest > INT_MAX) {
    return lt_refuse(ctx, "cuBLAS takes no size or stride above %d, and this product has %" PRId64,
                     INT_MAX, widest);
  }
  lt_device device = lt_storage_device(batches->operands[LT_OUT].storage);
  LT_TRY(lt_cublas_open(ctx, device));
  int64_t size = workspace_size(device, batches, p);
  lt_tensor workspace;
  LT_TRY(lt_tensor_new(ctx, device, LT_UINT8, 1, &size, &workspace));
  lt_queue *queue;
  lt_status status = lt_queue_begin(ctx, device, &queue);
  if (status == LT_OK) {
    status = queue_products(ctx, queue, batches, p, &workspace);
    lt_queue_end();
  }
  lt_storage_release(ctx, workspace.storage);
  return status;
}

lt_status lt_cuda_multiply(lt_context *ctx, lt_plan *batches, const lt_product *product) {
  return lt_dtype_is_float(product->dtype) ? multiply_floats(ctx, batches, product)
                                           : multiply_integers(ctx, batches, product);
}
