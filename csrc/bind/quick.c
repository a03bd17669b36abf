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

LT_INLINE bool is_like(const ltl_handle *h, const match *m) {
  return h == m->model || (has_shape_of(h, m->model) && h->is_contiguous);
}

LT_INLINE bool find_match(lt_op op, const ltl_operands *operands, match *m) {
  const lt_op_row *row = &lt_ops[op];
  m->model = operands->handles[0] ? operands->handles[0] : operands->handles[1];
  if (!m->model || row->rule == LT_RULE_SELECT || m->model->state->recordings) return false;
  m->dtype = (lt_dtype)m->model->dtype;
  m->result = row->rule == LT_RULE_COMPARE ? LT_BOOL : m->dtype;
  m->count = ltl_plain_numel(m->model);
  bool suits = m->count > 0 && lt_op_takes(op, m->dtype);
  for (int i = 0; suits && i < row->arity; i++) {
    const ltl_handle *h = operands->handles[i];
    suits = h ? h->dtype == m->dtype && is_like(h, m)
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

LT_INLINE bool overlaps_in_part(const char *in, const char *out, const match *m) {
  int64_t nbytes = m->count * lt_dtype_size(m->dtype),
          written = m->count * lt_dtype_size(m->result);
  return in + nbytes > out && out + written > in && (in != out || nbytes != written);
}

static lt_status run_job(lt_job *job, lt_op op, const ltl_operands *operands, const match *m,
                         const ltl_handle *target) {
  lt_step step = {op, m->dtype, m->result, m->result};
  lt_plan plan;
  lt_plan_init_line(&plan, m->count);
  LT_TRY(lt_job_enter(job, target->link->storage, target->end, true));
  lt_plan_add_line(&plan, target->link->storage, ltl_quick_data(target), m->result);
  for (int i = 0; i < lt_ops[op].arity; i++) {
    const ltl_handle *h = operands->handles[i];
    step.inputs[i] =
        (lt_input){h ? LT_FROM_OPERAND : LT_FROM_NUMBER, plan.operand_count, m->dtype, m->dtype};
    if (!h) {
      lt_scalar_cast(operands->numbers[i], m->dtype, &step.inputs[i].number);
      continue;
    }
    if (h != target) LT_TRY(lt_job_enter(job, h->link->storage, h->end, false));
    if (overlaps_in_part(ltl_quick_data(h), plan.operands[0].data, m)) return LT_ERROR_ARGUMENT;
    lt_plan_add_line(&plan, h->link->storage, ltl_quick_data(h), m->dtype);
  }
  return job->backend->compute->map(job->ctx, &plan, &(lt_program){&step, 1});
}

LT_NOINLINE static bool run_as_job(lt_op op, const ltl_operands *operands, const match *m,
                                   const ltl_handle *target) {
  lt_job job;
  lt_job_begin(&job, &target->state->ctx);
  return lt_job_end(&job, run_job(&job, op, operands, m, target)) == LT_OK;
}

LT_INLINE bool run(lt_op op, const ltl_operands *operands, const match *m,
                   const ltl_handle *target) {
  int arity = lt_ops[op].arity;
  bool needs_no_job = m->count * lt_dtype_size(m->dtype) <= LTL_QUICK_BYTES &&
                      lt_storage_is_direct(target->link->storage, target->end);
  for (int i = 0; i < arity; i++) {
    const ltl_handle *h = operands->handles[i];
    needs_no_job &= !h || lt_storage_is_direct(h->link->storage, h->end);
  }
  if (!needs_no_job) return run_as_job(op, operands, m, target);
  _Alignas(32) char constants[LT_MAX_INPUTS - 1][LTL_QUICK_BYTES];
  const void *inputs[LT_MAX_INPUTS];
  char *out = ltl_quick_data(target);
  for (int i = 0; i < arity; i++) {
    const ltl_handle *h = operands->handles[i];
    inputs[i] = h ? ltl_quick_data(h) : spread(operands->numbers[i], m, constants[i]);
    if (overlaps_in_part(inputs[i], out, m)) return false;
  }
  lt_cpu_run(op, m->dtype, out, inputs, m->count);
  return true;
}

bool ltl_quick_map(lt_op op, const ltl_operands *operands, const ltl_handle *target) {
  match m;
  return find_match(op, operands, &m) && target->is_writable && target->dtype == m.result &&
         is_like(target, &m) && run(op, operands, &m, target);
}

/* What a job would refuse must not be allocated for first. */
LT_INLINE bool are_usable(lt_op op, const ltl_operands *operands, const match *m,
                          lt_device device) {
  for (int i = 0; i < lt_ops[op].arity; i++) {
    const ltl_handle *h = operands->handles[i];
    if (!h) continue;
    if (!ltl_is_live(h) || ltl_plain_numel(h) != m->count) return false;
    const lt_storage *storage = h->link->storage;
    if (lt_storage_device(storage) != device || storage->phase != LT_LIVE) return false;
  }
  return true;
}

bool ltl_push_quick_map(lua_State *L, lt_op op, const ltl_operands *operands) {
  match m;
  if (!find_match(op, operands, &m)) return false;
  lt_tensor t;
  ltl_placement placement = {.dtype = m.result,
                             .device = lt_storage_device(m.model->link->storage)};
  if (!ltl_is_direct(m.model) && !are_usable(op, operands, &m, placement.device)) return false;
  const ltl_handle *h =
      ltl_push_new_tensor(L, &placement, m.model->ndim, ltl_dims(m.model), false, &t);
  /* Finalizers may have run. */
  return (are_usable(op, operands, &m, placement.device) && !h->state->recordings &&
          run(op, operands, &m, h)) ||
         ltl_drop_result(L);
}

bool ltl_drop_result(lua_State *L) {
  ltl_release(L, lua_gettop(L), lua_touserdata(L, -1));
  lua_pop(L, 1);
  return false;
}
