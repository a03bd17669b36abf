/* cuBLAS, loaded on first use. */
#ifndef LT_CUBLAS_H
#define LT_CUBLAS_H

#include "core/compute.h"
#include "cuda/queue.h"

/* Readies the device's handle. Call with no lock held. */
lt_status lt_cublas_open(lt_context *ctx, lt_device device);

/* The rest is for an open device, between lt_queue_begin and lt_queue_end, whose lock is what lets
 * threads share the handle. */

/* Gives the products that follow their stream and their scratch memory. */
lt_status lt_cublas_attach(lt_context *ctx, lt_device device, const lt_queue *queue,
                           const lt_tensor *workspace);

/* Products whose matrices are evenly spaced, by strides in elements that are not negative. */
typedef struct lt_series {
  int64_t count, out_stride, left_stride, right_stride;
} lt_series;

/* The count, and the product's sizes and strides, must each fit an int. */
lt_status lt_cublas_multiply(lt_context *ctx, lt_device device, const lt_product *first,
                             const lt_series *series);

#endif
