#include "cpu/blas.h"

#include "core/os.h"
#include "cpu/cpu.h"
#include "cpu/loops.h"

/* The CBLAS standard's values, so that building needs no header. */
enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111, TRANSPOSE = 112 };

#define GEMM(real)                                                                                 \
  (int order, int transposes_a, int transposes_b, int m, int n, int k, real alpha, const void *a,  \
   int a_stride, const void *b, int b_stride, real beta, void *c, int c_stride)
#define GEMV(real)                                                                                 \
  (int order, int transposes, int m, int n, real alpha, const void *a, int a_stride,               \
   const void *x, int x_stride, real beta, void *y, int y_stride)

static struct {
  void(*sgemm) GEMM(float);
  void(*dgemm) GEMM(double);
  void(*sgemv) GEMV(float);
  void(*dgemv) GEMV(double);
  int (*get_threads)(void);
  void (*set_threads)(int);
  const char *(*describe)(void);
  atomic_bool is_loaded;
  bool is_outdated;
  int users, hosts_threads; /* guarded by LT_LOCK_BLAS */
} blas;

/* On a processor newer than itself, OpenBLAS takes the kernels of an old one. */
static bool uses_narrow_kernels(const char *description) {
  static const char *const cores[] = {" Haswell ", " Zen ", " Prescott ", " Barcelona "};
  for (int i = 0; i < LT_COUNT(cores); i++) {
    if (strstr(description, cores[i])) return true;
  }
  return false;
}

static void load(void) {
  static const struct {
    const char *name;
    void *slot;
  } functions[] = {{"cblas_sgemm", &blas.sgemm},
                   {"cblas_dgemm", &blas.dgemm},
                   {"cblas_sgemv", &blas.sgemv},
                   {"cblas_dgemv", &blas.dgemv},
                   {"openblas_get_num_threads", &blas.get_threads},
                   {"openblas_set_num_threads", &blas.set_threads},
                   {"openblas_get_config", &blas.describe}};
  const char *name = lt_os_variable("LUATENSOR_BLAS"), *reason;
  void *library =
      name && !*name ? NULL : lt_os_load_library(name ? name : LT_OPENBLAS_FILE, &reason);
  for (int i = 0; i < LT_COUNT(functions); i++) {
    void *address = library ? lt_os_find_symbol(library, functions[i].name) : NULL;
    if (!address) return;
    memcpy(functions[i].slot, &address, sizeof address);
  }
  blas.is_outdated =
      strcmp(lt_cpu_simd_name(), "avx512") == 0 && uses_narrow_kernels(blas.describe());
  /* A build without threads takes no locks either, so ours could not call it together. */
  blas.is_loaded = !strstr(blas.describe(), "SINGLE_THREADED");
}

const char *lt_cpu_blas_name(void) { return blas.is_loaded ? blas.describe() : NULL; }

bool lt_blas_begin(const lt_product *product) {
  static lt_once once = LT_ONCE_INIT;
  lt_os_once(&once, load);
  if (!blas.is_loaded || (blas.is_outdated && lt_product_is_large(product))) return false;
  lt_lock(LT_LOCK_BLAS);
  if (blas.users++ == 0) {
    blas.hosts_threads = blas.get_threads();
    blas.set_threads(1);
  }
  lt_unlock(LT_LOCK_BLAS);
  return true;
}

void lt_blas_end(void) {
  lt_lock(LT_LOCK_BLAS);
  if (--blas.users == 0) blas.set_threads(blas.hosts_threads);
  lt_unlock(LT_LOCK_BLAS);
}

/* A matrix as a BLAS sees it: rows in memory, perhaps to be transposed. */
typedef struct stored {
  int transposes, stride, rows, columns;
} stored;

static stored store(lt_matrix m, int64_t rows, int64_t columns) {
  if (m.column_stride == 1 && m.row_stride >= columns) {
    return (stored){NO_TRANSPOSE, (int)m.row_stride, (int)rows, (int)columns};
  }
  return (stored){TRANSPOSE, (int)lt_max(m.column_stride, rows), (int)columns, (int)rows};
}

#define CALL(dtype, routine, ...)                                                                  \
  ((dtype) == LT_FLOAT32 ? blas.s##routine(__VA_ARGS__) : blas.d##routine(__VA_ARGS__))

void lt_blas_multiply(const lt_product *p) {
  stored a = store(p->left, p->rows, p->depth), b = store(p->right, p->depth, p->columns);
  if (p->columns == 1) {
    CALL(p->dtype, gemv, ROW_MAJOR, a.transposes, a.rows, a.columns, 1, p->left.data, a.stride,
         p->right.data, (int)p->right.row_stride, 0, p->out.data, (int)p->out.row_stride);
  } else if (p->rows == 1) {
    CALL(p->dtype, gemv, ROW_MAJOR, b.transposes == TRANSPOSE ? NO_TRANSPOSE : TRANSPOSE, b.rows,
         b.columns, 1, p->right.data, b.stride, p->left.data, (int)p->left.column_stride, 0,
         p->out.data, 1);
  } else {
    CALL(p->dtype, gemm, ROW_MAJOR, a.transposes, b.transposes, (int)p->rows, (int)p->columns,
         (int)p->depth, 1, p->left.data, a.stride, p->right.data, b.stride, 0, p->out.data,
         (int)p->out.row_stride);
  }
}
