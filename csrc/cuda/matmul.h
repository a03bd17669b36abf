/* Matrix products on a device, for its compute table. */
#ifndef LT_CUDA_MATMUL_H
#define LT_CUDA_MATMUL_H

#include "core/compute.h"

lt_dtype lt_cuda_product_dtype(lt_device device, lt_dtype dtype);
lt_status lt_cuda_multiply(lt_context *ctx, lt_plan *batches, const lt_product *product);

/* Destroys cuBLAS's handles, which are made again on demand. Call with no lock held. */
void lt_cublas_go_idle(void);

#endif
