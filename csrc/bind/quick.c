#include "bind/quick.h"

#include "bind/allocation.h"
#include "core/elementwise.h"
#include "cpu/cpu.h"

LT_INLINE bool has_shape_of(const ltl_handle *h, const ltl_handle *model) {
  if (h->ndim != model->ndim) return false;
  const int64_t *own = ltl_dims(h), *wanted = ltl_dims(model);
  LT_FOR_NDIM((uint8_t)h->ndim,
              for (int d = 0; d < NDIM; d++) if (own[d] != wanted[d]) return false);
  return true;
}

typedef struct match {
  lt_op op;
  int arity;               /* a constant where it is 2, so that loops over it unroll */
  const ltl_handle *model; /* has the result's shape */
  lt_dtype dtype, result;
  int64_t count;
} match;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `i` */
#define FOR_EACH_INPUT(i, m) _Pragma("GCC unroll 2") for (int i = 0; i < (m)->arity; i++)

LT_INLINE bool is_like(const ltl_handle *h, const match *m) {
  return h == m->model || (has_shape_of(h, m->model) && h->is_contiguous);
}

LT_NOINLINE static bool is_plain_number(lt_op op, const lt_scalar *number, lt_dtype dtype) {
  return lt_scalar_fits(*number, dtype) && !lt_op_inspects_numbers(op);
}

LT_INLINE bool find_match(const ltl_operands *operands, match *m) {
  lt_op op = m->op;
  const lt_op_row *row = &lt_ops[op];
  m->model = operands->handles[0] ? operands->handles[0] : operands->handles[1];
  if (!m->model || row->rule == LT_RULE_SELECT) return false;
  m->dtype = (lt_dtype)m->model->dtype;
  m->result = row->rule == LT_RULE_COMPARE ? LT_BOOL : m->dtype;
  m->count = ltl_plain_numel(m->model);
  if (m->count == 0 || !lt_op_takes(op, m->dtype)) return false;
  FOR_EACH_INPUT (i, m) {
    const ltl_handle *h = operands->handles[i];
    bool suits = h ? h->dtype == m->dtype && is_like(h, m)
                   : is_plain_number(op, &operands->numbers[i], m->dtype);
    if (!suits) return false;
  }
  return true;
}

LT_NOINLINE static const void *spread(lt_scalar number, lt_dtype dtype, int64_t count,
                                      char *buffer) {
  lt_element value;
  lt_scalar_cast(number, dtype, &value);
  lt_cpu_repeat(dtype, buffer, &value, count);
  return buffer;
}

LT_INLINE bool overlaps_in_part(const char *in, const char *out, const match *m) {
  int64_t nbytes = m->count * lt_dtype_size(m->dtype),
          written = m->count * lt_dtype_size(m->result);
  return in + nbytes > out && out + written > in && (in != out || nbytes != written);
}

LT_INLINE lt_status run_job(lt_job *job, const ltl_operands *operands, const match *m,
                            const ltl_handle *target) {
  lt_step step; /* not cleared, which would take longer than filling it */
  step.op = m->op;
  step.dtype = m->dtype;
  step.produced = step.rounded = m->result;
  step.target = 0;
  lt_plan plan;
  lt_plan_init_line(&plan, m->count);
  LT_TRY(lt_job_enter(job, target->link->storage, target->end, true));
  lt_plan_add_line(&plan, target->link->storage, ltl_quick_data(target), m->result);
  FOR_EACH_INPUT (i, m) {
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

LT_INLINE bool run_as_job(const ltl_operands *operands, const match *m, const ltl_handle *target) {
  lt_job job;
  lt_job_begin(&job, &target->state->ctx);
  return lt_job_end(&job, run_job(&job, operands, m, target)) == LT_OK;
}

LT_INLINE bool run(const ltl_operands *operands, const match *m, const ltl_handle *target) {
  bool needs_no_job = m->count * lt_dtype_size(m->dtype) <= LTL_QUICK_BYTES &&
                      lt_storage_is_direct(target->link->storage, target->end);
  FOR_EACH_INPUT (i, m) {
    const ltl_handle *h = operands->handles[i];
    needs_no_job &= !h || lt_storage_is_direct(h->link->storage, h->end);
  }
  if (!needs_no_job) return run_as_job(operands, m, target);
  _Alignas(32) char constants[LT_MAX_INPUTS - 1][LTL_QUICK_BYTES];
  const void *inputs[LT_MAX_INPUTS];
  char *out = ltl_quick_data(target);
  FOR_EACH_INPUT (i, m) {
    const ltl_handle *h = operands->handles[i];
    inputs[i] =
        h ? ltl_quick_data(h) : spread(operands->numbers[i], m->dtype, m->count, constants[i]);
    if (overlaps_in_part(inputs[i], out, m)) return false;
  }
  lt_cpu_run(m->op, m->dtype, out, inputs, m->count);
  return true;
}

LT_INLINE bool map_into(match m, const ltl_operands *operands, const ltl_handle *target) {
  return find_match(operands, &m) && target->is_writable && target->dtype == m.result &&
         is_like(target, &m) && run(operands, &m, target);
}

bool ltl_quick_map(lt_op op, const ltl_operands *operands, const ltl_handle *target) {
  int arity = lt_ops[op].arity;
  return arity == 2 ? map_into((match){op, 2}, operands, target)
                    : map_into((match){op, arity}, operands, target);
}

/* What a job would refuse must not be allocated for first. */
LT_INLINE bool are_usable(const ltl_operands *operands, const match *m, lt_device device) {
  FOR_EACH_INPUT (i, m) {
    const lt_storage *storage = operands->handles[i] ? operands->handles[i]->link->storage : NULL;
    if (storage && (lt_storage_device(storage) != device || storage->phase != LT_LIVE))
      return false;
  }
  return true;
}

/* A finalizer may have freed or resized an operand, or have started a recording. */
LT_INLINE bool still_match(const ltl_operands *operands, const match *m) {
  int64_t size = lt_dtype_size(m->dtype);
  FOR_EACH_INPUT (i, m) {
    const ltl_handle *h = operands->handles[i];
    if (h && (!ltl_is_live(h) || h->end != (h->offset + m->count) * size)) return false;
  }
  return !m->model->state->recordings;
}

LT_INLINE bool push_map(lua_State *L, match m, const ltl_operands *operands) {
  if (!find_match(operands, &m) || m.model->state->recordings) return false;
  lt_tensor t;
  ltl_placement placement = {.dtype = m.result,
                             .device = lt_storage_device(m.model->link->storage)};
  if (!ltl_is_direct(m.model) && !are_usable(operands, &m, placement.device)) return false;
  const ltl_handle *h =
      ltl_push_new_tensor(L, &placement, m.model->ndim, ltl_dims(m.model), false, &t);
  return (still_match(operands, &m) && run(operands, &m, h)) || ltl_drop_result(L);
}

bool ltl_push_quick_map(lua_State *L, lt_op op, const ltl_operands *operands) {
  int arity = lt_ops[op].arity;
  return arity == 2 ? push_map(L, (match){op, 2}, operands)
                    : push_map(L, (match){op, arity}, operands);
}

bool ltl_drop_result(lua_State *L) {
  ltl_release(L, lua_gettop(L), lua_touserdata(L, -1));
  lua_pop(L, 1);
  return false;
}
