/* Runs a program over one tile after another. Each step is a precompiled loop, and the values
 * between them stay in the first-level cache. */
#ifndef LT_EVALUATOR_H
#define LT_EVALUATOR_H

#include "cpu/schedule.h"

typedef struct lt_evaluator {
  _Alignas(64) char arena[LT_ARENA_BYTES];
  lt_buffer spare, second_spare;
  const lt_loops *loops;
  const lt_schedule *schedule;
  const void *inputs[LT_MAX_INPUTS];
  const void *values[LT_MAX_STEPS + LT_MAX_FEEDS];
  struct {
    const char *source; /* of what its buffer holds: a broadcast input is read only once */
    lt_area area;
  } held[LT_MAX_FEEDS];
} lt_evaluator;

/* No tile will have more than `numel` elements. */
void lt_evaluator_init(lt_evaluator *evaluator, const lt_schedule *schedule, int64_t numel);

/* Runs every step over the tile whose operands start at `data`. */
void lt_evaluator_run(lt_evaluator *evaluator, char *const *data, lt_area area);

/* Likewise all but the last, and points `inputs` at those of the last. */
void lt_evaluator_read(lt_evaluator *evaluator, char *const *data, lt_area area);

#endif
