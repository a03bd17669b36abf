#include "core/copy.h"

#include "core/backend.h"
#include "core/plan.h"
#include "cpu/cpu.h"

static lt_status copy_disjoint(lt_context *ctx, const lt_tensor *target, const lt_tensor *source,
                               bool non_blocking) {
  lt_plan plan;
  lt_plan_init(&plan, 2, (const lt_tensor *[]){target, source});
  lt_device device = lt_tensor_device(target);
  if (device == LT_CPU) device = lt_tensor_device(source);
  return lt_backend_of(device)->copy(ctx, &plan, non_blocking);
}

static lt_status copy_entered(lt_context *ctx, const lt_tensor *target, const lt_tensor *source,
                              bool non_blocking) {
  if (lt_tensor_numel(target) == 0) return LT_OK;
  lt_overlap overlap = lt_find_overlap(target, source);
  if (overlap == LT_IDENTICAL) return LT_OK;
  if (overlap == LT_DISJOINT) return copy_disjoint(ctx, target, source, non_blocking);
  lt_tensor snapshot;
  LT_TRY(lt_tensor_new(ctx, lt_tensor_device(source), source->dtype, source->ndim, source->shape,
                       &snapshot));
  lt_status status = copy_disjoint(ctx, &snapshot, source, non_blocking);
  if (status == LT_OK) status = copy_disjoint(ctx, target, &snapshot, non_blocking);
  lt_storage_release(ctx, snapshot.storage);
  return status;
}

/* Up to here a copy costs less than planning it would. */
#define QUICK_BYTES (4 * LT_KIB)

/* The bytes of a small contiguous tensor that needs no entering, or 0. */
static int64_t quick_nbytes(const lt_tensor *t) {
  int64_t nbytes = lt_tensor_nbytes(t);
  bool suits = nbytes <= QUICK_BYTES && lt_tensor_is_contiguous(t) &&
               lt_storage_is_direct(t->storage, t->offset * lt_dtype_size(t->dtype) + nbytes);
  return suits ? nbytes : 0;
}

static bool copy_quickly(const lt_tensor *target, const lt_tensor *source) {
  int64_t nbytes = quick_nbytes(target);
  if (!nbytes || target->storage->is_readonly || !lt_tensor_same_shape(target, source) ||
      !quick_nbytes(source))
    return false;
  if (target->dtype == source->dtype) {
    memmove(lt_tensor_data(target), lt_tensor_data(source), (size_t)nbytes);
    return true;
  }
  if (lt_find_overlap(target, source) != LT_DISJOINT) return false;
  lt_cpu_cast(target->dtype, lt_tensor_data(target), source->dtype, lt_tensor_data(source),
              lt_tensor_numel(target));
  return true;
}

lt_status lt_copy(lt_context *ctx, const lt_tensor *target, const lt_tensor *source,
                  bool non_blocking) {
  if (!ctx->fusion && copy_quickly(target, source)) return LT_OK;
  LT_TRY(lt_tensor_check_writable(ctx, target));
  LT_TRY(lt_check_broadcast(ctx, source, target));
  LT_TRY(lt_tensor_enter(ctx, target));
  lt_status status = lt_tensor_enter_to_read(ctx, source);
  if (status == LT_OK) {
    status = copy_entered(ctx, target, source, non_blocking);
    lt_storage_leave(source->storage);
  }
  lt_storage_leave(target->storage);
  return status;
}

/* Lays a tensor over scratch memory. The shape is one that has been checked for this dtype. */
static void borrow(lt_tensor *t, lt_storage *storage, const void *data, lt_dtype dtype, int ndim,
                   const int64_t *shape) {
  t->storage = storage;
  t->offset = 0;
  t->dtype = dtype;
  lt_tensor_set_shape(NULL, t, ndim, shape);
  lt_storage_borrow(storage, (void *)data, lt_tensor_nbytes(t));
}

lt_status lt_fill(lt_context *ctx, const lt_tensor *target, lt_scalar value) {
  lt_element element;
  LT_TRY(lt_scalar_store(ctx, value, target->dtype, &element));
  if (!ctx->fusion && quick_nbytes(target) && !target->storage->is_readonly) {
    lt_cpu_repeat(target->dtype, lt_tensor_data(target), &element, lt_tensor_numel(target));
    return LT_OK;
  }
  lt_storage storage;
  lt_tensor source;
  borrow(&source, &storage, &element, target->dtype, 0, NULL);
  return lt_copy(ctx, target, &source, true);
}

lt_status lt_read_packed(lt_context *ctx, const lt_tensor *source, void *out) {
  lt_storage storage;
  lt_tensor target;
  borrow(&target, &storage, out, source->dtype, source->ndim, source->shape);
  return lt_copy(ctx, &target, source, false);
}

lt_status lt_write_packed(lt_context *ctx, const lt_tensor *target, const void *values) {
  lt_storage storage;
  lt_tensor source;
  borrow(&source, &storage, values, target->dtype, target->ndim, target->shape);
  return lt_copy(ctx, target, &source, true);
}

static lt_status touch_host_element(lt_context *ctx, const lt_tensor *t, lt_element *value,
                                    bool writes) {
  LT_TRY((writes ? lt_tensor_enter : lt_tensor_enter_to_read)(ctx, t));
  lt_status status = lt_storage_await(ctx, t->storage);
  char *element = lt_tensor_data(t);
  if (status == LT_OK) {
    memcpy(writes ? element : value->bytes, writes ? value->bytes : element,
           (size_t)lt_dtype_size(t->dtype));
  }
  lt_storage_leave(t->storage);
  return status;
}

lt_status lt_read_element(lt_context *ctx, const lt_tensor *source, lt_element *out) {
  if (lt_tensor_device(source) != LT_CPU) return lt_read_packed(ctx, source, out);
  return touch_host_element(ctx, source, out, false);
}

lt_status lt_write_element(lt_context *ctx, const lt_tensor *target, lt_scalar value) {
  if (lt_tensor_device(target) != LT_CPU) return lt_fill(ctx, target, value);
  lt_element element;
  LT_TRY(lt_scalar_store(ctx, value, target->dtype, &element));
  return touch_host_element(ctx, target, &element, true);
}

static lt_tensor bytes_of(lt_storage *storage, int64_t offset, int64_t nbytes) {
  return (lt_tensor){storage, offset, LT_UINT8, 1, {nbytes}, {1}};
}

lt_status lt_copy_bytes(lt_context *ctx, lt_storage *target, lt_storage *source, int64_t nbytes) {
  lt_tensor to = bytes_of(target, 0, nbytes), from = bytes_of(source, 0, nbytes);
  return lt_copy(ctx, &to, &from, true);
}

lt_status lt_zero_bytes(lt_context *ctx, lt_storage *target, int64_t offset, int64_t nbytes) {
  lt_tensor bytes = bytes_of(target, offset, nbytes);
  return lt_fill(ctx, &bytes, lt_scalar_integer(0));
}
