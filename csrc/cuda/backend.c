#include "cuda/compute.h"
#include "cuda/device.h"
#include "cuda/matmul.h"

static lt_status open_gpu(lt_context *ctx, lt_device device, lt_pool **pool) {
  LT_TRY(lt_gpu_open(ctx, device));
  *pool = lt_gpu_pool(device);
  return LT_OK;
}

static const lt_compute compute = {.map = lt_cuda_map,
                                   .reduce = lt_cuda_reduce,
                                   .scan = lt_cuda_scan,
                                   .find = lt_cuda_find,
                                   .sort = lt_cuda_sort,
                                   .check_indices = lt_cuda_check_indices,
                                   .index = lt_cuda_index,
                                   .select = lt_cuda_select,
                                   .locate = lt_cuda_locate,
                                   .product_dtype = lt_cuda_product_dtype,
                                   .multiply = lt_cuda_multiply,
                                   .draw = lt_cuda_draw,
                                   .enumerate = lt_cuda_enumerate};

const lt_backend lt_cuda_backend = {open_gpu, lt_cuda_copy, &compute};
