/* How a program runs over tiles: where each value is kept, and which steps make chains. */
#ifndef LT_SCHEDULE_H
#define LT_SCHEDULE_H

#include "cpu/tiles.h"

#define LT_MAX_FEEDS (LT_MAX_STEPS * LT_MAX_INPUTS)

/* Room for one step with whole buffers, and for a few blocks of chains. The padding keeps
 * buffers from starting in the same cache sets. */
#define LT_BUFFER_PADDING 64
#define LT_ARENA_BYTES                                                                             \
  ((INT64_C(1) + LT_MAX_INPUTS) * (LT_BUFFER_BYTES + LT_BUFFER_PADDING) +                          \
   INT64_C(8) * LT_LARGEST_BLOCK)

/* Buffers are numbered from the start of the arena, and blocks, from -1 down, from its end. */

/* An input that is not simply the value of a step. */
typedef struct lt_feed {
  const lt_input *input;
  lt_route route;
  int buffer;
  bool is_spread; /* something other than a chain reads it, so a number must fill a tile */
} lt_feed;

/* Values are numbered: those of the steps, and from LT_MAX_STEPS on those of the feeds. */
typedef struct lt_scheduled_step {
  int feeds_end, buffer;
  int reads, last_reader; /* of its value, by later steps */
  uint8_t inputs[LT_MAX_INPUTS];
  bool is_linked, needs_buffer;
  lt_chain chain;                  /* that starts here, if it has links */
  uint8_t places[LT_CHAIN_PLACES]; /* its values */
} lt_scheduled_step;

typedef struct lt_schedule {
  const lt_plan *plan;
  const lt_program *program;
  int64_t numel;     /* the most that a tile can have, if any of it is buffered */
  int64_t pitch;     /* between buffers */
  uint32_t streamed; /* the operands that are written past the cache, as bits */
  int feed_count, buffer_count, block_count;
  bool may_have_chains;
  lt_scheduled_step steps[LT_MAX_STEPS];
  lt_link links[LT_MAX_STEPS];
  lt_feed feeds[LT_MAX_FEEDS];
} lt_schedule;

/* If it `folds`, the caller runs the last step itself. */
void lt_schedule_init(lt_schedule *schedule, const lt_plan *plan, const lt_program *program,
                      bool folds);

/* Whether it is one step, and tiles of this area need no buffer for any operand that it reads. */
bool lt_schedule_reads_directly(const lt_schedule *schedule, lt_area area);

/* Whether it is one chain over packed operands, so that tiles may be of any size. */
bool lt_schedule_is_one_chain(const lt_schedule *schedule);

/* Roughly, where an addition is 1. */
int lt_step_cost(const lt_step *step);

/* The elements that are worth a thread. */
int64_t lt_program_grain(const lt_program *program);

/* Part of lt_schedule_init, once the inputs are known. Links steps below `count`. */
void lt_schedule_chains(lt_schedule *schedule, int count);

#endif
