/* cuBLAS. A failed call raises "cublasSgemm: CUBLAS_STATUS_INVALID_VALUE (7)". */
#include "foreign.h"

#include <cublas_v2.h>
#include <dlfcn.h>

/* clang-format off */
#define BLAS_FUNCTIONS(X)                                                                          \
  X(cublasCreate) X(cublasDestroy) X(cublasSetStream) X(cublasSetWorkspace) X(cublasSetMathMode)   \
  X(cublasGetMathMode) X(cublasGetStatusName) X(cublasSgemm) X(cublasDgemm) X(cublasGemmEx)        \
  X(cublasGemmStridedBatchedEx)
/* clang-format on */

#define RESOLVE(name) resolve(library, QUOTED(name), &blas.name, &missing);

typedef struct {
  BLAS_FUNCTIONS(DECLARE)
} blas_table;

static blas_table need_blas(lua_State *L) {
  blas_table blas;
  const char *missing = NULL;
  void *library = open_toolkit_library("cublas", 0);
  if (!library) luaL_error(L, "%s", dlerror());
  BLAS_FUNCTIONS(RESOLVE)
  if (missing) luaL_error(L, "cuBLAS lacks %s", missing);
  return blas;
}

static void finish(lua_State *L, const blas_table *blas, bool is_borrowed, const char *call,
                   cublasStatus_t status) {
  give_context_back(is_borrowed, CUDA_SUCCESS);
  if (status == CUBLAS_STATUS_SUCCESS) return;
  luaL_error(L, "%s: %s (%d)", call, blas->cublasGetStatusName(status), (int)status);
}

/* The arguments must not raise, or the borrowed context would stay current. */
#define CALL_BLAS(L, name, ...)                                                                    \
  do {                                                                                             \
    blas_table blas = need_blas(L);                                                                \
    bool is_borrowed = borrow_context(L, 0, 0);                                                    \
    finish(L, &blas, is_borrowed, #name, blas.name(__VA_ARGS__));                                  \
  } while (0)

static int l_create_blas(lua_State *L) {
  cublasHandle_t handle;
  CALL_BLAS(L, cublasCreate, &handle);
  return push_pointer(L, handle);
}

static int l_destroy_blas(lua_State *L) {
  cublasHandle_t handle = check_pointer(L, 1);
  CALL_BLAS(L, cublasDestroy, handle);
  return 0;
}

/* set_blas_stream(handle, [stream]) */
static int l_set_blas_stream(lua_State *L) {
  cublasHandle_t handle = check_pointer(L, 1);
  CUstream stream = opt_pointer(L, 2);
  CALL_BLAS(L, cublasSetStream, handle, stream);
  return 0;
}

/* set_blas_workspace(handle, pointer, nbytes) */
static int l_set_blas_workspace(lua_State *L) {
  cublasHandle_t handle = check_pointer(L, 1);
  void *workspace = check_pointer(L, 2);
  size_t size = check_size(L, 3);
  CALL_BLAS(L, cublasSetWorkspace, handle, workspace, size);
  return 0;
}

/* math_mode(handle, [new cublasMath_t]) -> mode */
static int l_math_mode(lua_State *L) {
  cublasHandle_t handle = check_pointer(L, 1);
  cublasMath_t mode = (cublasMath_t)luaL_optinteger(L, 2, 0);
  if (!lua_isnoneornil(L, 2)) CALL_BLAS(L, cublasSetMathMode, handle, mode);
  CALL_BLAS(L, cublasGetMathMode, handle, &mode);
  return push_integer(L, mode);
}

typedef struct {
  void *pointer;
  cudaDataType type;
  cublasOperation_t operation;
  int leading;
  long long stride;
} operand;

static operand read_operand(lua_State *L, int index) {
  luaL_checktype(L, index, LUA_TTABLE);
  return (operand){
      pointer_field(L, index, "pointer"), (cudaDataType)integer_field(L, index, "type", CUDA_R_32F),
      (cublasOperation_t)integer_field(L, index, "operation", CUBLAS_OP_N),
      (int)integer_field(L, index, "leading", 0), integer_field(L, index, "stride", 0)};
}

/* gemm(handle, {m, n, k, batches, compute}, alpha, a, b, beta, c), where alpha and beta are strings
 * of bytes and a matrix is {pointer, leading, type, operation, stride}. The routine is the simplest
 * that can take what is given. */
static int l_gemm(lua_State *L) {
  cublasHandle_t handle = check_pointer(L, 1);
  luaL_checktype(L, 2, LUA_TTABLE);
  int m = (int)integer_field(L, 2, "m", 0), n = (int)integer_field(L, 2, "n", 0);
  int k = (int)integer_field(L, 2, "k", 0), batches = (int)integer_field(L, 2, "batches", -1);
  cublasComputeType_t compute = (cublasComputeType_t)integer_field(L, 2, "compute", 0);
  const void *alpha = luaL_checkstring(L, 3), *beta = luaL_checkstring(L, 6);
  operand a = read_operand(L, 4), b = read_operand(L, 5), c = read_operand(L, 7);
  if (batches >= 0)
    CALL_BLAS(L, cublasGemmStridedBatchedEx, handle, a.operation, b.operation, m, n, k, alpha,
              a.pointer, a.type, a.leading, a.stride, b.pointer, b.type, b.leading, b.stride, beta,
              c.pointer, c.type, c.leading, c.stride, batches, compute, CUBLAS_GEMM_DEFAULT);
  else if (compute)
    CALL_BLAS(L, cublasGemmEx, handle, a.operation, b.operation, m, n, k, alpha, a.pointer, a.type,
              a.leading, b.pointer, b.type, b.leading, beta, c.pointer, c.type, c.leading, compute,
              CUBLAS_GEMM_DEFAULT);
  else if (c.type == CUDA_R_64F)
    CALL_BLAS(L, cublasDgemm, handle, a.operation, b.operation, m, n, k, alpha, a.pointer,
              a.leading, b.pointer, b.leading, beta, c.pointer, c.leading);
  else
    CALL_BLAS(L, cublasSgemm, handle, a.operation, b.operation, m, n, k, alpha, a.pointer,
              a.leading, b.pointer, b.leading, beta, c.pointer, c.leading);
  return 0;
}

const luaL_Reg blas_functions[] = {
    FUNCTION(create_blas),
    FUNCTION(destroy_blas),
    FUNCTION(set_blas_stream),
    FUNCTION(set_blas_workspace),
    FUNCTION(math_mode),
    FUNCTION(gemm),
    {NULL, NULL},
};
