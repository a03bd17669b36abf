#include "bind/quick.h"

#include "bind/allocation.h"
#include "core/elementwise.h"
#include "cpu/cpu.h"

LT_INLINE bool has_shape_of(const ltl_handle *h, const ltl_handle *model) {
  if (h->ndim != model->ndim) return false;
  for (int d = 0; d < h->ndim; d++) {
    if (ltl_dims(h)[d] != ltl_dims(model)[d]) return false;
  }
  return true;
}

typedef struct match {
  const ltl_handle *model; /* has the result's shape */
  lt_dtype dtype, result;
  int64_t count;
} match;

LT_INLINE bool find_match(lt_op op, const ltl_operands *operands, match *m) {
  const lt_op_row *row = &lt_ops[op];
  m->model = operands->handles[0] ? operands->handles[0] : operands->handles[1];
  if (!m->model || row->rule == LT_RULE_SELECT) return false;
  m->dtype = (lt_dtype)m->model->dtype;
  m->result = row->rule == LT_RULE_COMPARE ? LT_BOOL : m->dtype;
  m->count = ltl_quick_numel(m->model);
  bool suits = m->count > 0 && lt_op_takes(op, m->dtype);
  for (int i = 0; suits && i < row->arity; i++) {
    const ltl_handle *h = operands->handles[i];
    suits = h ? h == m->model ||
                    (h->dtype == m->dtype && has_shape_of(h, m->model) && ltl_quick_numel(h))
              : lt_scalar_fits(operands->numbers[i], m->dtype) && !lt_op_inspects_numbers(op);
  }
  return suits;
}

LT_NOINLINE static const void *spread(lt_scalar number, const match *m, char *buffer) {
  lt_element value;
  lt_scalar_cast(number, m->dtype, &value);
  lt_cpu_repeat(m->dtype, buffer, &value, m->count);
  return buffer;
}

/* Declines operands that overlap the result in part. */
LT_INLINE bool run(lt_op op, const ltl_operands *operands, const match *m, char *out) {
  int64_t nbytes = m->count * lt_dtype_size(m->dtype),
          written = m->count * lt_dtype_size(m->result);
  _Alignas(32) char constants[LT_MAX_INPUTS - 1][LTL_QUICK_BYTES];
  const void *inputs[LT_MAX_INPUTS];
  for (int i = 0; i < lt_ops[op].arity; i++) {
    const ltl_handle *h = operands->handles[i];
    const char *in = inputs[i] =
        h ? ltl_quick_data(h) : spread(operands->numbers[i], m, constants[i]);
    bool is_apart = in + nbytes <= out || out + written <= in;
    if (!is_apart && (in != out || nbytes != written)) return false;
  }
  lt_cpu_run(op, m->dtype, out, inputs, m->count);
  return true;
}

bool ltl_quick_map(lt_op op, const ltl_operands *operands, const ltl_handle *target) {
  match m;
  return find_match(op, operands, &m) && target->is_writable && target->dtype == m.result &&
         (target == m.model || (has_shape_of(target, m.model) && ltl_quick_numel(target))) &&
         run(op, operands, &m, ltl_quick_data(target));
}

bool ltl_push_quick_map(lua_State *L, lt_op op, const ltl_operands *operands) {
  match m;
  if (!find_match(op, operands, &m)) return false;
  lt_tensor t;
  ltl_push_new_tensor(L, &(ltl_placement){.dtype = m.result, .device = LT_CPU}, m.model->ndim,
                      ltl_dims(m.model), false, &t);
  bool are_unchanged = true; /* by finalizers */
  for (int i = 0; i < lt_ops[op].arity; i++) {
    const ltl_handle *h = operands->handles[i];
    are_unchanged &= !h || (ltl_is_live(h) && ltl_quick_numel(h) == m.count);
  }
  return (are_unchanged && run(op, operands, &m, t.storage->data)) || ltl_drop_result(L);
}

bool ltl_drop_result(lua_State *L) {
  ltl_release(L, lua_gettop(L), lua_touserdata(L, -1));
  lua_pop(L, 1);
  return false;
}
