/* Element i of a draw comes from words i * n to i * n + n - 1 of its Philox stream, where n is 1
 * for floats up to float32, 2 for float64, and 2 or, past a span of 2^32, 4 for whole numbers. */
#include "cpu/cpu.h"
#include "cpu/tiles.h"

#define BATCHES_PER_THREAD 8

__extension__ typedef unsigned __int128 wide;

typedef struct task {
  const lt_draw *draw;
  lt_dtype dtype;
  int64_t count;
  char *out;
} task;

/* Scales a fraction with at least 32 bits more than the span, which leaves no bias to be seen. */
static void make_wholes(const lt_draw *draw, const uint64_t *bits, int words, int64_t count,
                        uint64_t *out) {
  for (int64_t i = 0; i < count; i++) {
    wide scaled = words == 2
                      ? (wide)bits[i] * draw->span
                      : (wide)bits[2 * i + 1] * draw->span + ((wide)bits[2 * i] * draw->span >> 64);
    out[i] = draw->lowest + (draw->span == 0 ? bits[2 * i + 1] : (uint64_t)(scaled >> 64));
  }
}

static void draw_batches(void *argument, int64_t begin, int64_t end) {
  const task *t = argument;
  const lt_draw *draw = t->draw;
  const lt_loops *loops = lt_cpu_loops();
  bool is_whole = draw->distribution == LT_WHOLE, is_normal = draw->distribution == LT_NORMAL;
  lt_dtype made = is_whole ? draw->whole_dtype : lt_working_dtype(t->dtype);
  int words = is_whole && draw->span - 1 > UINT32_MAX ? 4 : (int)lt_dtype_size(made) / 4;
  /* A uniform value has no more bits than its dtype, so that none rounds up to 1. */
  int precision = lt_dtype_precision(is_normal ? made : t->dtype);
  lt_buffer bits, values;
  for (int64_t at = begin * LT_DRAW_BATCH; at < end * LT_DRAW_BATCH && at < t->count;
       at += LT_DRAW_BATCH) {
    int64_t count = lt_min(LT_DRAW_BATCH, t->count - at), padded = lt_round_up(count, LT_DRAW_UNIT);
    loops->random->words(draw, (uint64_t)(at * words / 4), padded * words, (uint32_t *)&bits);
    if (is_whole) {
      make_wholes(draw, (uint64_t *)&bits, words, count, (uint64_t *)&values);
    } else if (made == LT_FLOAT32) {
      loops->random->floats((uint32_t *)&bits, precision, is_normal, padded, (float *)&values);
    } else {
      loops->random->doubles((uint32_t *)&bits, precision, is_normal, padded, (double *)&values);
    }
    loops->cast[t->dtype][made](t->out + at * lt_dtype_size(t->dtype), &values, count);
  }
}

void lt_cpu_draw(const lt_draw *draw, lt_dtype dtype, int64_t count, void *out) {
  lt_parallel_for(lt_ceil_div(count, LT_DRAW_BATCH), BATCHES_PER_THREAD, draw_batches,
                  &(task){draw, dtype, count, out});
}
