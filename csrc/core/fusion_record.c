/* Turns operations into values. */
#include "core/fusion_values.h"
#include "core/view.h"

static lt_status check_made(const lt_fusion *fusion, const lt_value *value) {
  if (value) return LT_OK;
  return lt_fail(fusion->ctx, LT_ERROR_MEMORY, "out of memory on cpu: cannot record an operation");
}

static lt_value *see_through_write(lt_fusion *fusion, const lt_write *write, const lt_tensor *t,
                                   const lt_tensor *spread) {
  const lt_tensor *target = &write->target;
  if (t->storage != target->storage || !lt_tensor_is_contiguous(target)) return NULL;
  lt_tensor within;
  lt_tensor_assign(&within, spread);
  within.offset -= target->offset;
  return lt_value_view(fusion, write->value, &within);
}

/* A pass would refuse it too, but would take the writes that share the pass with it. */
static lt_status check_written(lt_fusion *fusion, const lt_storage *storage) {
  if (storage->uses.wanting != LT_WANTS_REPLAY || fusion->ctx->capture) return LT_OK;
  LT_TRY(lt_fusion_commit(fusion, NULL));
  return storage->uses.wanting ? lt_refuse_unwritten(fusion->ctx, &storage->uses) : LT_OK;
}

/* What `t` holds by now, in a shape that it broadcasts to. */
static lt_status read_value(lt_fusion *fusion, const lt_tensor *t, const lt_dims *shape,
                            lt_value **out) {
  lt_tensor expanded;
  LT_TRY(lt_storage_check(fusion->ctx, t->storage, lt_tensor_span(t).end));
  bool has_shape = t->ndim == shape->count;
  for (int d = 0; has_shape && d < t->ndim; d++) has_shape = t->shape[d] == shape->at[d];
  if (!has_shape) {
    lt_tensor_assign(&expanded, t);
    LT_TRY(lt_view_expand(fusion->ctx, &expanded, shape));
  }
  const lt_tensor *spread = has_shape ? t : &expanded;
  lt_temporary *temporary = t->storage->temporary;
  if (temporary && temporary->value) {
    if ((*out = lt_value_view(fusion, temporary->value, spread))) return LT_OK;
    LT_TRY(lt_temporary_store(temporary));
  }
  for (int w = 0; w < fusion->write_count; w++) {
    if (lt_are_identical(&fusion->writes[w].target, spread)) {
      *out = lt_value_retain(fusion->writes[w].value);
      return LT_OK;
    }
    if (lt_find_overlap(&fusion->writes[w].target, t) == LT_DISJOINT) continue;
    if ((*out = see_through_write(fusion, &fusion->writes[w], t, spread))) return LT_OK;
    LT_TRY(lt_fusion_commit(fusion, NULL));
  }
  LT_TRY(check_written(fusion, t->storage));
  *out = lt_value_leaf(fusion, spread);
  return check_made(fusion, *out);
}

/* A step casts its inputs anyway. */
static void absorb_casts(lt_fusion *fusion, lt_value *value) {
  LT_FOR_EACH_SOURCE (i, value) {
    lt_value *cast = value->inputs[i];
    if (!cast->inputs[0] || cast->step.op != LT_OP_identity) continue;
    if (cast->layout.dtype != value->step.inputs[i].rounded) continue;
    value->inputs[i] = lt_value_retain(cast->inputs[0]);
    lt_value_release(fusion, cast);
  }
}

static lt_status shorten(lt_fusion *fusion, lt_value *value) {
  absorb_casts(fusion, value);
  return lt_value_shorten(fusion, value);
}

/* Releases the value on failure. */
static lt_status or_release(lt_fusion *fusion, lt_value *value, lt_status status) {
  if (status != LT_OK) lt_value_release(fusion, value);
  return status;
}

static lt_status make_step(lt_fusion *fusion, const lt_expression *expression, lt_value **out) {
  const lt_form *form = &expression->form;
  const lt_step *step = &expression->step;
  lt_value *value = *out =
      lt_value_step(fusion, step, form->device, form->shape.count, form->shape.at);
  LT_TRY(check_made(fusion, value));
  lt_status status = LT_OK;
  for (int i = 0; status == LT_OK && i < lt_ops[step->op].arity; i++) {
    if (step->inputs[i].origin != LT_FROM_OPERAND) continue;
    status = read_value(fusion, expression->operands[step->inputs[i].index], &form->shape,
                        &value->inputs[i]);
  }
  return or_release(fusion, value, status == LT_OK ? shorten(fusion, value) : status);
}

/* Takes the reference, as the next two do. */
static lt_status convert(lt_fusion *fusion, lt_value **value, lt_dtype dtype) {
  lt_value *input = *value;
  if (input->layout.dtype == dtype) return LT_OK;
  lt_step step = lt_identity_step(dtype, LT_FROM_STEP, 0);
  *value = lt_value_step(fusion, &step, input->device, input->layout.ndim, input->layout.shape);
  LT_TRY(or_release(fusion, input, check_made(fusion, *value)));
  (*value)->inputs[0] = input;
  return or_release(fusion, *value, shorten(fusion, *value));
}

static lt_status add_write(lt_fusion *fusion, const lt_tensor *target, lt_value *value) {
  lt_temporary *temporary = target->storage->temporary;
  if (temporary) LT_TRY(or_release(fusion, value, lt_temporary_store(temporary)));
  bool must_commit = fusion->write_count == LT_MAX_WRITES;
  for (int w = 0; w < fusion->write_count; w++) {
    lt_write *write = &fusion->writes[w];
    if (lt_are_identical(&write->target, target)) {
      lt_value_release(fusion, write->value);
      write->value = value;
      return LT_OK;
    }
    must_commit |= lt_find_overlap(&write->target, target) != LT_DISJOINT;
  }
  if (must_commit) LT_TRY(or_release(fusion, value, lt_fusion_commit(fusion, NULL)));
  lt_write *write = &fusion->writes[fusion->write_count++];
  write->value = value;
  lt_tensor_assign(&write->target, target);
  lt_storage_retain(target->storage);
  return LT_OK;
}

static lt_status assign(lt_fusion *fusion, const lt_tensor *target, lt_value *value) {
  LT_TRY(convert(fusion, &value, target->dtype));
  lt_fused_call *call = fusion->selected;
  if (!value->bit && call->values_made < 64) value->bit = UINT64_C(1) << call->values_made++;
  lt_storage *storage = target->storage;
  bool is_whole = lt_tensor_nbytes(target) == storage->nbytes && lt_tensor_is_contiguous(target);
  if (!storage->is_deferred || !is_whole) return add_write(fusion, target, value);
  lt_temporary_set(storage->temporary, value);
  return LT_OK;
}

static lt_status check_target(lt_context *ctx, const lt_tensor *target) {
  LT_TRY(lt_tensor_check_writable(ctx, target));
  return lt_storage_check(ctx, target->storage, lt_tensor_span(target).end);
}

lt_status lt_fusion_apply(lt_context *ctx, const lt_expression *expression,
                          const lt_tensor *target) {
  lt_value *value;
  LT_TRY(check_target(ctx, target));
  LT_TRY(make_step(ctx->fusion, expression, &value));
  return assign(ctx->fusion, target, value);
}

lt_status lt_fusion_copy(lt_context *ctx, const lt_tensor *target, const lt_tensor *source) {
  lt_value *value;
  lt_form form = lt_form_of(target);
  LT_TRY(check_target(ctx, target));
  LT_TRY(lt_check_broadcast(ctx, source, target));
  LT_TRY(read_value(ctx->fusion, source, &form.shape, &value));
  return assign(ctx->fusion, target, value);
}

lt_status lt_fusion_fill(lt_context *ctx, const lt_tensor *target, lt_scalar value) {
  lt_expression expression;
  LT_TRY(lt_expression_plan_as(ctx, LT_OP_identity, &(lt_argument){.number = value}, target->dtype,
                               &expression));
  expression.form = lt_form_of(target);
  return lt_fusion_apply(ctx, &expression, target);
}

lt_status lt_fusion_fold(lt_context *ctx, const lt_expression *expression, lt_op fold,
                         const lt_tensor *spread) {
  lt_value *value;
  LT_TRY(make_step(ctx->fusion, expression, &value));
  lt_status status = lt_value_fold(ctx->fusion, value, fold, spread);
  lt_value_release(ctx->fusion, value);
  return status;
}
