/* The inner loops. Each file under loops/ is compiled once for each instruction set, with LT_SIMD
 * naming the set. */
#ifndef LT_LOOPS_H
#define LT_LOOPS_H

#include "core/compute.h"
#include "cpu/chain.h"

/* Rows of elements in memory. Both strides count bytes. */
typedef struct lt_grid {
  char *data;
  int64_t step, row_step;
} lt_grid;

typedef void lt_cast_loop(void *restrict target, const void *restrict source, int64_t count);
typedef void lt_move_loop(lt_grid target, lt_grid source, int64_t width, int64_t height);

/* Each row of bytes picks elements from its own row of `tables`, which are packed. */
typedef void lt_lookup_loop(lt_grid target, lt_grid bytes, lt_grid tables, int64_t width,
                            int64_t height);

/* Copies past the cache. lt_end_streaming must follow before another thread reads the target. */
typedef void lt_stream_loop(char *target, const char *source, int64_t nbytes);

static inline void lt_end_streaming(void) {
#if defined(__x86_64__)
  __builtin_ia32_sfence();
#endif
}

/* Over packed elements. `out` may be one of the inputs. */
typedef void lt_map_loop(void *out, const void *const *inputs, int64_t count);

/* Over rows of up to LT_SHORT_ROW packed elements, wherever they lie. Grid 0 is the result. */
typedef void lt_row_loop(const lt_grid *grids, int64_t width, int64_t height);
#define LT_SHORT_ROW 4

/* Folds each packed row to one value. It takes two inputs, even if it reads only the first. */
typedef void lt_fold_loop(void *out, const void *const *inputs, int64_t width, int64_t height);

/* Folds up to LT_COLUMN_HEIGHT rows of packed elements into one. */
typedef void lt_column_loop(void *out, lt_grid rows, int64_t width, int64_t height);
#define LT_COLUMN_HEIGHT 8

/* A loop that calls the maths library takes only multiples of this many bytes. Its vector and
 * scalar routines round differently, and a value must not depend on where it stands. */
#define LT_LIBM_BLOCK 64

/* Whether a float product has enough of every size to fill the registers. */
static inline bool lt_product_is_large(const lt_product *p) {
  return p->rows >= 12 && p->columns > 16 && p->depth >= 16;
}

/* For one working dtype. What it lacks is NULL. */
typedef struct lt_typed_loops {
  lt_map_loop *map[LT_OP_COUNT];
  lt_row_loop *rows[LT_OP_COUNT];
  lt_fold_loop *fold[LT_OP_COUNT];
  lt_fold_loop *sum_of[LT_OP_COUNT]; /* adds up the results of an op without storing them */
  lt_fold_loop *widening_sum;
  lt_column_loop *fold_columns[LT_OP_COUNT];
  void (*find[LT_OP_COUNT])(const lt_lines *lines, int64_t *out);
  void (*multiply)(const lt_product *product);
  lt_chain_loop *chain;
} lt_typed_loops;

/* Values from Philox blocks. The counts are multiples of LT_DRAW_UNIT, for a batch at most. */
#define LT_DRAW_UNIT 32
#define LT_DRAW_BATCH 512
typedef struct lt_random_loops {
  void (*words)(const lt_draw *draw, uint64_t first_block, int64_t count, uint32_t *out);
  void (*floats)(const uint32_t *words, int precision, bool is_normal, int64_t count, float *out);
  void (*doubles)(const uint32_t *words, int precision, bool is_normal, int64_t count, double *out);
} lt_random_loops;

typedef struct lt_loops {
  const char *name;
  lt_cast_loop *const (*cast)[LT_DTYPE_COUNT]; /* [to][from] */
  lt_move_loop *const *move;                   /* [element size] */
  const lt_typed_loops *const *typed;          /* [dtype] */
  const lt_random_loops *random;
  lt_stream_loop *stream;
  lt_lookup_loop *look_up;
} lt_loops;

/* The best that the processor has, unless LUATENSOR_SIMD names a lesser set. */
const lt_loops *lt_choose_loops(void);

static inline const lt_loops *lt_cpu_loops(void) {
  extern const lt_loops *_Atomic lt_chosen_loops;
  const lt_loops *loops = lt_chosen_loops;
  if (LT_LIKELY(loops)) return loops;
  loops = lt_choose_loops();
  lt_chosen_loops = loops;
  return loops;
}

#define LT_JOIN_NOW(a, b) a##_##b
#define LT_JOIN(a, b) LT_JOIN_NOW(a, b)
#define LT_FOR_SIMD(name) LT_JOIN(name, LT_SIMD)

#endif
