#include "bind/quick.h"

#include "core/elementwise.h"
#include "cpu/cpu.h"

/* Past this, planning is no longer what an operation costs. */
#define MOST_BYTES 2048

int64_t ltl_quick_numel(const ltl_handle *h) {
  lt_dtype dtype = (lt_dtype)h->dtype;
  int64_t size = lt_dtype_size(dtype), nbytes = h->end - h->offset * size;
  bool suits = h->is_contiguous && h->end > 0 && nbytes <= MOST_BYTES && !lt_dtype_is_half(dtype) &&
               lt_storage_is_direct(h->link->storage, h->end);
  return suits ? nbytes >> __builtin_ctzll((uint64_t)size) : 0;
}

LT_INLINE bool has_shape_of(const ltl_handle *h, const ltl_handle *model) {
  if (h->ndim != model->ndim) return false;
  for (int d = 0; d < h->ndim; d++) {
    if (h->dims[d] != model->dims[d]) return false;
  }
  return true;
}

LT_INLINE const ltl_handle *find_model(lt_op op, const ltl_operands *operands, lt_dtype *result) {
  const lt_op_row *row = &lt_ops[op];
  const ltl_handle *model = operands->handles[0] ? operands->handles[0] : operands->handles[1];
  if (!model || row->rule == LT_RULE_SELECT || !ltl_quick_numel(model)) return NULL;
  lt_dtype dtype = (lt_dtype)model->dtype;
  if (!lt_op_takes(op, dtype)) return NULL;
  for (int i = 0; i < row->arity; i++) {
    const ltl_handle *h = operands->handles[i];
    bool suits =
        h ? h == model || (h->dtype == dtype && has_shape_of(h, model) && ltl_quick_numel(h))
          : lt_scalar_fits(operands->numbers[i], dtype) && !lt_op_inspects_numbers(op);
    if (!suits) return NULL;
  }
  *result = row->rule == LT_RULE_COMPARE ? LT_BOOL : dtype;
  return model;
}

const ltl_handle *ltl_quick_model(lt_op op, const ltl_operands *operands, lt_dtype *dtype) {
  return find_model(op, operands, dtype);
}

LT_INLINE void repeat(char *out, const lt_element *value, int64_t count, int64_t size) {
  for (int64_t i = 0; i < count; i++) memcpy(out + i * size, value, (size_t)size);
}

bool ltl_quick_map(lt_op op, const ltl_operands *operands, const ltl_handle *target) {
  lt_dtype result;
  const ltl_handle *model = find_model(op, operands, &result);
  if (!model || !target->is_writable || target->dtype != result) return false;
  int64_t count = ltl_quick_numel(target);
  if (!count || (target != model && !has_shape_of(target, model))) return false;
  lt_dtype dtype = (lt_dtype)model->dtype;
  int64_t size = lt_dtype_size(dtype), target_size = lt_dtype_size(result);
  char *out = ltl_quick_data(target);
  _Alignas(32) char constants[LT_MAX_INPUTS - 1][MOST_BYTES];
  const void *inputs[LT_MAX_INPUTS];
  for (int i = 0; i < lt_ops[op].arity; i++) {
    if (operands->handles[i]) {
      const char *in = inputs[i] = ltl_quick_data(operands->handles[i]);
      bool is_apart = in + count * size <= out || out + count * target_size <= in;
      if (!is_apart && (in != out || size != target_size)) return false;
    } else {
      lt_element value;
      lt_scalar_cast(operands->numbers[i], dtype, &value);
      LT_FOR_SIZE(size, repeat(constants[i], &value, count, SIZE));
      inputs[i] = constants[i];
    }
  }
  lt_cpu_run(op, dtype, out, inputs, count);
  return true;
}
