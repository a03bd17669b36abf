#include "core/ops.h"

const lt_op_row lt_ops[LT_OP_COUNT] = {
#define LT_OP(name, arity, rule, dtypes, cost, expression)                                         \
  {#name, arity, LT_RULE_##rule, LT_KINDS_##dtypes, LT_COST_##cost},
#define LT_STEP LT_OP
#include "core/ops.def"
};

lt_dtype lt_promote(lt_dtype a, lt_dtype b) {
  if (a == b) return a;
  if (lt_dtype_category(a) != lt_dtype_category(b)) {
    return lt_dtype_category(a) > lt_dtype_category(b) ? a : b;
  }
  if (lt_dtype_is_half(a) && lt_dtype_is_half(b)) return LT_FLOAT32;
  if (lt_dtype_kind(a) == lt_dtype_kind(b)) return lt_dtype_size(a) > lt_dtype_size(b) ? a : b;
  lt_dtype with_sign = lt_dtype_kind(a) == LT_KIND_SIGNED ? a : b, without = with_sign == a ? b : a;
  if (lt_dtype_size(with_sign) > lt_dtype_size(without)) return with_sign;
  return without == LT_UINT8    ? LT_INT16
         : without == LT_UINT16 ? LT_INT32
         : without == LT_UINT32 ? LT_INT64
                                : LT_FLOAT64;
}
