#include "core/random.h"

#include "core/os.h"
#include "cpu/cpu.h"

void lt_random_seed(lt_context *ctx, uint64_t seed) {
  ctx->generator = (lt_generator){.seed = seed, .is_chosen = true};
}

lt_status lt_draw_reals(lt_context *ctx, lt_distribution distribution, lt_dtype dtype,
                        lt_draw *out) {
  *out = (lt_draw){.distribution = distribution};
  if (lt_dtype_is_float(dtype)) return LT_OK;
  return lt_refuse(ctx, "the dtype must be a float, got %s; randint gives integers",
                   lt_dtype_name(dtype));
}

/* For a float dtype, the range in which it holds every whole number. */
static lt_status check_bound(lt_context *ctx, lt_scalar bound, lt_dtype dtype) {
  lt_element unused;
  if (!lt_dtype_is_float(dtype)) return lt_scalar_store(ctx, bound, dtype, &unused);
  if (lt_scalar_fits(bound, LT_INT64) &&
      fabs(lt_scalar_to_double(bound)) <= ldexp(1, lt_dtype_precision(dtype))) {
    return LT_OK;
  }
  return lt_refuse(ctx, "the bounds must be whole and within 2^%d for %s, got %s",
                   lt_dtype_precision(dtype), lt_dtype_name(dtype), lt_scalar_text(bound).chars);
}

lt_status lt_draw_wholes(lt_context *ctx, lt_scalar low, lt_scalar high, lt_dtype dtype,
                         lt_draw *out) {
  LT_TRY(check_bound(ctx, low, dtype));
  LT_TRY(check_bound(ctx, high, dtype));
  *out = (lt_draw){.distribution = LT_WHOLE, .whole_dtype = dtype == LT_UINT64 ? dtype : LT_INT64};
  uint64_t highest;
  lt_scalar_cast(low, out->whole_dtype, &out->lowest);
  lt_scalar_cast(high, out->whole_dtype, &highest);
  out->span = highest - out->lowest + 1;
  if (dtype == LT_UINT64 ? out->lowest <= highest : (int64_t)out->lowest <= (int64_t)highest) {
    return LT_OK;
  }
  return lt_refuse(ctx, "the range from %s to %s is empty", lt_scalar_text(low).chars,
                   lt_scalar_text(high).chars);
}

void lt_draw_write(lt_context *ctx, lt_draw *draw, lt_dtype dtype, int64_t count, void *out) {
  lt_generator *generator = &ctx->generator;
  /* Without a chosen seed, forked workers must not repeat one another. */
  if (!generator->is_chosen && generator->seeded_at != lt_os_fork_depth() + 1) {
    lt_os_random(&generator->seed, sizeof generator->seed);
    generator->seeded_at = lt_os_fork_depth() + 1;
  }
  draw->seed = generator->seed;
  draw->stream = generator->streams_used++;
  lt_cpu_draw(draw, dtype, count, out);
}
