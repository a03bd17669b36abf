/* Runs the kernels that walk over a plan. Their code depends on dtypes and on the program, and
 * never on a size, an address or a number. */
#ifndef LT_WALK_H
#define LT_WALK_H

#include "core/compute.h"
#include "cuda/kernels/arguments.h"
#include "cuda/launch.h"

#define LT_MAX_NUMBERS (LT_MAX_STEPS * LT_MAX_INPUTS)

typedef enum lt_walker {
  LT_WALK_MAP,
  LT_WALK_MAP_TILES,
  LT_WALK_FOLD,
  LT_WALK_GATHER,
  LT_WALK_LIST_WRITES,
  LT_WALK_SCATTER,
  LT_WALK_SCATTER_ADD
} lt_walker;

typedef struct lt_step_key {
  uint8_t op, dtype, produced, rounded;
  int8_t target;
  struct {
    uint8_t origin, index, rounded, dtype;
  } inputs[LT_MAX_INPUTS];
} lt_step_key;

/* Only the steps in use are part of the key. */
typedef struct lt_walk_key {
  uint8_t walker, fold, lanes, is_wide, operand_count, number_count, step_count;
  uint8_t dtypes[LT_MAX_OPERANDS];
  lt_step_key steps[LT_MAX_STEPS];
} lt_walk_key;

void lt_write_walk_source(const void *key, FILE *source, lt_recipe *recipe);

/* One launch, as it is put together. */
typedef struct lt_walking {
  const lt_plan *plan;
  lt_walk head;
  int dims[LT_MAX_DIMS]; /* the plan's, in the kernel's order */
  uint32_t written;      /* the operands, as bits */
  uint64_t numbers[LT_MAX_NUMBERS];
  lt_walk_key key;
} lt_walking;

/* Starts with the plan's dimensions in their own order, and no program. */
void lt_walking_init(lt_walking *w, const lt_plan *plan, lt_walker walker, int lanes);
void lt_walking_set_program(lt_walking *w, const lt_program *program);

/* The packs in the kernel's dimensions from `first` up to `end`, or the tiles of a tiled walk. */
int64_t lt_walking_count(const lt_walking *w, int first, int end);

lt_status lt_walking_launch(lt_context *ctx, lt_walking *w, int64_t blocks_across,
                            int64_t blocks_down);

/* With a thread for each pack. */
lt_status lt_walking_run(lt_context *ctx, lt_walking *w);

#endif
