/* The inner loops. Each file under loops/ is compiled once for each instruction set, with LT_SIMD
 * naming the set. */
#ifndef LT_LOOPS_H
#define LT_LOOPS_H

#include "core/dtype.h"

/* Rows of elements in memory. Both strides count bytes. */
typedef struct lt_grid {
  char *data;
  int64_t step, row_step;
} lt_grid;

typedef void lt_cast_loop(void *restrict target, const void *restrict source, int64_t count);
typedef void lt_move_loop(lt_grid target, lt_grid source, int64_t width, int64_t height);

typedef struct lt_loops {
  const char *name;
  lt_cast_loop *const (*cast)[LT_DTYPE_COUNT]; /* [to][from] */
  lt_move_loop *const *move;                   /* [element size] */
} lt_loops;

/* The best that the processor has, unless LUATENSOR_SIMD names a lesser set. */
const lt_loops *lt_cpu_loops(void);

#define LT_JOIN_NOW(a, b) a##_##b
#define LT_JOIN(a, b) LT_JOIN_NOW(a, b)
#define LT_FOR_SIMD(name) LT_JOIN(name, LT_SIMD)

#endif
