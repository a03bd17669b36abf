/* Copies between two layouts, for each element size. `size` is a constant in every caller. */
#include "cpu/loops.h"

#include <string.h>

#define VECTOR 16
#define MEDIUM_ROW 256
#define LONG_ROW 2048

/* A `strip` is several vectors side by side, each of which is zipped on its own. */
#if defined(__x86_64__)
#include <immintrin.h>
typedef __m128i vector;
#endif
#if defined(__AVX2__)
typedef __m256i strip;
#define ZIP_LOW(bits, a, b) _mm256_unpacklo_epi##bits(a, b)
#define ZIP_HIGH(bits, a, b) _mm256_unpackhi_epi##bits(a, b)
#elif defined(__x86_64__)
typedef __m128i strip;
#define ZIP_LOW(bits, a, b) _mm_unpacklo_epi##bits(a, b)
#define ZIP_HIGH(bits, a, b) _mm_unpackhi_epi##bits(a, b)
#else
#include <arm_neon.h>
typedef uint8x16_t strip;
typedef uint8x16_t lanes8;
typedef uint16x8_t lanes16;
typedef uint32x4_t lanes32;
typedef uint64x2_t lanes64;
#define ZIP_LOW(bits, a, b) ((strip)vzip1q_u##bits((lanes##bits)(a), (lanes##bits)(b)))
#define ZIP_HIGH(bits, a, b) ((strip)vzip2q_u##bits((lanes##bits)(a), (lanes##bits)(b)))
#endif

#define ZIP(half, size, a, b)                                                                      \
  ((size) == 1   ? half(8, a, b)                                                                   \
   : (size) == 2 ? half(16, a, b)                                                                  \
   : (size) == 4 ? half(32, a, b)                                                                  \
                 : half(64, a, b))

LT_INLINE strip load_strip(const char *first, int64_t to_second) {
#if defined(__AVX2__)
  return _mm256_loadu2_m128i((const vector *)(first + to_second), (const vector *)first);
#else
  strip only;
  (void)to_second;
  memcpy(&only, first, sizeof only);
  return only;
#endif
}

/* Squares of vectors, `nbytes` wide in all: interleaving the two halves log2(side) times transposes
 * each. */
LT_INLINE void transpose_squares(char *target, int64_t target_step, const char *source,
                                 int64_t source_step, int64_t size, int64_t nbytes) {
  const int64_t side = VECTOR / size;
  strip rows[VECTOR], zipped[VECTOR];
#pragma GCC unroll 16
  for (int64_t i = 0; i < side; i++)
    rows[i] = load_strip(source + i * source_step, nbytes > VECTOR ? side * source_step : 0);
#pragma GCC unroll 4
  for (int round = 0; round < __builtin_ctzll(side); round++) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < side / 2; i++) {
      zipped[2 * i] = ZIP(ZIP_LOW, size, rows[i], rows[i + side / 2]);
      zipped[2 * i + 1] = ZIP(ZIP_HIGH, size, rows[i], rows[i + side / 2]);
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++) rows[i] = zipped[i];
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < side; i++) memcpy(target + i * target_step, &rows[i], (size_t)nbytes);
}

/* The last squares of each direction overlap those before them, so there is no scalar edge. */
LT_INLINE void transpose(lt_grid target, lt_grid source, int64_t width, int64_t height,
                         int64_t size, int64_t nbytes) {
  const int64_t side = VECTOR / size, across = nbytes / size;
  for (int64_t row = 0; row < height; row += side) {
    int64_t y = lt_min(row, height - side);
    for (int64_t column = 0; column < width; column += across) {
      int64_t x = lt_min(column, width - across);
      transpose_squares(target.data + y * target.row_step + x * size, target.row_step,
                        source.data + x * source.step + y * size, source.step, size, nbytes);
    }
  }
}

LT_INLINE void move_row(char *restrict target, int64_t target_step, const char *restrict source,
                        int64_t source_step, int64_t count, int64_t size) {
  for (int64_t i = 0; i < count; i++) {
    memcpy(target + i * target_step, source + i * source_step, (size_t)size);
  }
}

/* Two cache lines at a time, which a single store in a loop does not keep up with. */
LT_INLINE void fill_row(char *target, const char *value, int64_t count, int64_t size) {
  int64_t done = 0, block = 128 / size;
  for (; done + block <= count; done += block)
    move_row(target + done * size, size, value, 0, block, size);
  move_row(target + done * size, size, value, 0, count - done, size);
}

/* glibc's memcpy of a long run is twelve times slower on Zen 3 when the target starts a few bytes
 * after the source in its page, as a shifted view does. */
static void copy_bytes(char *target, const char *source, int64_t nbytes) {
  typedef char piece __attribute__((vector_size(32), aligned(1)));
  bool is_skewed = ((uintptr_t)target - (uintptr_t)source) % LT_ALIGNMENT != 0;
  int64_t whole = is_skewed && nbytes >= LONG_ROW ? nbytes / 128 * 4 : 0;
  for (int64_t i = 0; i < whole; i += 4) {
#pragma GCC unroll 4
    for (int64_t k = i; k < i + 4; k++) ((piece *)target)[k] = ((const piece *)source)[k];
  }
  memcpy(target + whole * 32, source + whole * 32, (size_t)(nbytes - whole * 32));
}

/* The steps of interleaved data are spelled out, which lets the compiler use shuffles. */
LT_INLINE void pack_row(char *target, const char *source, int64_t step, int64_t count,
                        int64_t size) {
  if (step == size) copy_bytes(target, source, count * size);
  else if (step == 0) fill_row(target, source, count, size);
  else if (step == -size) move_row(target, size, source, -size, count, size);
  else if (step == 2 * size) move_row(target, size, source, 2 * size, count, size);
  else if (step == 3 * size) move_row(target, size, source, 3 * size, count, size);
  else if (step == 4 * size) move_row(target, size, source, 4 * size, count, size);
  else move_row(target, size, source, step, count, size);
}

LT_INLINE void interleave_rows(char *restrict target, const char *restrict source,
                               int64_t source_step, int64_t width, int64_t height, int64_t size) {
  for (int64_t y = 0; y < height; y++) {
#pragma GCC unroll 4
    for (int64_t x = 0; x < width; x++) {
      memcpy(target + (y * width + x) * size, source + x * source_step + y * size, (size_t)size);
    }
  }
}

/* Packed rows in reverse order, as the pixels of a mirrored image are. Gives how many it has done.
 * Each vector writes a little past its rows, where the next ones will go. */
LT_INLINE int64_t mirror_rows(char *target, const char *source, int64_t row, int64_t height) {
  int64_t done = 0;
#if defined(__SSSE3__)
  const int64_t each = VECTOR / row;
  char order[VECTOR];
#pragma GCC unroll 16
  for (int64_t i = 0; i < VECTOR; i++) order[i] = (char)(VECTOR - (i / row + 1) * row + i % row);
  for (; (height - done) * row >= VECTOR; done += each) {
    vector rows = _mm_loadu_si128((const vector *)(source - (done - 1) * row - VECTOR));
    _mm_storeu_si128((vector *)(target + done * row),
                     _mm_shuffle_epi8(rows, _mm_loadu_si128((vector *)order)));
  }
#else
  (void)target, (void)source, (void)row, (void)height;
#endif
  return done;
}

/* Rows of two to four elements, the daily shape of game data. `width` is a constant too. */
LT_INLINE void move_short_rows(lt_grid target, lt_grid source, int64_t width, int64_t height,
                               int64_t size) {
  if (target.step == size && source.step == size) {
    int64_t row = width * size;
    bool mirrors = row <= VECTOR / 2 && target.row_step == row && source.row_step == -row;
    int64_t done = mirrors ? mirror_rows(target.data, source.data, row, height) : 0;
    if (done == height) return;
    move_row(target.data + done * target.row_step, target.row_step,
             source.data + done * source.row_step, source.row_step, height - done, row);
  } else if (target.step == size && target.row_step == width * size && source.row_step == size) {
    interleave_rows(target.data, source.data, source.step, width, height, size);
  } else {
    for (int64_t y = 0; y < height; y++) {
      move_row(target.data + y * target.row_step, target.step, source.data + y * source.row_step,
               source.step, width, size);
    }
  }
}

/* Packed rows of a few vectors, where a loop's set-up would cost more than its work. The last
 * vector of a row overlaps the one before it. */
LT_INLINE void move_medium_rows(lt_grid target, lt_grid source, int64_t width, int64_t height,
                                int64_t size) {
  int64_t last = width * size - VECTOR;
  for (int64_t y = 0; y < height; y++) {
    char *to = target.data + y * target.row_step, *from = source.data + y * source.row_step;
    char repeated[VECTOR];
    if (source.step == 0) move_row(repeated, size, from, 0, VECTOR / size, size);
#pragma GCC unroll 16
    for (int64_t at = 0; at < MEDIUM_ROW - VECTOR; at += VECTOR) {
      if (at >= last) break;
      memcpy(to + at, source.step == 0 ? repeated : from + at, VECTOR);
    }
    memcpy(to + last, source.step == 0 ? repeated : from + last, VECTOR);
  }
}

LT_INLINE void move(lt_grid target, lt_grid source, int64_t width, int64_t height, int64_t size) {
  bool is_medium = target.step == size && width * size >= VECTOR && width * size <= MEDIUM_ROW;
  if (target.step == size && source.row_step == size && lt_abs(source.step) > size &&
      lt_min(width, height) * size >= VECTOR) {
    if (width * size >= (int64_t)sizeof(strip))
      transpose(target, source, width, height, size, sizeof(strip));
    else transpose(target, source, width, height, size, VECTOR);
  } else if (is_medium && source.step == 0) {
    move_medium_rows(target, (lt_grid){source.data, 0, source.row_step}, width, height, size);
  } else if (is_medium && source.step == size) {
    move_medium_rows(target, (lt_grid){source.data, size, source.row_step}, width, height, size);
  } else if (width == 2) {
    move_short_rows(target, source, 2, height, size);
  } else if (width == 3) {
    move_short_rows(target, source, 3, height, size);
  } else if (width == 4) {
    move_short_rows(target, source, 4, height, size);
  } else {
    for (int64_t y = 0; y < height; y++) {
      char *to = target.data + y * target.row_step, *from = source.data + y * source.row_step;
      if (target.step == size) pack_row(to, from, source.step, width, size);
      else move_row(to, target.step, from, source.step, width, size);
    }
  }
}

#define DEFINE_MOVE(size)                                                                          \
  static void move_##size(lt_grid target, lt_grid source, int64_t width, int64_t height) {         \
    move(target, source, width, height, size);                                                     \
  }
DEFINE_MOVE(1)
DEFINE_MOVE(2)
DEFINE_MOVE(4)
DEFINE_MOVE(8)

/* A packed target is written four elements at a time. */
LT_INLINE void look_up_row(char *target, int64_t target_step, const uint8_t *bytes, int64_t step,
                           const char *table, int64_t count, int64_t size) {
  for (; target_step == size && count >= 4; count -= 4, target += 4 * size, bytes += 4 * step) {
    char picked[4 * sizeof(lt_element)];
#pragma GCC unroll 4
    for (int64_t i = 0; i < 4; i++)
      memcpy(picked + i * size, table + bytes[i * step] * size, (size_t)size);
    memcpy(target, picked, (size_t)(4 * size));
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; i++) {
    memcpy(target + i * target_step, table + bytes[i * step] * size, (size_t)size);
  }
}

void LT_FOR_SIMD(lt_look_up)(lt_grid target, lt_grid bytes, lt_grid tables, int64_t width,
                             int64_t height) {
  for (int64_t y = 0; y < height; y++) {
    LT_FOR_SIZE(tables.step, look_up_row(target.data + y * target.row_step, target.step,
                                         (uint8_t *)bytes.data + y * bytes.row_step, bytes.step,
                                         tables.data + y * tables.row_step, width, SIZE));
  }
}

void LT_FOR_SIMD(lt_stream)(char *target, const char *source, int64_t nbytes) {
  int64_t done = 0;
#if defined(__x86_64__)
  done = lt_min((int64_t)(-(uintptr_t)target % VECTOR), nbytes);
  memcpy(target, source, (size_t)done);
  for (; done + VECTOR <= nbytes; done += VECTOR) {
    _mm_stream_si128((vector *)(target + done), _mm_loadu_si128((const vector *)(source + done)));
  }
#endif
  memcpy(target + done, source + done, (size_t)(nbytes - done));
}

lt_move_loop *const LT_FOR_SIMD(lt_move_loops)[] = {
    [1] = move_1, [2] = move_2, [4] = move_4, [8] = move_8};
