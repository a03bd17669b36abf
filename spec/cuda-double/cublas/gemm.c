/* Checking and queueing the calls that multiply matrices, which are column-major. */
#include "blas.h"

#include <stdlib.h>

typedef struct {
  const void *pointer;
  cudaDataType type;
  int leading;
  long long stride;
  cublasOperation_t operation;
} operand;

typedef struct {
  int m, n, k, batches;
  const void *alpha, *beta;
  operand a, b, c;
  cublasComputeType_t compute;
  cublasGemmAlgo_t algorithm;
} gemm;

static CUresult find_format(cudaDataType type, number_format *format) {
  switch (type) {
  case CUDA_R_16F: *format = NUMBER_F16; break;
  case CUDA_R_16BF: *format = NUMBER_BF16; break;
  case CUDA_R_32F: *format = NUMBER_F32; break;
  case CUDA_R_64F: *format = NUMBER_F64; break;
  default: return VIOLATION(CUDA_ERROR_NOT_SUPPORTED, "data type %d is not modelled", (int)type);
  }
  return CUDA_SUCCESS;
}

static CUresult lay_out(const operand *given, int rows, int columns, matrix *laid) {
  REQUIRE(given->operation == CUBLAS_OP_N || given->operation == CUBLAS_OP_T ||
          given->operation == CUBLAS_OP_C);
  REQUIRE(given->stride >= 0);
  bool is_transposed = given->operation != CUBLAS_OP_N;
  int stored_rows = is_transposed ? columns : rows;
  if (given->leading < 1 || given->leading < stored_rows)
    return VIOLATION(CUDA_ERROR_INVALID_VALUE, "leading dimension %d is less than max(1, %d)",
                     given->leading, stored_rows);
  *laid = (matrix){.range.address = (uintptr_t)given->pointer,
                   .rows = (size_t)rows,
                   .columns = (size_t)columns,
                   .row_step = is_transposed ? (size_t)given->leading : 1,
                   .column_step = is_transposed ? 1 : (size_t)given->leading,
                   .batch_step = (size_t)given->stride};
  return find_format(given->type, &laid->format);
}

static CUresult find_scale_precision(cublasComputeType_t compute, number_format *precision) {
  switch (compute) {
  case CUBLAS_COMPUTE_16F:
  case CUBLAS_COMPUTE_16F_PEDANTIC: *precision = NUMBER_F16; break;
  case CUBLAS_COMPUTE_32F:
  case CUBLAS_COMPUTE_32F_PEDANTIC:
  case CUBLAS_COMPUTE_32F_FAST_TF32: *precision = NUMBER_F32; break;
  case CUBLAS_COMPUTE_64F:
  case CUBLAS_COMPUTE_64F_PEDANTIC: *precision = NUMBER_F64; break;
  default:
    return VIOLATION(CUDA_ERROR_NOT_SUPPORTED, "compute type %d is not modelled", (int)compute);
  }
  return CUDA_SUCCESS;
}

/* Takes every liberty that the math mode and the compute type leave. */
static CUresult choose_precisions(cublasComputeType_t compute, cublasMath_t mode, product *job) {
  TRY(find_scale_precision(compute, &job->scale_precision));
  number_format in = job->a.format, out = job->c.format, scale = job->scale_precision;
  bool widens =
      number_size(in) == 2 && scale == NUMBER_F32 && compute != CUBLAS_COMPUTE_32F_FAST_TF32;
  if (job->b.format != in || (in != scale && !widens) || (out != in && out != scale))
    return VIOLATION(CUDA_ERROR_NOT_SUPPORTED, "compute type %d does not go with these data types",
                     (int)compute);
  /* Not a violation: a script chooses the dtype and the device. */
  if (in == NUMBER_BF16 && device_architecture(context_current()->device) < 80)
    return CUDA_ERROR_NOT_SUPPORTED;
  unsigned exact_sums = CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
  bool allows_tf32 =
      compute == CUBLAS_COMPUTE_32F_FAST_TF32 ||
      (compute == CUBLAS_COMPUTE_32F && (mode & ~exact_sums) == CUBLAS_TF32_TENSOR_OP_MATH);
  job->input_precision = in == NUMBER_F32 && allows_tf32 ? NUMBER_TF32 : in;
  job->sum_precision = !(mode & exact_sums) && number_size(out) < number_size(scale) ? out : scale;
  return CUDA_SUCCESS;
}

static CUresult read_scalar(const void *pointer, number_format format, double *value) {
  REQUIRE(pointer != NULL && (uintptr_t)pointer % number_size(format) == 0);
  const block *memory = block_overlapping((uintptr_t)pointer, 1);
  if (memory && memory->resource.kind == RESOURCE_DEVICE_MEMORY)
    return VIOLATION(CUDA_ERROR_INVALID_VALUE, "%p is not host memory", pointer);
  *value = number_load(format, pointer);
  return CUDA_SUCCESS;
}

static CUresult resolve_range(device_range *range) {
  return device_memory_find(context_current()->device, range->address, range->size, &range->memory);
}

static CUresult resolve(matrix *used, size_t batches) {
  size_t size = number_size(used->format);
  REQUIRE(used->range.address % size == 0);
  REQUIRE(batches == 1 || used->batch_step <= settings.device_memory / (batches - 1));
  used->range.size = matrix_offset(used, batches - 1, used->rows - 1, used->columns - 1) + size;
  return resolve_range(&used->range);
}

/* Whether any element of `visited` lies on one of C's that is marked. C marks its own. */
static bool meets_marks(const product *job, const matrix *visited, bool *is_marked) {
  const matrix *c = &job->c;
  if (visited->range.memory != c->range.memory) return false;
  for (size_t batch = 0; batch < job->batches; batch++) {
    for (size_t i = 0; i < visited->rows * visited->columns; i++) {
      size_t offset = visited->range.address - c->range.address +
                      matrix_offset(visited, batch, i % visited->rows, i / visited->rows);
      if (offset >= c->range.size) continue;
      bool *mark = &is_marked[offset / number_size(c->format)];
      if (*mark) return true;
      if (visited == c) *mark = true;
    }
  }
  return false;
}

/* Matrices that only interleave do not overlap. */
static CUresult check_output_is_apart(const product *job) {
  bool *is_marked = heap_zeroed(job->c.range.size / number_size(job->c.format) * sizeof(bool));
  bool overlaps = meets_marks(job, &job->c, is_marked) || meets_marks(job, &job->a, is_marked) ||
                  meets_marks(job, &job->b, is_marked);
  free(is_marked);
  if (!overlaps) return CUDA_SUCCESS;
  return VIOLATION(CUDA_ERROR_INVALID_VALUE, "C overlaps an input or another of its batch");
}

static CUresult plan(const gemm *call, const blas_state *state, product *job) {
  REQUIRE(call->m >= 0 && call->n >= 0 && call->k >= 0 && call->batches >= 0);
  REQUIRE(call->algorithm == CUBLAS_GEMM_DEFAULT ||
          call->algorithm == CUBLAS_GEMM_DEFAULT_TENSOR_OP);
  TRY(lay_out(&call->a, call->m, call->k, &job->a));
  TRY(lay_out(&call->b, call->k, call->n, &job->b));
  TRY(lay_out(&call->c, call->m, call->n, &job->c));
  TRY(choose_precisions(call->compute, state->math_mode, job));
  TRY(read_scalar(call->alpha, job->scale_precision, &job->alpha));
  TRY(read_scalar(call->beta, job->scale_precision, &job->beta));
  job->batches = call->m > 0 && call->n > 0 ? (size_t)call->batches : 0;
  if (job->batches == 0) return CUDA_SUCCESS;
  if (call->k > 0 && job->alpha != 0) {
    TRY(resolve(&job->a, job->batches));
    TRY(resolve(&job->b, job->batches));
  }
  TRY(resolve(&job->c, job->batches));
  job->workspace = (device_range){NULL, state->workspace, state->workspace_size};
  if (job->workspace.size > 0) TRY(resolve_range(&job->workspace));
  return check_output_is_apart(job);
}

static CUresult submit(cublasHandle_t handle, const gemm *call) {
  blas_state *state;
  stream *target;
  product planned = {0};
  TRY(blas_find(handle, &state));
  TRY(stream_find_for_work(state->stream, &target));
  TRY(plan(call, state, &planned));
  if (planned.batches == 0) return CUDA_SUCCESS;
  block *uses[] = {planned.a.range.memory, planned.b.range.memory, planned.c.range.memory,
                   planned.workspace.memory};
  size_t use_count = 0;
  for (size_t i = 0; i < COUNT_OF(uses); i++)
    if (uses[i]) uses[use_count++] = uses[i];
  product *job = heap_zeroed(sizeof *job);
  *job = planned;
  stream_submit(target, &(work){product_run, job, sizeof *job, uses, use_count});
  return CUDA_SUCCESS;
}

#define DEFINE_GEMM(letter, real, bits)                                                            \
  cublasStatus_t cublas##letter##gemm(cublasHandle_t handle, cublasOperation_t op_a,               \
                                      cublasOperation_t op_b, int m, int n, int k,                 \
                                      const real *alpha, const real *a, int lda, const real *b,    \
                                      int ldb, const real *beta, real c[], int ldc) {              \
    ENTER_BLAS(cublas##letter##gemm);                                                              \
    gemm call = {m,                                                                                \
                 n,                                                                                \
                 k,                                                                                \
                 1,                                                                                \
                 alpha,                                                                            \
                 beta,                                                                             \
                 .a = {a, CUDA_R_##bits, lda, 0, op_a},                                            \
                 .b = {b, CUDA_R_##bits, ldb, 0, op_b},                                            \
                 .c = {c, CUDA_R_##bits, ldc},                                                     \
                 .compute = CUBLAS_COMPUTE_##bits,                                                 \
                 .algorithm = CUBLAS_GEMM_DEFAULT};                                                \
    return blas_status(submit(handle, &call));                                                     \
  }
DEFINE_GEMM(S, float, 32F)
DEFINE_GEMM(D, double, 64F)

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                            int m, int n, int k, const void *alpha, const void *a,
                            cudaDataType a_type, int lda, const void *b, cudaDataType b_type,
                            int ldb, const void *beta, void *c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  ENTER_BLAS(cublasGemmEx);
  gemm call = {m,
               n,
               k,
               1,
               alpha,
               beta,
               .a = {a, a_type, lda, 0, op_a},
               .b = {b, b_type, ldb, 0, op_b},
               .c = {c, c_type, ldc},
               .compute = compute,
               .algorithm = algorithm};
  return blas_status(submit(handle, &call));
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a,
                                          cublasOperation_t op_b, int m, int n, int k,
                                          const void *alpha, const void *a, cudaDataType a_type,
                                          int lda, long long a_stride, const void *b,
                                          cudaDataType b_type, int ldb, long long b_stride,
                                          const void *beta, void *c, cudaDataType c_type, int ldc,
                                          long long c_stride, int batches,
                                          cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  ENTER_BLAS(cublasGemmStridedBatchedEx);
  gemm call = {m,
               n,
               k,
               batches,
               alpha,
               beta,
               .a = {a, a_type, lda, a_stride, op_a},
               .b = {b, b_type, ldb, b_stride, op_b},
               .c = {c, c_type, ldc, c_stride},
               .compute = compute,
               .algorithm = algorithm};
  return blas_status(submit(handle, &call));
}
