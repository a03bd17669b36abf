#include "core/plan.h"

lt_status lt_check_broadcast(lt_context *ctx, const lt_tensor *t, const lt_tensor *target) {
  int added = target->ndim - t->ndim;
  bool fits = added >= 0;
  for (int d = 0; fits && d < t->ndim; d++) {
    fits = t->shape[d] == 1 || t->shape[d] == target->shape[d + added];
  }
  if (fits) return LT_OK;
  return lt_refuse(ctx, "shape %s does not broadcast to %s", lt_shape_text(t).chars,
                   lt_shape_text(target).chars);
}

/* The byte stride of `t` along dimension `dim` of a shape with `ndim` dimensions. */
LT_INLINE int64_t broadcast_stride(const lt_tensor *t, int ndim, int dim) {
  int own = dim - (ndim - t->ndim);
  return own < 0 || t->shape[own] == 1 ? 0 : t->strides[own] * lt_dtype_size(t->dtype);
}

/* The bytes that `t` reaches from its first element, leaving out steps of whole periods. */
static lt_span span_within(const lt_tensor *t, int64_t period) {
  int64_t size = lt_dtype_size(t->dtype);
  lt_span span = {0, size};
  for (int d = 0; d < t->ndim; d++) {
    int64_t stride = t->strides[d] * size, reach = stride % period ? (t->shape[d] - 1) * stride : 0;
    span.begin += lt_min(reach, 0);
    span.end += lt_max(reach, 0);
  }
  return span;
}

/* Whether the two keep to different fields of a repeating record, as the attributes of vertices or
 * the halves of an image do. */
static bool interleave(const lt_tensor *a, const lt_tensor *b) {
  int64_t apart = (int64_t)((uintptr_t)lt_tensor_data(b) - (uintptr_t)lt_tensor_data(a));
  for (int d = 0; d < a->ndim; d++) {
    int64_t period = lt_abs(a->strides[d]) * lt_dtype_size(a->dtype);
    if (period == 0 || a->shape[d] == 1) continue;
    lt_span first = span_within(a, period), second = span_within(b, period);
    int64_t start = ((apart + second.begin - first.begin) % period + period) % period;
    if (start >= first.end - first.begin && start + second.end - second.begin <= period)
      return true;
  }
  return false;
}

lt_overlap lt_find_overlap(const lt_tensor *target, const lt_tensor *source) {
  int64_t apart = (int64_t)((uintptr_t)source->storage->data - (uintptr_t)target->storage->data);
  if (apart >= target->storage->nbytes || apart <= -source->storage->nbytes ||
      lt_tensor_device(target) != lt_tensor_device(source)) {
    return LT_DISJOINT;
  }
  lt_span a = lt_tensor_span(target), b = lt_tensor_span(source);
  if (a.end == 0 || b.end == 0 || a.end <= b.begin + apart || b.end + apart <= a.begin)
    return LT_DISJOINT;
  bool is_identical = lt_tensor_data(target) == lt_tensor_data(source) &&
                      target->dtype == source->dtype && source->ndim <= target->ndim;
  for (int d = 0; is_identical && d < target->ndim; d++) {
    is_identical =
        broadcast_stride(target, target->ndim, d) == broadcast_stride(source, target->ndim, d);
  }
  return is_identical ? LT_IDENTICAL : interleave(target, source) ? LT_DISJOINT : LT_OVERLAPPING;
}

LT_INLINE void add_operands(lt_plan *restrict plan, int ndim, int count,
                            const lt_tensor *const *tensors) {
  plan->ndim = ndim;
  plan->operand_count = count;
  for (int d = 0; d < ndim; d++) plan->shape[d] = tensors[0]->shape[ndim - 1 - d];
  for (int i = 0; i < count; i++) {
    lt_operand *operand = &plan->operands[i];
    operand->storage = tensors[i]->storage;
    operand->data = lt_tensor_data(tensors[i]);
    operand->dtype = tensors[i]->dtype;
    for (int d = 0; d < ndim; d++) {
      operand->strides[d] = broadcast_stride(tensors[i], ndim, ndim - 1 - d);
    }
  }
}

void lt_plan_init_following(lt_plan *plan, int count, const lt_tensor *const *tensors, int lead) {
  LT_FOR_NDIM(tensors[0]->ndim, add_operands(plan, NDIM, count, tensors));
  lt_plan_follow(plan, lead);
}

static void swap(int64_t *values, int a, int b) {
  int64_t held = values[a];
  values[a] = values[b];
  values[b] = held;
}

void lt_plan_swap_dims(lt_plan *restrict plan, int a, int b) {
  if (a == b) return;
  swap(plan->shape, a, b);
  for (int i = 0; i < plan->operand_count; i++) swap(plan->operands[i].strides, a, b);
}

int lt_plan_fastest_dim(const lt_plan *plan, int operand) {
  const int64_t *strides = plan->operands[operand].strides;
  int fastest = 0;
  for (int d = 1; d < plan->ndim; d++) {
    if (strides[d] != 0 && lt_abs(strides[d]) < lt_abs(strides[fastest])) fastest = d;
  }
  return fastest;
}

static void reverse_dim(lt_plan *plan, int dim) {
  for (int i = 0; i < plan->operand_count; i++) {
    lt_operand *operand = &plan->operands[i];
    operand->data += (plan->shape[dim] - 1) * operand->strides[dim];
    operand->strides[dim] = -operand->strides[dim];
  }
}

static bool continues(const lt_plan *plan, int inner, int outer) {
  for (int i = 0; i < plan->operand_count; i++) {
    const int64_t *strides = plan->operands[i].strides;
    if (strides[outer] != strides[inner] * plan->shape[inner]) return false;
  }
  return true;
}

static void merge_dims(lt_plan *restrict plan) {
  int kept = 0;
  for (int d = 0; d < plan->ndim; d++) {
    if (plan->shape[d] == 1) continue;
    if (kept > 0 && continues(plan, kept - 1, d)) plan->shape[kept - 1] *= plan->shape[d];
    else lt_plan_swap_dims(plan, kept++, d);
  }
  for (; kept < 2; kept++) {
    plan->shape[kept] = 1;
    for (int i = 0; i < plan->operand_count; i++) {
      lt_operand *operand = &plan->operands[i];
      operand->strides[kept] = kept == 0 ? lt_dtype_size(operand->dtype) : 0;
    }
  }
  plan->ndim = kept;
}

void lt_plan_follow(lt_plan *plan, int lead) {
  const int64_t *strides = plan->operands[lead].strides;
  for (int d = 0; d < plan->ndim; d++) {
    if (strides[d] < 0) reverse_dim(plan, d);
    /* A stride of 0 wraps round, so repeated dimensions go outermost. */
    for (int at = d; at > 0 && (uint64_t)strides[at] - 1 < (uint64_t)strides[at - 1] - 1; at--) {
      lt_plan_swap_dims(plan, at, at - 1);
    }
  }
  merge_dims(plan);
}

lt_operand lt_plan_packed(const lt_plan *plan, lt_dtype dtype, char *data) {
  lt_operand operand = {.data = data, .dtype = dtype};
  int64_t stride = lt_dtype_size(dtype);
  for (int d = 0; d < plan->ndim; d++) {
    operand.strides[d] = stride;
    stride *= plan->shape[d];
  }
  return operand;
}

void lt_plan_drop_repeats(lt_plan *plan, int operand) {
  for (int d = 0; d < plan->ndim; d++) {
    if (plan->operands[operand].strides[d] == 0) plan->shape[d] = 1;
  }
}

bool lt_plan_is_constant(const lt_plan *plan, int operand) {
  for (int d = 0; d < plan->ndim; d++) {
    if (plan->shape[d] > 1 && plan->operands[operand].strides[d] != 0) return false;
  }
  return true;
}

bool lt_plan_is_packed(const lt_plan *plan, int operand) {
  int64_t stride = lt_dtype_size(plan->operands[operand].dtype);
  for (int d = 0; d < plan->ndim; d++) {
    if (plan->shape[d] > 1 && plan->operands[operand].strides[d] != stride) return false;
    stride *= plan->shape[d];
  }
  return true;
}
