/* Folds and searches along rows, for one type T.
 *
 * A fold keeps a fixed number of lanes, whatever the processor's vectors hold, so every instruction
 * set gives the same bits. It takes eight sets of lanes at a time as a tree, and adds up to RUN of
 * those in a row. */
/* One text serves every type, so C's promotion of small ones and the tests for NaN are expected. */
/* NOLINTBEGIN(bugprone-narrowing-conversions, misc-redundant-expression) */
#define LANES ((int64_t)(64 / sizeof(T)))
#define GROUP (8 * LANES)
#define RUN 16
#define BATCH_ROWS 64

#define EACH_LANE(count) _Pragma("omp simd") for (int64_t lane = 0; lane < (count); lane++)

#define FOLD_ROWS(fold, width)                                                                     \
  for (int64_t y = 0; y < height; y++) {                                                           \
    out[y] = fold(a + y * (width), b + y * (width), width);                                        \
  }

/* Folds term(a[x], b[x]) with `op`. */
#define DEFINE_FOLD(name, op, term)                                                                \
  LT_INLINE T F(name##_join)(T left, T right) { return F(op_##op)(left, right, 0, 0); }            \
  LT_INLINE T F(name##_one)(const T *a, const T *b, int64_t x) {                                   \
    return F(op_##term)(a[x], b[x], 0, 0);                                                         \
  }                                                                                                \
  LT_INLINE T F(name##_two)(const T *a, const T *b, int64_t x) {                                   \
    return F(name##_join)(F(name##_one)(a, b, x), F(name##_one)(a, b, x + LANES));                 \
  }                                                                                                \
  LT_INLINE T F(name##_four)(const T *a, const T *b, int64_t x) {                                  \
    return F(name##_join)(F(name##_two)(a, b, x), F(name##_two)(a, b, x + 2 * LANES));             \
  }                                                                                                \
  LT_INLINE T F(name##_eight)(const T *a, const T *b, int64_t x) {                                 \
    return F(name##_join)(F(name##_four)(a, b, x), F(name##_four)(a, b, x + 4 * LANES));           \
  }                                                                                                \
  LT_INLINE T F(name##_short)(const T *a, const T *b, int64_t width) {                             \
    T total = F(name##_one)(a, b, 0);                                                              \
    for (int64_t x = 1; x < width; x++) total = F(name##_join)(total, F(name##_one)(a, b, x));     \
    return total;                                                                                  \
  }                                                                                                \
  LT_NOINLINE static T F(name##_long)(const T *a, const T *b, int64_t width) {                     \
    T totals[LANES], run[LANES];                                                                   \
    int64_t x = width / GROUP * GROUP;                                                             \
    for (int64_t start = 0; start < x; start += RUN * GROUP) {                                     \
      EACH_LANE(LANES) run[lane] = F(name##_eight)(a, b, start + lane);                            \
      for (int64_t at = start + GROUP; at < lt_min(start + RUN * GROUP, x); at += GROUP) {         \
        EACH_LANE(LANES) run[lane] = F(name##_join)(run[lane], F(name##_eight)(a, b, at + lane));  \
      }                                                                                            \
      if (start == 0) memcpy(totals, run, sizeof run);                                             \
      else EACH_LANE(LANES) totals[lane] = F(name##_join)(totals[lane], run[lane]);                \
    }                                                                                              \
    if (x == 0) {                                                                                  \
      EACH_LANE(LANES) totals[lane] = F(name##_one)(a, b, lane);                                   \
      x = LANES;                                                                                   \
    }                                                                                              \
    for (; x + LANES <= width; x += LANES) {                                                       \
      EACH_LANE(LANES) totals[lane] = F(name##_join)(totals[lane], F(name##_one)(a, b, x + lane)); \
    }                                                                                              \
    EACH_LANE(LANES / 2) totals[lane] = F(name##_join)(totals[lane], totals[lane + LANES / 2]);    \
    EACH_LANE(LANES / 4) totals[lane] = F(name##_join)(totals[lane], totals[lane + LANES / 4]);    \
    EACH_LANE(LANES / 8) totals[lane] = F(name##_join)(totals[lane], totals[lane + LANES / 8]);    \
    T total = totals[0];                                                                           \
    for (int64_t lane = 1; lane < LANES / 8; lane++) total = F(name##_join)(total, totals[lane]);  \
    return x == width ? total : F(name##_join)(total, F(name##_short)(a + x, b + x, width - x));   \
  }                                                                                                \
  /* Rows too short for a group. Each becomes half a set of lanes, and neighbours are then joined  \
   * across the whole batch, which vectorises where the end of a single row would not. */          \
  LT_NOINLINE static void F(name##_medium)(T * out, const T *a, const T *b, int64_t width,         \
                                           int64_t height) {                                       \
    T first[BATCH_ROWS * LANES / 2], second[BATCH_ROWS * LANES / 4], *from = first, *to = second;  \
    int64_t whole = width / (LANES / 2) * (LANES / 2);                                             \
    for (int64_t y = 0; y < height; y++) {                                                         \
      T *totals = first + y * (LANES / 2);                                                         \
      EACH_LANE(LANES / 2) totals[lane] = F(name##_one)(a, b, y * width + lane);                   \
      for (int64_t x = y * width + LANES / 2; x < y * width + whole; x += LANES / 2) {             \
        EACH_LANE(LANES / 2)                                                                       \
        totals[lane] = F(name##_join)(totals[lane], F(name##_one)(a, b, x + lane));                \
      }                                                                                            \
      for (int64_t x = whole; x < width; x++) {                                                    \
        totals[x - whole] = F(name##_join)(totals[x - whole], F(name##_one)(a, b, y * width + x)); \
      }                                                                                            \
    }                                                                                              \
    for (int64_t lanes = LANES / 4; lanes > 0; lanes /= 2) {                                       \
      T *joined = lanes == 1 ? out : to;                                                           \
      EACH_LANE(height *lanes) joined[lane] = F(name##_join)(from[2 * lane], from[2 * lane + 1]);  \
      to = from;                                                                                   \
      from = joined;                                                                               \
    }                                                                                              \
  }                                                                                                \
  static void F(fold_##name)(void *results, const void *const *inputs, int64_t width,              \
                             int64_t height) {                                                     \
    T *restrict out = results;                                                                     \
    const T *restrict a = inputs[0], *restrict b = inputs[1];                                      \
    if (width >= LANES / 2 && width < GROUP) {                                                     \
      for (int64_t y = 0; y < height; y += BATCH_ROWS) {                                           \
        F(name##_medium)                                                                           \
        (out + y, a + y * width, b + y * width, width, lt_min(BATCH_ROWS, height - y));            \
      }                                                                                            \
    } else if (width >= LANES) FOLD_ROWS(F(name##_long), width)                                    \
    else if (width == 2) FOLD_ROWS(F(name##_short), 2)                                             \
    else if (width == 3) FOLD_ROWS(F(name##_short), 3)                                             \
    else if (width == 4) FOLD_ROWS(F(name##_short), 4)                                             \
    else FOLD_ROWS(F(name##_short), width)                                                         \
  }

#define ROW_AT(y) ((const T *)(rows.data + (y)*rows.row_step))[x]
#define DEFINE_COLUMNS(name)                                                                       \
  LT_INLINE T F(name##_of_four)(T a, T b, T c, T d) {                                              \
    return F(name##_join)(F(name##_join)(a, b), F(name##_join)(c, d));                             \
  }                                                                                                \
  static void F(columns_##name)(void *results, lt_grid rows, int64_t width, int64_t height) {      \
    T *restrict out = results;                                                                     \
    if (height == LT_COLUMN_HEIGHT) {                                                              \
      _Pragma("omp simd") for (int64_t x = 0; x < width; x++) {                                    \
        out[x] = F(name##_join)(F(name##_of_four)(ROW_AT(0), ROW_AT(1), ROW_AT(2), ROW_AT(3)),     \
                                F(name##_of_four)(ROW_AT(4), ROW_AT(5), ROW_AT(6), ROW_AT(7)));    \
      }                                                                                            \
      return;                                                                                      \
    }                                                                                              \
    F(map_identity)(out, (const void *[]){rows.data}, width);                                      \
    for (int64_t y = 1; y < height; y++)                                                           \
      F(map_##name)(out, (const void *[]){out, rows.data + y * rows.row_step}, width);             \
  }

#if !IS_WIDE
/* Into int64. A tile is small enough for 32 bits to hold its sum. */
static void F(fold_widening)(void *results, const void *const *inputs, int64_t width,
                             int64_t height) {
  for (int64_t y = 0; y < height; y++) {
    const T *row = (const T *)inputs[0] + y * width;
    int32_t total = 0;
    for (int64_t x = 0; x < width; x++) total += TIDY(row[x]);
    ((int64_t *)results)[y] = total;
  }
}
#endif

/* A long row is folded in blocks, and only the best block is searched. */
#define FIND_BLOCK 2048
#define FIND_STEP 128

static int64_t F(first_place_of)(const T *row, int64_t width, T wanted) {
  for (int64_t start = 0; start < width; start += FIND_STEP) {
    int32_t count = (int32_t)lt_min(FIND_STEP, width - start), place = FIND_STEP;
    for (int32_t x = 0; x < count; x++) {
      T value = TIDY(row[start + x]);
      int32_t is_other = (value != wanted) & (value == value), here = x | is_other * FIND_STEP;
      place = here < place ? here : place;
    }
    if (place < FIND_STEP) return start + place;
  }
  return 0; /* another thread has changed the row */
}

/* Nothing displaces a NaN or an equal value. */
#define DISPLACES(next, best) (((next) != (best)) & ((best) == (best)))

/* Shorter rows, if there are enough, are turned into columns and searched side by side. */
#define FIND_SHORT (LANES > 32 ? LANES : 32)
#define FIND_BATCH INT64_C(32)

#define DEFINE_FIND(name)                                                                          \
  LT_INLINE void F(find_##name##_step)(T * best, U * place, T value, int64_t x) {                  \
    T next = F(name##_join)(*best, value);                                                         \
    U here = (U)-DISPLACES(next, TIDY(*best)) & (U)x;                                              \
    *place = here > *place ? here : *place;                                                        \
    *best = next;                                                                                  \
  }                                                                                                \
  LT_INLINE int64_t F(find_##name##_short)(const T *row, int64_t width) {                          \
    T best = row[0];                                                                               \
    U place = 0;                                                                                   \
    for (int64_t x = 1; x < width; x++) F(find_##name##_step)(&best, &place, row[x], x);           \
    return (int64_t)place;                                                                         \
  }                                                                                                \
  LT_INLINE void F(find_##name##_batch)(const T *rows, int64_t width, int64_t *out) {              \
    const int64_t size = sizeof(T);                                                                \
    T columns[FIND_SHORT][FIND_BATCH];                                                             \
    U places[FIND_BATCH] = {0};                                                                    \
    lt_cpu_loops()->move[size]((lt_grid){(char *)columns, size, FIND_BATCH * size},                \
                               (lt_grid){(char *)rows, width * size, size}, FIND_BATCH, width);    \
    for (int64_t x = 1; x < width; x++) {                                                          \
      EACH_LANE(FIND_BATCH)                                                                        \
      F(find_##name##_step)(&columns[0][lane], &places[lane], columns[x][lane], x);                \
    }                                                                                              \
    EACH_LANE(FIND_BATCH) out[lane] = 1 + (int64_t)places[lane];                                   \
  }                                                                                                \
  static int64_t F(find_##name##_long)(const T *row, int64_t width) {                              \
    T best = TIDY(row[0]);                                                                         \
    int64_t start = 0;                                                                             \
    for (int64_t at = 0; at < width; at += FIND_BLOCK) {                                           \
      int64_t from = lt_min(at, width - LANES);                                                    \
      T block = F(name##_long)(row + from, row + from, lt_min(FIND_BLOCK, width - from));          \
      T next = F(name##_join)(best, block);                                                        \
      start = DISPLACES(next, best) ? from : start;                                                \
      best = next;                                                                                 \
    }                                                                                              \
    return start + F(first_place_of)(row + start, lt_min(FIND_BLOCK, width - start), best);        \
  }                                                                                                \
  static void F(find_##name)(const lt_lines *lines, int64_t *restrict out) {                       \
    const T *restrict rows = (const T *)lines->data;                                               \
    int64_t width = lines->length, height = lines->count;                                          \
    bool has_batches = width < FIND_SHORT && height >= FIND_BATCH;                                 \
    for (int64_t y = 0; has_batches && y < height; y += FIND_BATCH) {                              \
      int64_t first = lt_min(y, height - FIND_BATCH);                                              \
      F(find_##name##_batch)(rows + first * width, width, out + first);                            \
    }                                                                                              \
    for (int64_t y = 0; !has_batches && y < height; y++, rows += width) {                          \
      out[y] = 1 + (width < LANES ? F(find_##name##_short)(rows, width)                            \
                                  : F(find_##name##_long)(rows, width));                           \
    }                                                                                              \
  }
/* NOLINTEND(bugprone-narrowing-conversions, misc-redundant-expression) */
