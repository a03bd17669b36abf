#include "core/random.h"

#include "core/backend.h"
#include "core/os.h"
#include "core/streams.h"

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

uint64_t lt_random_take_streams(lt_context *ctx, uint64_t count) {
  lt_generator *generator = &ctx->generator;
  /* Without a chosen seed, forked workers must not repeat one another. */
  if (!generator->is_chosen && generator->seeded_at != lt_os_fork_depth() + 1) {
    lt_os_random(&generator->seed, sizeof generator->seed);
    generator->seeded_at = lt_os_fork_depth() + 1;
  }
  generator->streams_used += count;
  return generator->streams_used - count;
}

lt_status lt_draw_into(lt_context *ctx, lt_draw *draw, const lt_tensor *out) {
  lt_device device = lt_tensor_device(out);
  bool is_captured = ctx->capture && device != LT_CPU;
  draw->stream = is_captured ? lt_graph_count_draw(ctx->capture) : lt_random_take_streams(ctx, 1);
  draw->seed = ctx->generator.seed;
  if (lt_tensor_numel(out) == 0) return LT_OK;
  lt_status status = lt_backend_of(device)->compute->draw(ctx, draw, out);
  if (status != LT_OK && !is_captured) ctx->generator.streams_used--;
  return status;
}
