/* A stand-in for cuBLAS's matrix products. It is linked into the stand-in for the driver, whose
 * queue it shares; libcublas is an empty library that depends on that one. */
#ifndef CUDA_DOUBLE_BLAS_H
#define CUDA_DOUBLE_BLAS_H

#include "../double.h"

#include <cublas_v2.h>

#pragma GCC visibility push(hidden)

/* As ENTER, for a function that returns a status. */
#define ENTER_BLAS(name)                                                                           \
  ADMIT_ENTRY(ENTRY_##name);                                                                       \
  if (admission != CUDA_SUCCESS) return blas_refusal(ENTRY_##name, admission)

/* library.c */

typedef struct {
  block *memory; /* NULL where nothing is touched */
  uintptr_t address;
  size_t size;
} device_range;

typedef struct {
  resource resource;
  CUstream stream;
  cublasMath_t math_mode;
  uintptr_t workspace;
  size_t workspace_size;
} blas_state;

/* The stand-in works with the driver's codes, and turns them into statuses at its edge. */
cublasStatus_t blas_status(CUresult result);
cublasStatus_t blas_refusal(entry_point entry, CUresult admission);
CUresult blas_find(cublasHandle_t handle, blas_state **found);

/* number.c */

typedef enum { NUMBER_F16, NUMBER_BF16, NUMBER_TF32, NUMBER_F32, NUMBER_F64 } number_format;

size_t number_size(number_format format);
/* To the nearest, ties to even. */
double number_round(number_format format, double value);
double number_load(number_format format, const void *bytes);
void number_store(number_format format, void *bytes, double value);

/* product.c */

typedef struct {
  device_range range;
  number_format format;
  size_t rows, columns;                     /* after any transposition */
  size_t row_step, column_step, batch_step; /* in elements */
} matrix;

typedef struct {
  matrix a, b, c;
  size_t batches;
  double alpha, beta;
  number_format input_precision, sum_precision, scale_precision;
  device_range workspace;
} product;

/* In bytes from the matrix's address. */
size_t matrix_offset(const matrix *within, size_t batch, size_t row, size_t column);
void product_run(void *arguments);

#pragma GCC visibility pop

#endif
