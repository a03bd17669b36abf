/* The steps that every computing function shares: read the tensors, find or make the result, and
 * run a job once no more Lua can run. */
#ifndef LTL_CALL_H
#define LTL_CALL_H

#include "bind/allocation.h"
#include "core/elementwise.h"

#define LTL_CALL_ROOM (LT_MAX_INPUTS + 2)

typedef struct ltl_call {
  lua_State *L;
  lt_context *ctx;
  int count, made_count;
  const ltl_handle *handles[LTL_CALL_ROOM];
  int made[3]; /* the stack indices of new tensors, which a failure frees */
  lt_tensor tensors[LTL_CALL_ROOM];
} ltl_call;

static inline void ltl_call_begin(ltl_call *call, lua_State *L) {
  call->L = L;
  call->ctx = ltl_context(L);
  call->count = call->made_count = 0;
}

/* ltl_call_tensor, where the handle at `index` may have been found already. */
lt_tensor *ltl_call_found(ltl_call *call, int index, ltl_handle *found);

/* The layout lasts as long as the call. Its storage may be touched only by LTL_RUN, or right after
 * ltl_call_check. */
static inline lt_tensor *ltl_call_tensor(ltl_call *call, int index) {
  return ltl_call_found(call, index, ltl_to_live(call->L, index, LTL_TENSOR));
}

/* A tensor or a number. */
lt_argument ltl_call_argument(ltl_call *call, int index);

/* A tensor, or a Lua list, which is pushed as a new tensor of `dtype` beside the call's first. */
const lt_tensor *ltl_call_tensor_or_list(ltl_call *call, int index, lt_dtype dtype);

/* Raises if Lua has freed one of the tensors since it was read. */
void ltl_call_check(const ltl_call *call);

/* On failure frees what the call made, and raises. */
void ltl_call_check_status(const ltl_call *call, lt_status status);

/* Pushes the result: the tensor at `out` once it is checked, or a new one if `out` is 0. */
const lt_tensor *ltl_call_result(ltl_call *call, const lt_form *form, int out);

/* Likewise for a result that may be recorded. */
const lt_tensor *ltl_call_fusable_result(ltl_call *call, const lt_form *form, int out);

/* Evaluates `step`, in which `job` is a running job, and again if memory ran out. */
#define LTL_RUN(call, step)                                                                        \
  do {                                                                                             \
    lt_status ran;                                                                                 \
    LTL_RETRYING ((call)->L, ran) {                                                                \
      lt_job running, *job = &running;                                                             \
      ltl_call_check(call);                                                                        \
      lt_job_begin(job, (call)->ctx);                                                              \
      ran = lt_job_end(job, step);                                                                 \
    }                                                                                              \
    ltl_call_check_status(call, ran);                                                              \
  } while (0)

#endif
