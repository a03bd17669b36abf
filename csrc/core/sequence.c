#include "core/sequence.h"

#include "cpu/cpu.h"

#include <float.h>
#include <inttypes.h>

#define BATCH 512
#define STRIDE 16 /* a fixed count, which the compiler vectorises */

__extension__ typedef __int128 wide;

static bool as_whole(lt_scalar value, wide *out) {
  if (!lt_scalar_fits(value, LT_INT64) && !lt_scalar_fits(value, LT_UINT64)) return false;
  if (value.kind == LT_KIND_FLOAT) *out = (wide)value.real;
  else *out = value.kind == LT_KIND_UNSIGNED ? (wide)value.natural : (wide)value.integer;
  return true;
}

static lt_status check_fits(lt_context *ctx, lt_scalar value, lt_dtype dtype) {
  lt_element unused;
  return lt_scalar_store(ctx, value, dtype, &unused);
}

static lt_status refuse_range(lt_context *ctx, lt_scalar first, lt_scalar last, lt_scalar step,
                              const char *fault) {
  return lt_refuse(ctx, "from %s to %s in steps of %s %s", lt_scalar_text(first).chars,
                   lt_scalar_text(last).chars, lt_scalar_text(step).chars, fault);
}

static wide floor_div(wide a, wide b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

/* 0.3 / 0.1 falls just short of 3, and the user means 3. */
static double count_steps(double first, double last, double step) {
  double steps = (last - first) / step;
  double rounding = 4 * DBL_EPSILON * fmax(fabs(first), fabs(last)) / fabs(step);
  return floor(steps + fmin(rounding, 1e-3));
}

lt_status lt_sequence_range(lt_context *ctx, lt_scalar first, lt_scalar last, lt_scalar step,
                            lt_dtype dtype, lt_sequence *out) {
  *out = (lt_sequence){.dtype = dtype,
                       .first = lt_scalar_to_double(first),
                       .last = lt_scalar_to_double(last),
                       .step = lt_scalar_to_double(step),
                       .from_last = INT64_MAX};
  if (!isfinite(out->first) || !isfinite(out->last) || !isfinite(out->step) || out->step == 0) {
    return refuse_range(ctx, first, last, step, "needs finite numbers and a step other than 0");
  }
  wide whole_first = 0, whole_last, whole_step = 1;
  bool is_whole = as_whole(first, &whole_first) && as_whole(step, &whole_step);
  double count = is_whole && as_whole(last, &whole_last)
                     ? (double)(floor_div(whole_last - whole_first, whole_step) + 1)
                     : count_steps(out->first, out->last, out->step) + 1;
  if (count < 0) return refuse_range(ctx, first, last, step, "leads away from its end");
  if (count > (double)LT_MAX_BYTES) return refuse_range(ctx, first, last, step, "is too large");
  out->count = (int64_t)count;
  if (lt_dtype_is_float(dtype)) return LT_OK;

  LT_TRY(check_fits(ctx, first, dtype));
  if (!is_whole) return check_fits(ctx, step, dtype);
  wide final = whole_first + whole_step * lt_max(out->count - 1, 0);
  if (final < lt_dtype_lowest(dtype) || final > (wide)lt_dtype_highest(dtype)) {
    lt_scalar_explain_misfit(ctx, last, dtype);
    return LT_ERROR_ARGUMENT;
  }
  out->is_whole = true;
  out->whole_first = (uint64_t)whole_first;
  out->whole_step = (uint64_t)whole_step;
  return LT_OK;
}

lt_status lt_sequence_linspace(lt_context *ctx, lt_scalar first, lt_scalar last, int64_t count,
                               lt_dtype dtype, lt_sequence *out) {
  *out = (lt_sequence){.dtype = dtype,
                       .count = count,
                       .first = lt_scalar_to_double(first),
                       .last = lt_scalar_to_double(last),
                       .from_last = count - count / 2};
  if (count < 0 || !isfinite(out->last - out->first)) {
    return lt_refuse(ctx, "cannot space %" PRId64 " values from %s to %s", count,
                     lt_scalar_text(first).chars, lt_scalar_text(last).chars);
  }
  LT_TRY(check_fits(ctx, first, dtype));
  LT_TRY(check_fits(ctx, last, dtype));
  out->step = count > 1 ? (out->last - out->first) / (double)(count - 1) : 0;
  return LT_OK;
}

typedef struct job {
  const lt_sequence *sequence;
  char *out;
} job;

static void write_batches(void *argument, int64_t begin, int64_t end) {
  const lt_sequence *s = ((job *)argument)->sequence;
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
    lt_cpu_cast(s->dtype, ((job *)argument)->out + at * lt_dtype_size(s->dtype),
                s->is_whole ? LT_UINT64 : LT_FLOAT64, &batch, count);
    at += count;
  }
}

void lt_sequence_write(const lt_sequence *sequence, void *out) {
  lt_parallel_for(sequence->count, 64 * LT_KIB, write_batches, &(job){sequence, out});
}
