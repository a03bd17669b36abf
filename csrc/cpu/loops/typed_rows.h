/* The loops over short rows where they lie, for a T of four bytes. Each row is one vector. */

typedef T short_row __attribute__((vector_size(LT_SHORT_ROW * sizeof(T)), aligned(sizeof(T))));
typedef double lane_pairs __attribute__((vector_size(sizeof(short_row))));

/* Nothing past a row is touched: it may be another thread's, or unmapped. */
LT_INLINE void load_row(T *lanes, lt_grid grid, int64_t y, int width) {
  const T *from = (const T *)(grid.data + y * grid.row_step);
  if (width == 1) {
    lanes[0] = from[0];
    return;
  }
  double pair;
  memcpy(&pair, from, sizeof pair);
  short_row row = width == 4 ? *(const short_row *)from : (short_row)(lane_pairs){pair};
  if (width == 3) row[2] = from[2];
  *(short_row *)lanes = row;
}

LT_INLINE void store_row(lt_grid grid, int64_t y, const T *lanes, int width) {
  T *to = (T *)(grid.data + y * grid.row_step);
  if (width == 1) {
    to[0] = lanes[0];
    return;
  }
  short_row row = *(const short_row *)lanes;
  double pair = ((lane_pairs)row)[0];
  if (width == 4) *(short_row *)to = row;
  else memcpy(to, &pair, sizeof pair);
  if (width == 3) to[2] = row[2];
}

#define RUN_ROWS(name, width, c)                                                                   \
  _Pragma("GCC unroll 4") for (int64_t y = 0; y < height; y++) {                                   \
    T in[LT_MAX_INPUTS][LT_SHORT_ROW], row[LT_SHORT_ROW];                                          \
    load_row(in[0], a, y, width), load_row(in[1], b, y, width);                                    \
    load_row(in[2], c, y, width), load_row(in[3], d, y, width);                                    \
    _Pragma("omp simd") for (int x = 0; x < ((width) == 1 ? 1 : LT_SHORT_ROW); x++) {              \
      row[x] = F(op_##name)(in[0][x], in[1][x], in[2][x], in[3][x]);                               \
    }                                                                                              \
    store_row(out, y, row, width);                                                                 \
  }

/* A core makes two loads in a cycle, so a third input that never changes stays in a register. */
#define RUN_ROWS_OF(name, arity, width)                                                            \
  if ((arity) == 3 && c.row_step == 0) {                                                           \
    T constant[LT_SHORT_ROW];                                                                      \
    lt_grid held = {memcpy(constant, c.data, (width) * sizeof(T))};                                \
    RUN_ROWS(name, width, held)                                                                    \
  } else RUN_ROWS(name, width, c)

#define DEFINE_ROWS(name, arity)                                                                   \
  static void F(rows_##name)(const lt_grid *grids, int64_t width, int64_t height) {                \
    lt_grid out = grids[0], a = grids[1], b = grids[(arity) > 1 ? 2 : 1];                          \
    lt_grid c = grids[(arity) > 2 ? 3 : 1], d = grids[(arity) > 3 ? 4 : 1];                        \
    if (width == 1) RUN_ROWS_OF(name, arity, 1)                                                    \
    else if (width == 2) RUN_ROWS_OF(name, arity, 2)                                               \
    else if (width == 3) RUN_ROWS_OF(name, arity, 3)                                               \
    else RUN_ROWS_OF(name, arity, 4)                                                               \
  }
#define LT_OP(name, arity, rule, dtypes, cost, expression)                                         \
  IF_ROWS(rule, dtypes, cost, DEFINE_ROWS(name, arity))
#include "core/ops.def"
#undef LT_OP
