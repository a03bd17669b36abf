/* Our own matrix product, for one type T. A panel of the right operand is packed, and four rows of
 * the result are summed against it in registers. */
#define PANEL_DEPTH 128
#define WIDE_PANEL ((int64_t)(sizeof(T) == 8 ? 8 : 16))

LT_INLINE void F(multiply_rows)(const lt_product *p, const T *panel, int64_t lanes, int64_t row,
                                int64_t rows, int64_t column, int64_t width, int64_t start,
                                int64_t depth) {
  T sums[4][WIDE_PANEL];
  const T *left =
      (const T *)p->left.data + row * p->left.row_stride + start * p->left.column_stride;
  T *out = (T *)p->out.data + row * p->out.row_stride + column;
#pragma GCC unroll 4
  for (int64_t y = 0; y < rows; y++) {
#pragma omp simd
    for (int64_t x = 0; x < lanes; x++) sums[y][x] = 0;
  }
  for (int64_t k = 0; k < depth; k++) {
#pragma GCC unroll 4
    for (int64_t y = 0; y < rows; y++) {
      T factor = left[y * p->left.row_stride + k * p->left.column_stride];
#pragma omp simd
      for (int64_t x = 0; x < lanes; x++) sums[y][x] += factor * panel[k * lanes + x];
    }
  }
#pragma GCC unroll 4
  for (int64_t y = 0; y < rows; y++, out += p->out.row_stride) {
    if (start == 0) {
      for (int64_t x = 0; x < width; x++) out[x] = sums[y][x];
    } else {
      for (int64_t x = 0; x < width; x++) out[x] += sums[y][x];
    }
  }
}

LT_INLINE void F(multiply_panel)(const lt_product *p, int64_t lanes, int64_t column,
                                 int64_t width) {
  T panel[PANEL_DEPTH * WIDE_PANEL];
  for (int64_t start = 0; start < p->depth; start += PANEL_DEPTH) {
    int64_t depth = lt_min(PANEL_DEPTH, p->depth - start), row = 0;
    for (int64_t k = 0; k < depth; k++) {
      const T *right = (const T *)p->right.data + (start + k) * p->right.row_stride;
      for (int64_t x = 0; x < lanes; x++) {
        panel[k * lanes + x] = x < width ? right[(column + x) * p->right.column_stride] : 0;
      }
    }
    for (; row + 4 <= p->rows; row += 4)
      F(multiply_rows)(p, panel, lanes, row, 4, column, width, start, depth);
    for (; row < p->rows; row++)
      F(multiply_rows)(p, panel, lanes, row, 1, column, width, start, depth);
  }
}

static void F(multiply)(const lt_product *product) {
  const lt_product p = *product; /* so that no store can seem to change it */
#if IS_FLOAT
  if (p.columns == 1 && p.depth >= LANES && p.left.column_stride == 1 && p.right.row_stride == 1) {
    for (int64_t y = 0; y < p.rows; y++) {
      ((T *)p.out.data)[y * p.out.row_stride] = F(dot_long)(
          (const T *)p.left.data + y * p.left.row_stride, (const T *)p.right.data, p.depth);
    }
    return;
  }
#endif
  for (int64_t column = 0, width; column < p.columns; column += width) {
    width = lt_min(WIDE_PANEL, p.columns - column);
    if (width == WIDE_PANEL) F(multiply_panel)(&p, WIDE_PANEL, column, WIDE_PANEL);
    else if (width > 4) F(multiply_panel)(&p, WIDE_PANEL, column, width);
    else if (IS_FLOAT && width == 4) F(multiply_panel)(&p, 4, column, 4);
    else if (IS_FLOAT && width == 3) F(multiply_panel)(&p, 4, column, 3);
    else F(multiply_panel)(&p, 4, column, width);
  }
}
