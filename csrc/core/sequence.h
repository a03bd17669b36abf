/* Evenly spaced values. */
#ifndef LT_SEQUENCE_H
#define LT_SEQUENCE_H

#include "core/scalar.h"

typedef struct lt_sequence {
  lt_dtype dtype;
  int64_t count;
  bool is_whole; /* then the values are exact, from the two integers */
  uint64_t whole_first, whole_step;
  double first, last, step;
  int64_t from_last; /* values from this index on are counted back from `last` */
} lt_sequence;

/* Both include `last`. */
lt_status lt_sequence_range(lt_context *ctx, lt_scalar first, lt_scalar last, lt_scalar step,
                            lt_dtype dtype, lt_sequence *out);
lt_status lt_sequence_linspace(lt_context *ctx, lt_scalar first, lt_scalar last, int64_t count,
                               lt_dtype dtype, lt_sequence *out);

/* Writes the values side by side in host memory. */
void lt_sequence_write(const lt_sequence *sequence, void *out);

#endif
