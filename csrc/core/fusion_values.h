/* What has been recorded: values, each a tree of steps over tensors in memory, and where they are
 * to go. All the values in a tree have one shape. */
#ifndef LT_FUSION_VALUES_H
#define LT_FUSION_VALUES_H

#include "core/fusion.h"

#define LT_MAX_WRITES 16

/* Most calls look through the leaves, so recording pauses while there are more than this. */
#define LT_MOST_LEAVES 256

/* A tree of this size always fits in a program, with a cast and a store after it. */
#define LT_VALUE_STEPS (LT_MAX_STEPS - 4)
#define LT_VALUE_LEAVES (LT_MAX_OPERANDS - 4)

/* In cheap steps: from here on a value is better stored than computed twice. */
#define LT_COSTLY 8

typedef struct lt_value lt_value;
struct lt_value {
  int references;
  lt_device device;
  lt_temporary *holder; /* one whose contents it is */
  lt_fusion_memo bit;   /* names it among the values of a call, or is 0 */
  int steps, leaves, cost;
  bool was_computed;

  /* For whoever is going through a tree. */
  uint64_t visit;
  int place, uses;
  bool is_needed_later, is_output;
  lt_value *twin;

  lt_step step;
  lt_value *inputs[LT_MAX_INPUTS]; /* NULL for a number */
  lt_node in_leaves;

  /* A leaf has a storage, and stands for what that holds before the waiting writes. Other values
   * have only a dtype and a shape. */
  lt_tensor layout;
};

struct lt_temporary {
  lt_fusion *fusion;
  lt_fused_call *call;
  lt_node node;
  lt_storage *storage; /* not counted */
  lt_watcher *owner;
  lt_value *value; /* in row-major order; NULL once the storage holds it */
  bool is_returned, is_kept;
};

typedef struct lt_write {
  lt_value *value;
  lt_tensor target;
} lt_write;

struct lt_fusion {
  lt_context *ctx;
  lt_list calls, leaves;
  lt_fused_call *selected;
  uint64_t visits;
  lt_recycler spare_values, spare_temporaries;
  int64_t bytes_to_pass; /* see lt_fusion_lets_pass */
  int leaf_count, write_count;
  lt_write writes[LT_MAX_WRITES]; /* none overlaps another */
};

static inline bool lt_value_is_leaf(const lt_value *value) { return value->layout.storage; }

/* Goes through the inputs that are values. */
#define LT_FOR_EACH_SOURCE(i, value)                                                               \
  /* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `i` */                                \
  _Pragma("GCC unroll 4") for (int i = 0; i < LT_MAX_INPUTS; i++) if ((value)->inputs[i])

static inline lt_value *lt_value_retain(lt_value *value) {
  value->references++;
  return value;
}

/* These give one reference, or NULL if there is no memory. A step starts with no inputs. */
lt_value *lt_value_leaf(lt_fusion *fusion, const lt_tensor *t);
lt_value *lt_value_step(lt_fusion *fusion, const lt_step *step, lt_device device, int ndim,
                        const int64_t *shape);

/* Likewise for a view of the value's elements in row-major order, whose storage is not looked at.
 * NULL also means that no strides can say it, or that it would repeat too much work. */
lt_value *lt_value_view(lt_fusion *fusion, lt_value *value, const lt_tensor *view);

void lt_value_release(lt_fusion *fusion, lt_value *value);

/* Makes it a leaf at `t`, which holds its elements now. */
void lt_value_move_to(lt_fusion *fusion, lt_value *value, const lt_tensor *t);

/* Sets its steps, leaves and cost. */
void lt_value_measure(lt_fusion *fusion, lt_value *value);

/* Takes the reference, which may be NULL. */
void lt_temporary_set(lt_temporary *temporary, lt_value *value);

/* Whether two tensors name the same memory at each position. */
bool lt_are_identical(const lt_tensor *a, const lt_tensor *b);

/* The rest runs programs, and is in fusion_run.c. */

lt_status lt_value_store(lt_fusion *fusion, lt_value *value);
lt_status lt_temporary_store(lt_temporary *temporary);

/* Makes a tree fit in a program, by storing the inputs that have the most behind them. One that did
 * fit gains a leaf whenever a value inside it is stored. */
lt_status lt_value_shorten(lt_fusion *fusion, lt_value *value);

/* Gives a leaf a copy of its own. */
lt_status lt_value_preserve(lt_fusion *fusion, lt_value *leaf);

/* Runs the writes, and in the same passes computes the temporaries of `call`, if one is given. */
lt_status lt_fusion_commit(lt_fusion *fusion, lt_fused_call *call);

void lt_fusion_drop_write(lt_fusion *fusion, int index);

lt_status lt_value_fold(lt_fusion *fusion, lt_value *value, lt_op fold, const lt_tensor *spread);

#endif
