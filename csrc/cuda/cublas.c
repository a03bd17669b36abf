#include "cuda/cublas.h"

#include "core/os.h"
#include "cuda/matmul.h"
#include "cuda/toolkit.h"

#include <cublas_v2.h>
#include <stdio.h>

#define CUBLAS_FUNCTIONS(X)                                                                        \
  X(GetStatusName)                                                                                 \
  X(Create_v2)                                                                                     \
  X(Destroy_v2)                                                                                    \
  X(SetMathMode)                                                                                   \
  X(SetStream_v2)                                                                                  \
  X(SetWorkspace_v2)                                                                               \
  X(GemmEx)                                                                                        \
  X(GemmStridedBatchedEx)

static struct {
#define CUBLAS_FIELD(name) __typeof__(cublas##name) *(name);
  CUBLAS_FUNCTIONS(CUBLAS_FIELD)
  lt_status status;
  lt_context failure;
} cublas;

/* Written under LT_LOCK_GPU. */
static struct {
  _Atomic cublasHandle_t handle;
  CUstream stream;
  bool has_stream;
} devices[LT_MAX_GPUS];

static lt_status check(lt_context *ctx, const char *function, cublasStatus_t result) {
  if (result == CUBLAS_STATUS_SUCCESS) return LT_OK;
  return lt_fail(ctx, result == CUBLAS_STATUS_ALLOC_FAILED ? LT_ERROR_MEMORY : LT_ERROR_DEVICE,
                 "%s failed with %s", function, cublas.GetStatusName(result));
}

#define CUBLAS(ctx, name, ...) check(ctx, "cublas" #name, cublas.name(__VA_ARGS__))

static void try_to_load(void) {
#define CUBLAS_IMPORT(name) {"cublas" #name, &cublas.name},
  static const lt_import imports[] = {CUBLAS_FUNCTIONS(CUBLAS_IMPORT)};
  lt_toolkit_library library = {.imports = imports, .import_count = LT_COUNT(imports)};
  snprintf(library.file, sizeof library.file, LT_CUBLAS_FILE, CUBLAS_VER_MAJOR);
  snprintf(library.companion, sizeof library.companion, LT_CUBLAS_LT_FILE, CUBLAS_VER_MAJOR);
  cublas.status = lt_toolkit_load(&cublas.failure, &library);
}

/* Of threads that race here, one has its handle kept. */
static lt_status create_handle(lt_context *ctx, lt_device device) {
  cublasHandle_t handle;
  LT_TRY(check(ctx, "cublasCreate_v2", LT_RELAXED(cublas.Create_v2(&handle))));
  /* The default leaves TF32 off. */
  lt_status status = CUBLAS(ctx, SetMathMode, handle,
                            CUBLAS_DEFAULT_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  lt_lock(LT_LOCK_GPU);
  bool is_kept = status == LT_OK && !devices[device].handle;
  if (is_kept) {
    devices[device].handle = handle;
    devices[device].has_stream = false;
  }
  lt_unlock(LT_LOCK_GPU);
  if (!is_kept) LT_RELAXED(cublas.Destroy_v2(handle));
  return status;
}

static lt_status enter_and_create(lt_context *ctx, lt_device device) {
  LT_TRY(lt_gpu_enter(ctx, device));
  lt_status status = create_handle(ctx, device);
  lt_gpu_leave();
  return status;
}

typedef struct errand {
  lt_context *ctx;
  lt_device device;
  lt_status status;
  bool is_done; /* guarded by LT_LOCK_GPU */
} errand;

static void *run_errand(void *argument) {
  errand *e = argument;
  e->status = enter_and_create(e->ctx, e->device);
  lt_lock(LT_LOCK_GPU);
  e->is_done = true;
  lt_wake_all(LT_LOCK_GPU);
  lt_unlock(LT_LOCK_GPU);
  return NULL;
}

/* cuBLAS does not promise that a thread can make a handle while it is capturing. */
static lt_status create_on_other_thread(lt_context *ctx, lt_device device) {
  errand e = {ctx, device};
  if (!lt_os_start_thread(run_errand, &e)) {
    return lt_fail(ctx, LT_ERROR_MEMORY, "cannot start a thread to open cuBLAS");
  }
  lt_lock(LT_LOCK_GPU);
  while (!e.is_done) lt_sleep_on(LT_LOCK_GPU);
  lt_unlock(LT_LOCK_GPU);
  return e.status;
}

lt_status lt_cublas_open(lt_context *ctx, lt_device device) {
  if (devices[device].handle) return LT_OK;
  static lt_once once = LT_ONCE_INIT;
  lt_os_once(&once, try_to_load);
  if (cublas.status != LT_OK) {
    return lt_fail(ctx, LT_ERROR_DEVICE, "cuBLAS is not available: %s", cublas.failure.message);
  }
  return ctx->capture ? create_on_other_thread(ctx, device) : enter_and_create(ctx, device);
}

void lt_cublas_go_idle(void) {
  for (lt_device device = 0; device < LT_MAX_GPUS; device++) {
    if (!devices[device].handle || lt_gpu_enter(NULL, device) != LT_OK) continue;
    lt_lock(LT_LOCK_GPU);
    cublasHandle_t handle = atomic_exchange(&devices[device].handle, NULL);
    lt_unlock(LT_LOCK_GPU);
    if (handle) LT_RELAXED(cublas.Destroy_v2(handle)); /* this waits for the device */
    lt_gpu_leave();
  }
}

lt_status lt_cublas_attach(lt_context *ctx, lt_device device, const lt_queue *queue,
                           const lt_tensor *workspace) {
  cublasHandle_t handle = devices[device].handle;
  if (!handle) return lt_fail(ctx, LT_ERROR_DEVICE, "another thread has just closed cuBLAS");
  CUstream stream = lt_queue_stream(queue);
  if (!devices[device].has_stream || devices[device].stream != stream) {
    devices[device].has_stream = false;
    LT_TRY(CUBLAS(ctx, SetStream_v2, handle, stream));
    devices[device].stream = stream;
    devices[device].has_stream = true;
  }
  /* Second, because setting the stream discards the workspace. */
  return CUBLAS(ctx, SetWorkspace_v2, handle, lt_tensor_data(workspace),
                (size_t)lt_tensor_nbytes(workspace));
}

static cudaDataType type_of(lt_dtype dtype) {
  switch (dtype) {
  case LT_FLOAT16: return CUDA_R_16F;
  case LT_BFLOAT16: return CUDA_R_16BF;
  case LT_FLOAT32: return CUDA_R_32F;
  default: return CUDA_R_64F;
  }
}

static cublasOperation_t operation_of(const lt_matrix *m) {
  return m->column_stride == 1 ? CUBLAS_OP_N : CUBLAS_OP_T;
}

static int leading_size(const lt_matrix *m) {
  return (int)(m->column_stride == 1 ? m->row_stride : m->column_stride);
}

/* cuBLAS reads our rows as columns, so it is asked for the transpose: right times left. */
lt_status lt_cublas_multiply(lt_context *ctx, lt_device device, const lt_product *first,
                             const lt_series *series) {
  static const float float_factors[] = {1, 0};
  static const double double_factors[] = {1, 0};
  bool is_double = first->dtype == LT_FLOAT64;
  const void *one = is_double ? (const void *)&double_factors[0] : &float_factors[0];
  const void *zero = is_double ? (const void *)&double_factors[1] : &float_factors[1];
  cublasComputeType_t sums = is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
  cudaDataType type = type_of(first->dtype);
  cublasHandle_t handle = devices[device].handle;
  const lt_matrix *a = &first->right, *b = &first->left, *c = &first->out;
  int m = (int)first->columns, n = (int)first->rows, k = (int)first->depth;
  if (series->count == 1) {
    return CUBLAS(ctx, GemmEx, handle, operation_of(a), operation_of(b), m, n, k, one, a->data,
                  type, leading_size(a), b->data, type, leading_size(b), zero, c->data, type,
                  leading_size(c), sums, CUBLAS_GEMM_DEFAULT);
  }
  return CUBLAS(ctx, GemmStridedBatchedEx, handle, operation_of(a), operation_of(b), m, n, k, one,
                a->data, type, leading_size(a), series->right_stride, b->data, type,
                leading_size(b), series->left_stride, zero, c->data, type, leading_size(c),
                series->out_stride, (int)series->count, sums, CUBLAS_GEMM_DEFAULT);
}
