/* One pass over memory: values of one shape, as a program with its operands. */
#ifndef LT_FUSION_PASS_H
#define LT_FUSION_PASS_H

#include "core/fusion_values.h"

#define LT_PASS_VALUES (3 * LT_MAX_STEPS)

typedef struct lt_pass {
  lt_fusion *fusion;
  uint64_t visit;
  int operand_count, step_count, value_count;
  int target_count; /* the first operands */
  bool is_full;
  lt_value *values[LT_PASS_VALUES]; /* each after its inputs */
  lt_step steps[LT_MAX_STEPS];
  lt_tensor operands[LT_MAX_OPERANDS];
} lt_pass;

/* Gives false if they are too much for one pass, which a shortened one never is. Any leaf that
 * overlaps a target must be identical to it. */
bool lt_pass_plan(lt_pass *pass, lt_fusion *fusion, const lt_write *outputs, int count);

void lt_pass_plan_fold(lt_pass *pass, lt_fusion *fusion, lt_value *value, const lt_tensor *spread);

/* Whether something other than the planned pass will want the leaf. */
bool lt_pass_leaves_wanting(const lt_pass *pass, const lt_value *leaf);

/* `fold` is LT_OP_COUNT if there is none. */
lt_status lt_pass_run(const lt_pass *pass, lt_op fold);

#endif
