/* Running sums and searches along contiguous lines. */
#include "cpu/cpu.h"
#include "cpu/kernels.h"
#include "cpu/tiles.h"

#define GRAIN (16 * LT_KIB)
#define WIDE_NUMEL (LT_BUFFER_BYTES / 8)

typedef struct task {
  const lt_lines *lines;
  lt_dtype dtype;
  lt_op extreme;
  char *out;
} task;

static void share_lines(task *t, void (*work)(void *, int64_t, int64_t)) {
  lt_parallel_for(t->lines->count, lt_ceil_div(GRAIN, t->lines->length), work, t);
}

/* Each row goes on from `carry`, which is left with the last sum. */
#define DEFINE_ACCUMULATE(type)                                                                    \
  static void accumulate_##type(void *rows, lt_area area, lt_element *carry) {                     \
    typedef type value;                                                                            \
    value *next = rows, start = *(value *)carry, sum = start;                                      \
    for (int64_t y = 0; y < area.height; y++) {                                                    \
      sum = start;                                                                                 \
      for (int64_t x = 0; x < area.width; x++, next++) *next = sum += *next;                       \
    }                                                                                              \
    *(value *)carry = sum;                                                                         \
  }
DEFINE_ACCUMULATE(double)
DEFINE_ACCUMULATE(uint64_t)

/* The sums are kept in 64 bits, and rounded only as they are written. */
static void scan_lines(void *argument, int64_t begin, int64_t end) {
  const task *t = argument;
  const lt_loops *loops = lt_cpu_loops();
  lt_dtype from = t->lines->dtype, wide = lt_dtype_is_float(t->dtype) ? LT_FLOAT64 : LT_INT64;
  int64_t length = t->lines->length, width = lt_min(length, WIDE_NUMEL),
          height = WIDE_NUMEL / width;
  lt_buffer sums, rounded;
  for (int64_t line = begin; line < end; line += height) {
    lt_element carry = {{0}};
    for (int64_t x = 0; x < length; x += width) {
      lt_area area = {lt_min(width, length - x), lt_min(height, end - line)};
      int64_t at = line * length + x, count = area.width * area.height;
      const char *values = t->lines->data + at * lt_dtype_size(from);
      bool is_rounded = from != t->dtype && wide != t->dtype;
      if (is_rounded) loops->cast[t->dtype][from](&rounded, values, count);
      loops->cast[wide][is_rounded ? t->dtype : from](&sums, is_rounded ? rounded.bytes : values,
                                                      count);
      (wide == LT_FLOAT64 ? accumulate_double : accumulate_uint64_t)(&sums, area, &carry);
      loops->cast[t->dtype][wide](t->out + at * lt_dtype_size(t->dtype), &sums, count);
    }
  }
}

lt_status lt_cpu_scan(lt_context *ctx, const lt_lines *lines, const lt_tensor *out) {
  share_lines(&(task){lines, out->dtype, LT_OP_add, lt_tensor_data(out)}, scan_lines);
  return LT_OK;
}

void lt_cpu_search(const lt_lines *lines, lt_op extreme, int64_t *out) {
  lt_cpu_loops()->typed[lines->dtype]->find[extreme](lines, out);
}

static void find_in_lines(void *argument, int64_t begin, int64_t end) {
  const task *t = argument;
  int64_t size = lt_dtype_size(t->dtype), length = t->lines->length;
  lt_lines some = {NULL, t->lines->data + begin * length * size, t->dtype, end - begin, length};
  lt_cpu_search(&some, t->extreme, (int64_t *)t->out + begin);
}

lt_status lt_cpu_find(lt_context *ctx, const lt_lines *lines, lt_op extreme, const lt_tensor *out) {
  share_lines(&(task){lines, lines->dtype, extreme, lt_tensor_data(out)}, find_in_lines);
  return LT_OK;
}
