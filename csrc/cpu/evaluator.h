/* Runs a program over one tile after another. Each step is a precompiled loop, and the values
 * between them stay in the first-level cache. */
#ifndef LT_EVALUATOR_H
#define LT_EVALUATOR_H

#include "cpu/tiles.h"

#define LT_MAX_FEEDS (LT_MAX_STEPS * LT_MAX_INPUTS)
#define LT_ARENA_BYTES (7 * LT_BUFFER_BYTES)

/* An input that is not simply the value of a step. */
typedef struct lt_feed {
  const lt_input *input;
  lt_route route;
  int buffer;
} lt_feed;

/* Where each value of a program is kept. The values are those of the steps, and then the feeds. */
typedef struct lt_schedule {
  const lt_plan *plan;
  const lt_program *program;
  int64_t numel;     /* the most that a tile can have, if any of it is buffered */
  int64_t pitch;     /* between buffers */
  uint32_t streamed; /* the operands that are written past the cache, as bits */
  int feed_count, buffer_count;
  struct {
    int feeds_end, buffer;
    int inputs[LT_MAX_INPUTS];
  } steps[LT_MAX_STEPS];
  lt_feed feeds[LT_MAX_FEEDS];
} lt_schedule;

void lt_schedule_init(lt_schedule *schedule, const lt_plan *plan, const lt_program *program);

/* Whether tiles of this area need no buffer for any operand that is read. */
bool lt_schedule_reads_directly(const lt_schedule *schedule, lt_area area);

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
