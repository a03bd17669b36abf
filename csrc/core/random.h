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

/* Takes the next stream, and writes its values side by side in host memory. */
void lt_draw_write(lt_context *ctx, lt_draw *draw, lt_dtype dtype, int64_t count, void *out);

#endif
