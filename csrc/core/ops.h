/* The op table as data. */
#ifndef LT_OPS_H
#define LT_OPS_H

#include "core/dtype.h"

#define LT_MAX_INPUTS 4

typedef enum lt_op {
#define LT_OP(name, ...) LT_OP_##name,
#define LT_STEP LT_OP
#include "core/ops.def"
#undef LT_OP
#undef LT_STEP
  LT_OP_COUNT
} lt_op;

typedef enum lt_rule {
  LT_RULE_SAME,
  LT_RULE_FLOAT,
  LT_RULE_COMPARE,
  LT_RULE_LOGIC,
  LT_RULE_SELECT
} lt_rule;

typedef enum lt_cost { LT_COST_CHEAP, LT_COST_DEAR, LT_COST_LIBM } lt_cost;

/* Sets of kinds of dtype. */
enum {
  LT_KINDS_BOOLS = 1 << LT_KIND_BOOL,
  LT_KINDS_INTEGERS = 1 << LT_KIND_UNSIGNED | 1 << LT_KIND_SIGNED,
  LT_KINDS_FLOATS = 1 << LT_KIND_FLOAT,
  LT_KINDS_BITS = LT_KINDS_BOOLS | LT_KINDS_INTEGERS,
  LT_KINDS_NUMBERS = LT_KINDS_INTEGERS | LT_KINDS_FLOATS,
  LT_KINDS_ALL = LT_KINDS_BITS | LT_KINDS_FLOATS
};

typedef struct lt_op_row {
  const char *name;
  int arity;
  lt_rule rule;
  int kinds;
  lt_cost cost;
} lt_op_row;

extern const lt_op_row lt_ops[LT_OP_COUNT];

static inline bool lt_op_takes(lt_op op, lt_dtype dtype) {
  return lt_ops[op].kinds >> lt_dtype_kind(dtype) & 1;
}

static inline bool lt_dtype_is_half(lt_dtype dtype) {
  return dtype == LT_FLOAT16 || dtype == LT_BFLOAT16;
}

/* The dtype that arithmetic on `dtype` is done in. */
static inline lt_dtype lt_working_dtype(lt_dtype dtype) {
  return lt_dtype_is_half(dtype) ? LT_FLOAT32 : dtype;
}

/* The unsigned dtype of the same size, for moving elements as they are. */
static inline lt_dtype lt_bits_dtype(lt_dtype dtype) {
  return (lt_dtype)(LT_UINT8 + __builtin_ctzll((uint64_t)lt_dtype_size(dtype)));
}

/* The dtype that sums and products of many values are made in. */
static inline lt_dtype lt_summing_dtype(lt_dtype dtype) {
  return lt_dtype_size(dtype) >= 4 ? dtype : lt_dtype_is_float(dtype) ? LT_FLOAT32 : LT_INT32;
}

/* 0 for bool, 1 for integers and 2 for floats. No value is lost by going up. */
static inline int lt_dtype_category(lt_dtype dtype) {
  return dtype == LT_BOOL ? 0 : lt_dtype_is_float(dtype) ? 2 : 1;
}

/* As PyTorch does, and as NumPy does for the wider unsigned integers. */
lt_dtype lt_promote(lt_dtype a, lt_dtype b);

#endif
