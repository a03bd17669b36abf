/* Folds and searches along rows, for one type T.
 *
 * A fold keeps a fixed number of lanes, whatever the processor's vectors hold, so every instruction
 * set gives the same bits. No lane adds more than RUN values in a row. */
#define LANES ((int64_t)(128 / sizeof(T)))
#define RUN 16

#define COMBINE_LANES(op, into, values, count)                                                     \
  _Pragma("omp simd") for (int64_t lane = 0; lane < (count); lane++) {                             \
    (into)[lane] = F(op)((into)[lane], (values)[lane], 0, 0);                                      \
  }

#define DEFINE_FOLD(name)                                                                          \
  LT_INLINE T F(fold_short_##name)(const T *row, int64_t width) {                                  \
    T total = TIDY(row[0]);                                                                        \
    _Pragma("GCC unroll 4") for (int64_t x = 1; x < width; x++) {                                  \
      total = F(op_##name)(total, row[x], 0, 0);                                                   \
    }                                                                                              \
    return total;                                                                                  \
  }                                                                                                \
  /* Folds whole sets of lanes into the first quarter of `totals`. */                              \
  LT_INLINE void F(fold_sets_##name)(T * totals, const T *row, int64_t sets) {                     \
    for (int64_t first = 0; first < sets; first += RUN) {                                          \
      T run[LANES];                                                                                \
      _Pragma("omp simd") for (int64_t lane = 0; lane < LANES; lane++) {                           \
        run[lane] = row[first * LANES + lane];                                                     \
      }                                                                                            \
      for (int64_t set = first + 1; set < lt_min(first + RUN, sets); set++) {                      \
        COMBINE_LANES(op_##name, run, row + set * LANES, LANES)                                    \
      }                                                                                            \
      if (first > 0) COMBINE_LANES(op_##name, run, totals, LANES)                                  \
      _Pragma("omp simd") for (int64_t lane = 0; lane < LANES; lane++) totals[lane] = run[lane];   \
    }                                                                                              \
    COMBINE_LANES(op_##name, totals, totals + LANES / 2, LANES / 2)                                \
    COMBINE_LANES(op_##name, totals, totals + LANES / 4, LANES / 4)                                \
  }                                                                                                \
  static T F(fold_long_##name)(const T *row, int64_t width) {                                      \
    T totals[LANES];                                                                               \
    int64_t done = width < LANES ? LANES / 4 : width / LANES * LANES;                              \
    if (width < LANES) memcpy(totals, row, sizeof totals / 4);                                     \
    else F(fold_sets_##name)(totals, row, width / LANES);                                          \
    for (; done + LANES / 4 <= width; done += LANES / 4) {                                         \
      COMBINE_LANES(op_##name, totals, row + done, LANES / 4)                                      \
    }                                                                                              \
    COMBINE_LANES(op_##name, totals, totals + LANES / 8, LANES / 8)                                \
    COMBINE_LANES(op_##name, totals, totals + LANES / 16, LANES / 16)                              \
    T total = F(fold_short_##name)(totals, LANES / 16);                                            \
    if (done == width) return total;                                                               \
    return F(op_##name)(total, F(fold_short_##name)(row + done, width - done), 0, 0);              \
  }                                                                                                \
  static void F(fold_##name)(void *results, const void *values, int64_t width, int64_t height) {   \
    T *restrict out = results;                                                                     \
    const T *restrict rows = values;                                                               \
    if (width == 2) FOLD_ROWS(F(fold_short_##name), 2)                                             \
    else if (width == 3) FOLD_ROWS(F(fold_short_##name), 3)                                        \
    else if (width == 4) FOLD_ROWS(F(fold_short_##name), 4)                                        \
    else if (width < LANES / 4) FOLD_ROWS(F(fold_short_##name), width)                             \
    else FOLD_ROWS(F(fold_long_##name), width)                                                     \
  }
#define FOLD_ROWS(fold, width)                                                                     \
  for (int64_t y = 0; y < height; y++) {                                                           \
    out[y] = fold(rows + y * (width), width);                                                      \
  }

LT_INLINE int F(matches)(T value, T wanted) { return (TIDY(value) == wanted) | (value != value); }

LT_INLINE int64_t F(find_short)(const T *row, int64_t width, T wanted) {
  int64_t place = width;
  for (int64_t x = width - 1; x-- > 0;) place = F(matches)(row[x], wanted) ? x + 1 : place;
  return place;
}

static void F(find)(const lt_lines *lines, const void *wanted, int64_t *out) {
  int64_t length = lines->length;
  for (int64_t y = 0; y < lines->count; y++) {
    const T *row = (const T *)lines->data + y * length;
    T value = ((const T *)wanted)[y];
    int64_t start = 0;
    for (; start + 2 * LANES < length; start += 2 * LANES) {
      int is_here = 0;
#pragma omp simd reduction(| : is_here)
      for (int64_t x = 0; x < 2 * LANES; x++) is_here |= F(matches)(row[start + x], value);
      if (is_here) break;
    }
    out[y] = start + F(find_short)(row + start, lt_min(2 * LANES, length - start), value);
  }
}
