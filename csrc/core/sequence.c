#include "core/sequence.h"

#include <float.h>
#include <inttypes.h>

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
