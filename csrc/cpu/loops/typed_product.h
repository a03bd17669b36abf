/* Our own matrix product, for one type T. A panel of the right operand is packed, and a few rows of
 * the result are summed against it in registers. */
#define PANEL_DEPTH 128
#define WIDE_PANEL ((int64_t)(sizeof(T) == 8 ? 8 : 16))

/* Six rows of this take three quarters of the registers. */
#define FULL_PANEL (LT_VECTOR_BYTES / (int64_t)sizeof(T) * LT_VECTOR_REGISTERS / 8)
#define FULL_HEIGHT 6
#define MOST_LANES (FULL_PANEL > WIDE_PANEL ? FULL_PANEL : WIDE_PANEL)

#if IS_FLOAT && LT_HAS_FMA
LT_INLINE T F(add_product)(T sum, T a, T b, bool fuses) {
  return fuses ? M(fma)(a, b, sum) : sum + a * b;
}
#else
LT_INLINE T F(add_product)(T sum, T a, T b, bool fuses) { return (void)fuses, sum + a * b; }
#endif

LT_INLINE void F(put_sums)(T *restrict out, const T *sums, int64_t lanes, int64_t width,
                           bool adds) {
  for (int64_t x = 0; x < lanes; x++) {
    if (x < width) out[x] = adds ? out[x] + sums[x] : sums[x];
  }
}

LT_INLINE void F(multiply_rows)(const lt_product *p, const T *panel, int64_t lanes, bool fuses,
                                int64_t row, int64_t rows, int64_t column, int64_t width,
                                int64_t start, int64_t depth) {
  T sums[FULL_HEIGHT][MOST_LANES];
  const T *left =
      (const T *)p->left.data + row * p->left.row_stride + start * p->left.column_stride;
  T *out = (T *)p->out.data + row * p->out.row_stride + column;
#pragma GCC unroll 6
  for (int64_t y = 0; y < rows; y++) {
#pragma omp simd
    for (int64_t x = 0; x < lanes; x++) sums[y][x] = 0;
  }
  for (int64_t k = 0; k < depth; k++) {
#pragma GCC unroll 6
    for (int64_t y = 0; y < rows; y++) {
      T factor = left[y * p->left.row_stride + k * p->left.column_stride];
#pragma omp simd
      for (int64_t x = 0; x < lanes; x++) {
        sums[y][x] = F(add_product)(sums[y][x], factor, panel[k * lanes + x], fuses);
      }
    }
  }
  if (width == lanes) {
#pragma GCC unroll 6
    for (int64_t y = 0; y < rows; y++)
      F(put_sums)(out + y * p->out.row_stride, sums[y], lanes, lanes, start > 0);
  } else {
    for (int64_t y = 0; y < rows; y++)
      F(put_sums)(out + y * p->out.row_stride, sums[y], lanes, width, start > 0);
  }
}

/* Lanes past the width are zeros. Only a large panel is worth a call. */
LT_INLINE void F(pack_panel)(T *panel, int64_t lanes, lt_grid right, int64_t width, int64_t depth,
                             bool is_large) {
  lt_grid packed = {(char *)panel, sizeof(T), lanes * (int64_t)sizeof(T)};
  if (is_large) {
    if (width < lanes) memset(panel, 0, (size_t)(depth * packed.row_step));
    lt_cpu_loops()->move[sizeof(T)](packed, right, width, depth);
    return;
  }
  bool has_whole_rows = width == lanes && right.step == packed.step;
  for (int64_t k = 0; k < depth; k++, panel += lanes, right.data += right.row_step) {
    if (has_whole_rows) memcpy(panel, right.data, (size_t)packed.row_step);
    for (int64_t x = 0; !has_whole_rows && x < lanes; x++) {
      panel[x] = x < width ? *(T *)(right.data + x * right.step) : 0;
    }
  }
}

LT_INLINE void F(multiply_panel)(const lt_product *p, T *restrict panel, int64_t lanes,
                                 int64_t height, int64_t column, int64_t width) {
  const int64_t size = sizeof(T), step = p->right.column_stride * size,
                row_step = p->right.row_stride * size;
  bool fuses = height == FULL_HEIGHT;
  for (int64_t start = 0; start < p->depth; start += PANEL_DEPTH) {
    int64_t depth = lt_min(PANEL_DEPTH, p->depth - start), row = 0;
    lt_grid right = {p->right.data + start * row_step + column * step, step, row_step};
    F(pack_panel)(panel, lanes, right, width, depth, fuses);
    for (; row + height <= p->rows; row += height)
      F(multiply_rows)(p, panel, lanes, fuses, row, height, column, width, start, depth);
    for (; row < p->rows; row++)
      F(multiply_rows)(p, panel, lanes, fuses, row, 1, column, width, start, depth);
  }
}

#if IS_FLOAT && LT_HAS_FMA
LT_NOINLINE static void F(multiply_large)(const lt_product *product, T *restrict panel) {
  const lt_product p = *product;
  for (int64_t column = 0; column < p.columns; column += FULL_PANEL) {
    int64_t width = lt_min(p.columns - column, FULL_PANEL);
    if (width > FULL_PANEL / 2)
      F(multiply_panel)(&p, panel, FULL_PANEL, FULL_HEIGHT, column, width);
    else F(multiply_panel)(&p, panel, FULL_PANEL / 2, FULL_HEIGHT, column, width);
  }
}
#endif

static void F(multiply)(const lt_product *product) {
  const lt_product p = *product; /* so that no store can seem to change it */
  _Alignas(LT_VECTOR_BYTES) T panel[PANEL_DEPTH * MOST_LANES];
#if IS_FLOAT
  if (p.columns == 1 && p.depth >= LANES && p.left.column_stride == 1 && p.right.row_stride == 1) {
    for (int64_t y = 0; y < p.rows; y++) {
      ((T *)p.out.data)[y * p.out.row_stride] = F(dot_long)(
          (const T *)p.left.data + y * p.left.row_stride, (const T *)p.right.data, p.depth);
    }
    return;
  }
#endif
#if IS_FLOAT && LT_HAS_FMA
  if (lt_product_is_large(&p)) {
    F(multiply_large)(product, panel);
    return;
  }
#endif
  for (int64_t column = 0, width; column < p.columns; column += width) {
    width = lt_min(WIDE_PANEL, p.columns - column);
    if (width == WIDE_PANEL) F(multiply_panel)(&p, panel, WIDE_PANEL, 4, column, WIDE_PANEL);
    else if (width > 4) F(multiply_panel)(&p, panel, WIDE_PANEL, 4, column, width);
    else if (IS_FLOAT && width == 4) F(multiply_panel)(&p, panel, 4, 4, column, 4);
    else if (IS_FLOAT && width == 3) F(multiply_panel)(&p, panel, 4, 4, column, 3);
    else F(multiply_panel)(&p, panel, 4, 4, column, width);
  }
}
