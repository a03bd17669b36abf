/* Evenly spaced values. */
#ifndef LT_SEQUENCE_H
#define LT_SEQUENCE_H

#include "core/element_rules.h"
#include "core/scalar.h"

/* Both include `last`. */
lt_status lt_sequence_range(lt_context *ctx, lt_scalar first, lt_scalar last, lt_scalar step,
                            lt_dtype dtype, lt_sequence *out);
lt_status lt_sequence_linspace(lt_context *ctx, lt_scalar first, lt_scalar last, int64_t count,
                               lt_dtype dtype, lt_sequence *out);

#endif
