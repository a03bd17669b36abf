#include "core/fusion_pass.h"

#include "core/copy.h"

static void start(lt_pass *pass, lt_fusion *fusion) {
  pass->fusion = fusion;
  pass->visit = ++fusion->visits;
  pass->operand_count = pass->step_count = pass->value_count = 0;
  pass->is_full = false;
}

static int add_operand(lt_pass *pass, const lt_tensor *t, lt_dtype dtype) {
  pass->is_full |= pass->operand_count == LT_MAX_OPERANDS;
  if (pass->is_full) return 0;
  lt_tensor_assign(&pass->operands[pass->operand_count], t);
  pass->operands[pass->operand_count].dtype = dtype;
  return pass->operand_count++;
}

static int add_step(lt_pass *pass, const lt_step *step) {
  pass->is_full |= pass->step_count == LT_MAX_STEPS;
  if (pass->is_full) return 0;
  pass->steps[pass->step_count] = *step;
  pass->steps[pass->step_count].target = LT_NO_TARGET;
  return pass->step_count++;
}

/* On a GPU, numbers that happen to be equal must not make another kernel. */
static bool are_alike(const lt_step *a, const lt_step *b, lt_device device) {
  bool is_alike = a->op == b->op && a->dtype == b->dtype && a->rounded == b->rounded;
  for (int i = 0; is_alike && i < lt_ops[a->op].arity; i++) {
    const lt_input *x = &a->inputs[i], *y = &b->inputs[i];
    is_alike = x->origin == y->origin && x->rounded == y->rounded &&
               (x->origin != LT_FROM_NUMBER ? x->index == y->index
                                            : device == LT_CPU && lt_are_same_number(x, y));
  }
  return is_alike;
}

/* A costly value that an earlier pass has computed had better been stored by that one. */
static void note_reuse(const lt_pass *pass, const lt_value *value) {
  lt_fused_call *call = pass->fusion->selected;
  if (call && value->was_computed && value->cost >= LT_COSTLY) call->memo |= value->bit;
}

static void add_value(lt_pass *pass, lt_value *value);

static int place_step(lt_pass *pass, const lt_value *value) {
  lt_step step = value->step;
  /* The first input comes last, so that it can stay in registers. */
  for (int i = lt_ops[step.op].arity; i-- > 0;) {
    lt_value *input = value->inputs[i];
    if (!input) continue;
    add_value(pass, input);
    if (!value->was_computed) note_reuse(pass, input);
    if (lt_value_is_leaf(input) && input->place < 0) {
      input->place = add_operand(pass, &input->layout, input->layout.dtype);
    }
    step.inputs[i].origin = lt_value_is_leaf(input) ? LT_FROM_OPERAND : LT_FROM_STEP;
    step.inputs[i].index = input->place;
  }
  for (int s = 0; s < pass->step_count; s++) {
    if (are_alike(&step, &pass->steps[s], value->device)) return s;
  }
  return add_step(pass, &step);
}

static void add_value(lt_pass *pass, lt_value *value) {
  if (value->visit == pass->visit) {
    value->uses++;
    return;
  }
  value->visit = pass->visit;
  value->uses = 1;
  value->is_needed_later = value->is_output = false;
  value->place = lt_value_is_leaf(value) ? -1 : place_step(pass, value);
  pass->is_full |= pass->value_count == LT_PASS_VALUES;
  if (!pass->is_full) pass->values[pass->value_count++] = value;
}

static int add_move(lt_pass *pass, lt_origin origin, int index, lt_dtype dtype) {
  lt_step step = lt_identity_step(dtype, origin, index);
  return add_step(pass, &step);
}

static bool is_read_after(const lt_pass *pass, int step, const lt_tensor *target) {
  for (const lt_step *later = &pass->steps[step + 1]; later < &pass->steps[pass->step_count];
       later++) {
    for (int i = 0; i < lt_ops[later->op].arity; i++) {
      const lt_input *input = &later->inputs[i];
      if (input->origin != LT_FROM_OPERAND) continue;
      if (lt_tensor_data(&pass->operands[input->index]) == lt_tensor_data(target)) return true;
    }
  }
  return false;
}

/* An output becomes a leaf, so what it was made from is not needed through it. */
static void find_what_is_needed_later(lt_pass *pass) {
  for (int v = pass->value_count; v-- > 0;) {
    lt_value *value = pass->values[v];
    value->is_needed_later |= value->references > value->uses;
    for (int i = 0; value->is_needed_later && !value->is_output && i < LT_MAX_INPUTS; i++) {
      if (value->inputs[i]) value->inputs[i]->is_needed_later = true;
    }
  }
}

bool lt_pass_plan(lt_pass *pass, lt_fusion *fusion, const lt_write *outputs, int count) {
  start(pass, fusion);
  pass->target_count = count;
  for (int k = 0; k < count; k++) {
    /* A leaf is moved as bits, so that it stays just what it is. */
    lt_dtype dtype = outputs[k].target.dtype;
    add_operand(pass, &outputs[k].target,
                lt_value_is_leaf(outputs[k].value) ? lt_bits_dtype(dtype) : dtype);
  }
  int steps[LT_MAX_OPERANDS];
  for (int k = 0; k < count && !pass->is_full; k++) {
    lt_value *value = outputs[k].value;
    lt_dtype dtype = pass->operands[k].dtype;
    add_value(pass, value);
    note_reuse(pass, value);
    value->is_output = true;
    steps[k] = lt_value_is_leaf(value) ? add_move(pass, LT_FROM_OPERAND,
                                                  add_operand(pass, &value->layout, dtype), dtype)
                                       : value->place;
  }
  for (int k = 0; k < count && !pass->is_full; k++) {
    int step = steps[k];
    if (pass->steps[step].target != LT_NO_TARGET || is_read_after(pass, step, &outputs[k].target)) {
      step = add_move(pass, LT_FROM_STEP, step, pass->operands[k].dtype);
    }
    pass->steps[step].target = k;
  }
  find_what_is_needed_later(pass);
  return !pass->is_full;
}

void lt_pass_plan_fold(lt_pass *pass, lt_fusion *fusion, lt_value *value, const lt_tensor *spread) {
  start(pass, fusion);
  pass->target_count = 1;
  add_operand(pass, spread, spread->dtype);
  add_value(pass, value);
  note_reuse(pass, value);
}

bool lt_pass_leaves_wanting(const lt_pass *pass, const lt_value *leaf) {
  return leaf->visit != pass->visit || leaf->is_needed_later;
}

/* The operand that has the most memory to read. */
static int find_lead(const lt_pass *pass) {
  int lead = 1;
  int64_t most = 0;
  for (int i = 1; i < pass->operand_count; i++) {
    const lt_tensor *t = &pass->operands[i];
    int64_t nbytes = lt_dtype_size(t->dtype);
    for (int d = 0; d < t->ndim; d++) nbytes *= t->strides[d] != 0 ? t->shape[d] : 1;
    if (nbytes > most) lead = i;
    most = lt_max(most, nbytes);
  }
  return lead;
}

static lt_status run(lt_job *job, const lt_pass *pass, lt_op fold) {
  bool folds = fold != LT_OP_COUNT;
  const lt_tensor *operands[LT_MAX_OPERANDS] = {pass->operands};
  for (int i = 0; i < pass->operand_count; i++) {
    operands[i] = &pass->operands[i];
    LT_TRY(lt_job_read(job, operands[i])); /* the targets were found writable when recorded */
  }
  if (!folds && pass->step_count == 1 && pass->operand_count == 2 &&
      pass->steps[0].op == LT_OP_identity) {
    return lt_copy(job->ctx, operands[0], operands[1], true);
  }
  lt_plan plan;
  lt_program program = {pass->steps, pass->step_count};
  lt_plan_init_following(&plan, pass->operand_count, operands, folds ? find_lead(pass) : 0);
  const lt_compute *compute = lt_backend_of(lt_tensor_device(operands[0]))->compute;
  return folds ? compute->reduce(job->ctx, &plan, &program, fold)
               : compute->map(job->ctx, &plan, &program);
}

lt_status lt_pass_run(const lt_pass *pass, lt_op fold) {
  lt_context *ctx = pass->fusion->ctx;
  lt_job job;
  ctx->fusion = NULL;
  lt_job_begin(&job, ctx);
  lt_status status = lt_job_end(&job, run(&job, pass, fold));
  ctx->fusion = pass->fusion;
  return status;
}
