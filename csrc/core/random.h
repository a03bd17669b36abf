/* Each context has a seed, and each draw takes the next Philox stream of it. */
#ifndef LT_RANDOM_H
#define LT_RANDOM_H

#include "core/compute.h"

void lt_random_seed(lt_context *ctx, uint64_t seed);

/* These check the request and use up no stream. */
lt_status lt_draw_reals(lt_context *ctx, lt_distribution distribution, lt_dtype dtype,
                        lt_draw *out);
lt_status lt_draw_wholes(lt_context *ctx, lt_scalar low, lt_scalar high, lt_dtype dtype,
                         lt_draw *out);

/* Passes over `count` streams, and gives the first. The seed is then in the generator. */
uint64_t lt_random_take_streams(lt_context *ctx, uint64_t count);

/* Fills a new tensor from the next stream. */
lt_status lt_draw_into(lt_context *ctx, lt_draw *draw, const lt_tensor *out);

#endif
