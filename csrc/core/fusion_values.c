#include "core/fusion_values.h"

bool lt_are_identical(const lt_tensor *a, const lt_tensor *b) {
  bool is_identical = a->dtype == b->dtype && a->ndim == b->ndim &&
                      lt_tensor_data(a) == lt_tensor_data(b) &&
                      lt_tensor_device(a) == lt_tensor_device(b);
  for (int d = 0; is_identical && d < a->ndim; d++) {
    is_identical =
        a->shape[d] == b->shape[d] && (a->strides[d] == b->strides[d] || a->shape[d] == 1);
  }
  return is_identical;
}

static lt_value *new_value(lt_fusion *fusion, lt_device device) {
  lt_value *value = lt_recycler_take(&fusion->spare_values, sizeof *value);
  if (!value) return NULL;
  memset(value, 0, offsetof(lt_value, step));
  memset(value->inputs, 0, sizeof value->inputs);
  value->references = 1;
  value->device = device;
  value->layout.storage = NULL;
  return value;
}

lt_value *lt_value_leaf(lt_fusion *fusion, const lt_tensor *t) {
  for (lt_node *node = fusion->leaves.last; node; node = node->previous) {
    lt_value *leaf = LT_OWNER(node, lt_value, in_leaves);
    if (leaf->layout.storage == t->storage && lt_are_identical(&leaf->layout, t)) {
      return lt_value_retain(leaf);
    }
  }
  lt_value *leaf = new_value(fusion, lt_tensor_device(t));
  if (leaf) lt_value_move_to(fusion, leaf, t);
  return leaf;
}

lt_value *lt_value_step(lt_fusion *fusion, const lt_step *step, lt_device device, int ndim,
                        const int64_t *shape) {
  lt_value *value = new_value(fusion, device);
  if (!value) return NULL;
  value->step = *step;
  value->layout.dtype = step->rounded;
  value->layout.ndim = ndim;
  LT_FOR_NDIM(ndim, for (int d = 0; d < NDIM; d++) value->layout.shape[d] = shape[d]);
  return value;
}

static void let_go_of_sources(lt_fusion *fusion, lt_value *value) {
  if (lt_value_is_leaf(value)) {
    lt_list_remove(&fusion->leaves, &value->in_leaves);
    fusion->leaf_count--;
    lt_storage_release(fusion->ctx, value->layout.storage);
    return;
  }
  LT_FOR_EACH_SOURCE (i, value) lt_value_release(fusion, value->inputs[i]);
  memset(value->inputs, 0, sizeof value->inputs);
}

void lt_value_release(lt_fusion *fusion, lt_value *value) {
  if (--value->references > 0) return;
  let_go_of_sources(fusion, value);
  lt_recycler_put(&fusion->spare_values, value, sizeof *value);
}

void lt_value_move_to(lt_fusion *fusion, lt_value *value, const lt_tensor *t) {
  lt_storage_retain(t->storage);
  let_go_of_sources(fusion, value);
  lt_tensor_assign(&value->layout, t);
  lt_list_append(&fusion->leaves, &value->in_leaves);
  fusion->leaf_count++;
  value->steps = value->cost = 0;
  value->leaves = 1;
}

static void count_into(lt_value *total, lt_value *value, uint64_t visit) {
  if (value->visit == visit) return;
  value->visit = visit;
  if (lt_value_is_leaf(value)) {
    total->leaves++;
    return;
  }
  total->steps++;
  total->cost += lt_ops[value->step.op].cost == LT_COST_CHEAP ? 1 : LT_COSTLY;
  LT_FOR_EACH_SOURCE (i, value) count_into(total, value->inputs[i], visit);
}

void lt_value_measure(lt_fusion *fusion, lt_value *value) {
  value->steps = value->leaves = value->cost = 0;
  count_into(value, value, ++fusion->visits);
}

void lt_temporary_set(lt_temporary *temporary, lt_value *value) {
  lt_value *before = temporary->value;
  temporary->value = value;
  if (before && before->holder == temporary) before->holder = NULL;
  if (value) value->holder = temporary;
  if (before) lt_value_release(temporary->fusion, before);
}

/* A stretch of row-major order through which a leaf steps evenly. */
typedef struct stretch {
  int64_t size, unit, stride;
  int64_t lowest, highest; /* that a view reaches */
} stretch;

static int find_stretches(const lt_tensor *leaf, stretch *out) {
  int count = 0;
  int64_t unit = 1;
  for (int d = leaf->ndim; d-- > 0; unit *= leaf->shape[d]) {
    if (leaf->shape[d] == 1) continue;
    stretch *inner = count > 0 ? &out[count - 1] : NULL;
    if (inner && leaf->strides[d] == inner->stride * inner->size) inner->size *= leaf->shape[d];
    else out[count++] = (stretch){leaf->shape[d], unit, leaf->strides[d]};
  }
  return count;
}

/* This works if each dimension of the view stays within one stretch. */
static bool compose(const lt_tensor *leaf, const lt_tensor *view, lt_tensor *out) {
  stretch stretches[LT_MAX_DIMS];
  int count = find_stretches(leaf, stretches);
  *out = (lt_tensor){leaf->storage, leaf->offset, leaf->dtype, view->ndim};
  for (stretch *s = stretches; s < stretches + count; s++) {
    s->lowest = s->highest = view->offset / s->unit % s->size;
    out->offset += s->lowest * s->stride;
  }
  for (int d = 0; d < view->ndim; d++) {
    out->shape[d] = view->shape[d];
    if (view->shape[d] == 1) continue;
    if (count == 0) return false;
    stretch *s = stretches + count - 1;
    while (s > stretches && s->unit > lt_abs(view->strides[d])) s--;
    int64_t step = view->strides[d] / s->unit, reach = step * (view->shape[d] - 1);
    *(reach < 0 ? &s->lowest : &s->highest) += reach;
    if (view->strides[d] % s->unit != 0 || s->lowest < 0 || s->highest >= s->size) return false;
    out->strides[d] = step * s->stride;
  }
  return true;
}

/* The same steps, over that view of each leaf. */
static lt_value *make_twin(lt_fusion *fusion, lt_value *value, const lt_tensor *view,
                           uint64_t visit) {
  if (value->visit == visit) return lt_value_retain(value->twin);
  lt_tensor seen;
  lt_value *twin = !lt_value_is_leaf(value)
                       ? lt_value_step(fusion, &value->step, value->device, view->ndim, view->shape)
                   : compose(&value->layout, view, &seen) ? lt_value_leaf(fusion, &seen)
                                                          : NULL;
  for (int i = 0; twin && i < LT_MAX_INPUTS; i++) {
    if (!value->inputs[i]) continue;
    twin->inputs[i] = make_twin(fusion, value->inputs[i], view, visit);
    if (twin->inputs[i]) continue;
    lt_value_release(fusion, twin);
    return NULL;
  }
  value->visit = visit;
  value->twin = twin;
  return twin;
}

lt_value *lt_value_view(lt_fusion *fusion, lt_value *value, const lt_tensor *view) {
  if (view->offset == 0 && view->dtype == value->layout.dtype &&
      lt_tensor_same_shape(view, &value->layout) && lt_tensor_is_contiguous(view)) {
    return lt_value_retain(value);
  }
  int64_t whole = lt_tensor_numel(&value->layout), part = lt_tensor_numel(view);
  lt_span span = lt_tensor_span(view);
  if (view->dtype != value->layout.dtype || part > whole || span.begin < 0 ||
      span.end > whole * lt_dtype_size(view->dtype)) {
    return NULL;
  }
  for (int d = 0; d < view->ndim; d++) {
    if (view->shape[d] > 1 && view->strides[d] == 0) return NULL;
  }
  /* Large parts usually come with others that overlap them, as in a stencil. */
  lt_value_measure(fusion, value);
  if (value->cost >= LT_COSTLY && part < whole && part > whole / 2) return NULL;
  lt_value *twin = make_twin(fusion, value, view, ++fusion->visits);
  if (twin) lt_value_measure(fusion, twin);
  return twin;
}
