/* The walk over several operands of one shape, as every backend receives it: broadcast, with the
 * innermost dimension first, and with as few dimensions as the layouts allow. A plan owns nothing.
 */
#ifndef LT_PLAN_H
#define LT_PLAN_H

#include "core/tensor.h"

#define LT_MAX_OPERANDS 16

typedef struct lt_operand {
  lt_storage *storage;
  char *data;
  lt_dtype dtype;
  int64_t strides[LT_MAX_DIMS]; /* in bytes */
} lt_operand;

typedef struct lt_plan {
  int ndim; /* at least 2: dimensions of size 1 make up the number */
  int operand_count;
  int64_t shape[LT_MAX_DIMS];
  lt_operand operands[LT_MAX_OPERANDS];
} lt_plan;

/* Checks that `t` broadcasts to the shape of `target`. */
lt_status lt_check_broadcast(lt_context *ctx, const lt_tensor *t, const lt_tensor *target);

typedef enum lt_overlap {
  LT_DISJOINT,
  LT_IDENTICAL, /* each element of the target is the very element that is read for it */
  LT_OVERLAPPING
} lt_overlap;

/* Compares addresses, since two storages may wrap one buffer. It may overstate. */
lt_overlap lt_find_overlap(const lt_tensor *target, const lt_tensor *source);

/* Plans over the shape of the first tensor, in the memory order of the one at `lead`. All are
 * entered, broadcast to that shape and have elements. */
void lt_plan_init_following(lt_plan *plan, int count, const lt_tensor *const *tensors, int lead);

static inline void lt_plan_init(lt_plan *plan, int count, const lt_tensor *const *tensors) {
  lt_plan_init_following(plan, count, tensors, 0);
}

/* A plan over contiguous operands, which are added one by one. */
static inline void lt_plan_init_line(lt_plan *plan, int64_t count) {
  plan->ndim = 2;
  plan->operand_count = 0;
  plan->shape[0] = count;
  plan->shape[1] = 1;
}

static inline void lt_plan_add_line(lt_plan *plan, lt_storage *storage, char *data,
                                    lt_dtype dtype) {
  lt_operand *operand = &plan->operands[plan->operand_count++];
  operand->storage = storage;
  operand->data = data;
  operand->dtype = dtype;
  operand->strides[0] = lt_dtype_size(dtype);
  operand->strides[1] = 0;
}

/* Walks forwards through the memory of operand `lead` instead, and merges dimensions again. */
void lt_plan_follow(lt_plan *plan, int lead);

void lt_plan_swap_dims(lt_plan *plan, int a, int b);

/* The dimension along which an operand runs fastest. One that repeats along the first has no wish.
 */
int lt_plan_fastest_dim(const lt_plan *plan, int operand);

static inline int64_t lt_plan_numel(const lt_plan *plan) {
  int64_t numel = 1;
  for (int d = 0; d < plan->ndim; d++) numel *= plan->shape[d];
  return numel;
}

/* An operand at `data` whose elements lie side by side in the plan's order. */
lt_operand lt_plan_packed(const lt_plan *plan, lt_dtype dtype, char *data);

/* Shrinks to 1 each dimension along which the operand repeats. */
void lt_plan_drop_repeats(lt_plan *plan, int operand);

/* Whether the operand is one element, repeated. */
bool lt_plan_is_constant(const lt_plan *plan, int operand);

/* Whether the operand's elements lie side by side in the plan's order. */
bool lt_plan_is_packed(const lt_plan *plan, int operand);

#endif
