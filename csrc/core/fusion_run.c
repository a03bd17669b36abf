/* Decides which values share a pass, and keeps what a write would destroy. */
#include "core/copy.h"
#include "core/fusion_pass.h"

#define MOST_OUTPUTS (LT_MAX_OPERANDS / 2)
#define MOST_CANDIDATES 64

static void count_allocation(const lt_fusion *fusion, int64_t nbytes) {
  if (fusion->selected) fusion->selected->allocated += nbytes;
}

static lt_status new_buffer(lt_fusion *fusion, const lt_value *value, const int64_t *shape,
                            lt_tensor *out) {
  LT_TRY(lt_tensor_new(fusion->ctx, value->device, value->layout.dtype, value->layout.ndim, shape,
                       out));
  count_allocation(fusion, lt_tensor_nbytes(out));
  return LT_OK;
}

lt_status lt_value_preserve(lt_fusion *fusion, lt_value *leaf) {
  lt_tensor distinct = leaf->layout, copy;
  for (int d = 0; d < distinct.ndim; d++) {
    if (distinct.strides[d] == 0) distinct.shape[d] = 1;
  }
  LT_TRY(new_buffer(fusion, leaf, distinct.shape, &copy));
  fusion->ctx->fusion = NULL;
  lt_status status = lt_copy(fusion->ctx, &copy, &distinct, true);
  fusion->ctx->fusion = fusion;
  for (int d = 0; d < copy.ndim; d++) {
    if (copy.shape[d] == 1) copy.strides[d] = 0;
    copy.shape[d] = leaf->layout.shape[d];
  }
  if (status == LT_OK) lt_value_move_to(fusion, leaf, &copy);
  lt_storage_release(fusion->ctx, copy.storage);
  return status;
}

/* Outputs of one shape, each of which is a waiting write, a temporary, or neither. */
typedef struct batch {
  int count;
  lt_write outputs[MOST_OUTPUTS];
  lt_temporary *temporaries[MOST_OUTPUTS];
} batch;

static bool has_room_for(const batch *b, const lt_value *value) {
  if (b->count == 0) return true;
  const lt_value *first = b->outputs[0].value;
  return b->count < MOST_OUTPUTS && first->device == value->device &&
         lt_tensor_same_shape(&first->layout, &value->layout);
}

static lt_tensor *add_output(batch *b, lt_value *value, lt_temporary *temporary) {
  b->temporaries[b->count] = temporary;
  b->outputs[b->count].value = value;
  return &b->outputs[b->count++].target;
}

static lt_status add_temporary(batch *b, lt_temporary *temporary) {
  lt_storage *storage = temporary->storage;
  if (storage->is_deferred) {
    LT_TRY(lt_storage_fill_in(temporary->fusion->ctx, storage));
    count_allocation(temporary->fusion, storage->nbytes);
  }
  const lt_tensor *form = &temporary->value->layout;
  lt_tensor *target = add_output(b, temporary->value, temporary);
  target->storage = storage;
  target->offset = 0;
  target->dtype = form->dtype;
  return lt_tensor_set_shape(NULL, target, form->ndim, form->shape);
}

/* A leaf that the batch overwrites, and that something else still wants. */
static lt_value *find_endangered(const lt_pass *pass, const batch *b) {
  if (b->temporaries[0]) return NULL; /* writes come first, and a temporary's memory is new */
  for (lt_node *node = pass->fusion->leaves.first; node; node = node->next) {
    lt_value *leaf = LT_OWNER(node, lt_value, in_leaves);
    for (int k = 0; k < b->count && lt_pass_leaves_wanting(pass, leaf); k++) {
      if (lt_find_overlap(&b->outputs[k].target, &leaf->layout) != LT_DISJOINT) return leaf;
    }
  }
  return NULL;
}

/* Runs as many of the batch as fit in a pass, and leaves that number in it. */
static lt_status run_batch(lt_fusion *fusion, batch *b) {
  lt_pass pass;
  for (;;) {
    while (!lt_pass_plan(&pass, fusion, b->outputs, b->count)) {
      if (b->count > 1) b->count--;
      else LT_TRY(lt_value_shorten(fusion, b->outputs[0].value));
    }
    lt_value *leaf = find_endangered(&pass, b);
    if (!leaf) break;
    LT_TRY(lt_value_preserve(fusion, leaf));
  }
  LT_TRY(lt_pass_run(&pass, LT_OP_COUNT));
  for (int k = 0; k < b->count; k++) {
    lt_value *value = b->outputs[k].value;
    if (!lt_value_is_leaf(value)) lt_value_move_to(fusion, value, &b->outputs[k].target);
  }
  for (int k = 0; k < b->count; k++) {
    if (b->temporaries[k]) lt_temporary_set(b->temporaries[k], NULL);
  }
  return LT_OK;
}

lt_status lt_temporary_store(lt_temporary *temporary) {
  if (!temporary->value) return LT_OK;
  batch b;
  b.count = 0;
  LT_TRY(add_temporary(&b, temporary));
  return run_batch(temporary->fusion, &b);
}

lt_status lt_value_store(lt_fusion *fusion, lt_value *value) {
  if (lt_value_is_leaf(value)) return LT_OK;
  if (value->holder) return lt_temporary_store(value->holder);
  batch b;
  b.count = 0;
  lt_tensor *buffer = add_output(&b, value, NULL);
  LT_TRY(new_buffer(fusion, value, value->layout.shape, buffer));
  lt_status status = run_batch(fusion, &b);
  lt_storage_release(fusion->ctx, buffer->storage);
  return status;
}

lt_status lt_value_shorten(lt_fusion *fusion, lt_value *value) {
  for (;;) {
    lt_value_measure(fusion, value);
    if (value->steps <= LT_VALUE_STEPS && value->leaves <= LT_VALUE_LEAVES) return LT_OK;
    lt_value *largest = NULL;
    for (int i = 0; i < LT_MAX_INPUTS; i++) {
      lt_value *input = value->inputs[i];
      if (!input || lt_value_is_leaf(input)) continue;
      if (!largest || input->steps + input->leaves > largest->steps + largest->leaves)
        largest = input;
    }
    LT_TRY(lt_value_store(fusion, largest));
  }
}

void lt_fusion_drop_write(lt_fusion *fusion, int index) {
  lt_write *write = &fusion->writes[index];
  lt_value_release(fusion, write->value);
  lt_storage_release(fusion->ctx, write->target.storage);
  fusion->write_count--;
  memmove(write, write + 1, (size_t)(fusion->write_count - index) * sizeof *write);
}

/* A leaf that some write changes at other positions than it is read at. */
static lt_value *find_crossed(const lt_fusion *fusion) {
  for (lt_node *node = fusion->leaves.first; node; node = node->next) {
    lt_value *leaf = LT_OWNER(node, lt_value, in_leaves);
    for (int w = 0; w < fusion->write_count; w++) {
      const lt_tensor *target = &fusion->writes[w].target;
      if (lt_are_identical(target, &leaf->layout)) continue;
      if (lt_find_overlap(target, &leaf->layout) != LT_DISJOINT) return leaf;
    }
  }
  return NULL;
}

/* Computing the values aside first takes one buffer, where a stencil has a leaf for each neighbour.
 */
static lt_status uncross(lt_fusion *fusion, lt_fused_call *call) {
  if (!find_crossed(fusion)) return LT_OK;
  for (int w = 0; w < fusion->write_count; w++) {
    LT_TRY(lt_value_store(fusion, fusion->writes[w].value));
  }
  for (lt_node *node = call ? call->temporaries.first : NULL; node; node = node->next) {
    LT_TRY(lt_temporary_store(LT_OWNER(node, lt_temporary, node)));
  }
  for (lt_value *leaf; (leaf = find_crossed(fusion));) LT_TRY(lt_value_preserve(fusion, leaf));
  return LT_OK;
}

static lt_node *skip_stored(lt_node *node) {
  while (node && !LT_OWNER(node, lt_temporary, node)->value) node = node->next;
  return node;
}

lt_status lt_fusion_commit(lt_fusion *fusion, lt_fused_call *call) {
  LT_TRY(uncross(fusion, call));
  lt_node *oldest = call ? call->temporaries.first : NULL;
  for (;;) {
    batch b;
    int written[MOST_OUTPUTS], write_count = b.count = 0;
    for (int w = 0; w < fusion->write_count; w++) {
      if (!has_room_for(&b, fusion->writes[w].value)) continue;
      lt_tensor_assign(add_output(&b, fusion->writes[w].value, NULL), &fusion->writes[w].target);
      written[write_count++] = w;
    }
    lt_node *node = oldest = skip_stored(oldest);
    for (int seen = 0; node && seen < MOST_CANDIDATES; seen++, node = skip_stored(node->next)) {
      lt_temporary *temporary = LT_OWNER(node, lt_temporary, node);
      if (has_room_for(&b, temporary->value)) LT_TRY(add_temporary(&b, temporary));
    }
    if (b.count == 0) return LT_OK;
    lt_status status = run_batch(fusion, &b);
    /* Only a want of memory may pass. */
    for (int k = (int)lt_min(write_count, b.count); status != LT_ERROR_MEMORY && k-- > 0;) {
      lt_fusion_drop_write(fusion, written[k]);
    }
    LT_TRY(status);
  }
}

/* One that was computed twice in an earlier call. */
static lt_value *find_worth_storing(const lt_pass *pass) {
  lt_fusion_memo memo = pass->fusion->selected ? pass->fusion->selected->memo : 0;
  for (int v = 0; v < pass->value_count; v++) {
    lt_value *value = pass->values[v];
    if (!lt_value_is_leaf(value) && memo & value->bit) return value;
  }
  return NULL;
}

/* Only a step of the same dtype can be folded as it is. */
static lt_value *skip_identity(lt_value *value) {
  lt_value *input = value->inputs[0];
  bool changes_nothing = value->step.op == LT_OP_identity && input && !lt_value_is_leaf(input) &&
                         input->step.produced == value->step.produced &&
                         input->step.rounded == value->step.rounded &&
                         value->step.inputs[0].rounded == value->step.rounded;
  return changes_nothing ? input : value;
}

/* The writes go on waiting, so that every temporary can still be computed. */
lt_status lt_value_fold(lt_fusion *fusion, lt_value *value, lt_op fold, const lt_tensor *spread) {
  lt_pass pass;
  for (;;) {
    lt_pass_plan_fold(&pass, fusion, skip_identity(value), spread);
    /* A fold follows the layout of an operand, so it needs one. */
    bool has_operand = pass.operand_count > 1;
    lt_value *early = has_operand ? find_worth_storing(&pass) : pass.values[0];
    if (has_operand && !early) break;
    LT_TRY(lt_value_store(fusion, early));
    LT_TRY(lt_value_shorten(fusion, value));
  }
  for (int v = 0; v < pass.value_count; v++) pass.values[v]->was_computed = true;
  return lt_pass_run(&pass, fold);
}
