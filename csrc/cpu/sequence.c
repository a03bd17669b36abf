/* Evenly spaced values. */
#include "cpu/cpu.h"
#include "cpu/kernels.h"

#define BATCH 512
#define STRIDE 16 /* a fixed count, which the compiler vectorises */

typedef struct task {
  const lt_sequence *sequence;
  char *out;
} task;

static void write_batches(void *argument, int64_t begin, int64_t end) {
  const lt_sequence *s = ((task *)argument)->sequence;
  union {
    uint64_t whole[BATCH];
    double real[BATCH];
  } batch;
  for (int64_t at = begin; at < end;) {
    bool counts_back = at >= s->from_last;
    int count = (int)lt_min(BATCH, (counts_back ? end : lt_min(end, s->from_last)) - at);
    double origin = counts_back ? s->last : s->first;
    double index = (double)(counts_back ? at - (s->count - 1) : at);
    for (int done = 0; done < count; done += STRIDE) {
      if (s->is_whole) {
        for (int i = done; i < done + STRIDE; i++)
          batch.whole[i] = s->whole_first + (uint64_t)(at + i) * s->whole_step;
      } else {
        double *next = batch.real + done, start = index + done, step = s->step;
#pragma GCC unroll 16
        for (int i = 0; i < STRIDE; i++) next[i] = origin + (start + i) * step;
      }
    }
    lt_cpu_cast(s->dtype, ((task *)argument)->out + at * lt_dtype_size(s->dtype),
                s->is_whole ? LT_UINT64 : LT_FLOAT64, &batch, count);
    at += count;
  }
}

lt_status lt_cpu_enumerate(lt_context *ctx, const lt_sequence *sequence, const lt_tensor *out) {
  lt_parallel_for(sequence->count, 64 * LT_KIB, write_batches,
                  &(task){sequence, lt_tensor_data(out)});
  return LT_OK;
}
