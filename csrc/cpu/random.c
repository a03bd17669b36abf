/* Random values, a batch at a time. */
#include "cpu/cpu.h"
#include "cpu/kernels.h"
#include "cpu/tiles.h"

#define BATCHES_PER_THREAD 8

typedef struct task {
  const lt_draw *draw;
  lt_dtype dtype;
  int64_t count;
  char *out;
} task;

static void make_wholes(const lt_draw *draw, const uint64_t *bits, int64_t count, uint64_t *out) {
  if (lt_whole_words(draw) == 2) {
    for (int64_t i = 0; i < count; i++) out[i] = lt_whole_from(draw, bits[i], 0);
  } else {
    for (int64_t i = 0; i < count; i++) out[i] = lt_whole_from(draw, bits[2 * i + 1], bits[2 * i]);
  }
}

static void draw_batches(void *argument, int64_t begin, int64_t end) {
  const task *t = argument;
  const lt_draw *draw = t->draw;
  const lt_loops *loops = lt_cpu_loops();
  bool is_whole = draw->distribution == LT_WHOLE, is_normal = draw->distribution == LT_NORMAL;
  lt_dtype made = is_whole ? draw->whole_dtype : lt_working_dtype(t->dtype);
  int words = is_whole ? lt_whole_words(draw) : (int)lt_dtype_size(made) / 4;
  /* A uniform value has no more bits than its dtype, so that none rounds up to 1. */
  int precision = lt_dtype_precision(is_normal ? made : t->dtype);
  lt_buffer bits, values;
  for (int64_t at = begin * LT_DRAW_BATCH; at < end * LT_DRAW_BATCH && at < t->count;
       at += LT_DRAW_BATCH) {
    int64_t count = lt_min(LT_DRAW_BATCH, t->count - at), padded = lt_round_up(count, LT_DRAW_UNIT);
    loops->random->words(draw, (uint64_t)(at * words / 4), padded * words, (uint32_t *)&bits);
    if (is_whole) {
      make_wholes(draw, (uint64_t *)&bits, count, (uint64_t *)&values);
    } else if (made == LT_FLOAT32) {
      loops->random->floats((uint32_t *)&bits, precision, is_normal, padded, (float *)&values);
    } else {
      loops->random->doubles((uint32_t *)&bits, precision, is_normal, padded, (double *)&values);
    }
    loops->cast[t->dtype][made](t->out + at * lt_dtype_size(t->dtype), &values, count);
  }
}

lt_status lt_cpu_draw(lt_context *ctx, const lt_draw *draw, const lt_tensor *out) {
  task t = {draw, out->dtype, lt_tensor_numel(out), lt_tensor_data(out)};
  lt_parallel_for(lt_ceil_div(t.count, LT_DRAW_BATCH), BATCHES_PER_THREAD, draw_batches, &t);
  return LT_OK;
}
