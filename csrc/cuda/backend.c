/* Chooses the route of each copy that touches a GPU. */
#include "cuda/queue.h"
#include "cuda/transfer.h"

#include "core/scalar.h"
#include "cpu/cpu.h"

static lt_status open_gpu(lt_context *ctx, lt_device device, lt_pool **pool) {
  LT_TRY(lt_gpu_open(ctx, device));
  *pool = lt_gpu_pool(device);
  return LT_OK;
}

static lt_device device_of(const lt_plan *plan, int operand) {
  return lt_storage_device(plan->operands[operand].storage);
}

static bool needs_no_cast(const lt_plan *plan) {
  return plan->operands[0].dtype == plan->operands[1].dtype;
}

static size_t packed_nbytes(const lt_plan *plan) {
  return (size_t)(lt_plan_numel(plan) * lt_dtype_size(plan->operands[0].dtype));
}

/* The driver repeats patterns of up to four bytes. Gives the width of one that makes the value, or
 * 0 if there is none. */
static size_t find_pattern(const lt_plan *plan, uint32_t *pattern) {
  lt_dtype dtype = plan->operands[0].dtype;
  lt_element value = {{0}};
  lt_cpu_cast(dtype, &value, plan->operands[1].dtype, plan->operands[1].data, 1);
  memcpy(pattern, &value, sizeof *pattern);
  if (lt_dtype_size(dtype) <= 4) return (size_t)lt_dtype_size(dtype);
  return memcmp(value.bytes, value.bytes + 4, 4) == 0 ? 4 : 0;
}

static lt_status repeat_pattern(lt_context *ctx, const lt_plan *plan, uint32_t pattern,
                                size_t width) {
  CUdeviceptr target = lt_device_pointer(plan->operands[0].data);
  size_t count = packed_nbytes(plan) / width;
  LT_TRY(lt_queue_begin(ctx, device_of(plan, 0)));
  lt_status status =
      width == 1   ? LT_CU(ctx, MemsetD8Async, target, (uint8_t)pattern, count, LT_STREAM)
      : width == 2 ? LT_CU(ctx, MemsetD16Async, target, (uint16_t)pattern, count, LT_STREAM)
                   : LT_CU(ctx, MemsetD32Async, target, pattern, count, LT_STREAM);
  lt_storage_set_fence(plan->operands[0].storage, lt_queue_loose_fence(device_of(plan, 0)));
  lt_queue_end();
  return status;
}

static bool needs_no_staging(const lt_plan *plan, int on_host) {
  bool repeats = plan->operands[1].strides[0] == 0;
  for (int d = 1; d < plan->ndim; d++) {
    repeats |= plan->shape[d] > 1 && plan->operands[1].strides[d] == 0;
  }
  return plan->operands[on_host].storage->pin == LT_PIN_DRIVER && needs_no_cast(plan) &&
         lt_plan_is_packed(plan, on_host) && !repeats;
}

static lt_status upload(lt_context *ctx, const lt_plan *plan) {
  lt_fence fence;
  if (needs_no_staging(plan, 1)) return lt_transfer_queue(ctx, plan, 0, &fence);
  if (lt_plan_is_constant(plan, 1) && lt_plan_is_packed(plan, 0)) {
    LT_TRY(lt_storage_await(ctx, plan->operands[1].storage));
    uint32_t pattern;
    size_t width = find_pattern(plan, &pattern);
    if (width > 0) return repeat_pattern(ctx, plan, pattern, width);
  }
  return lt_upload_staged(ctx, plan);
}

static lt_status download(lt_context *ctx, lt_plan *plan) {
  lt_plan_follow(plan, 1);
  lt_fence fence;
  if (needs_no_staging(plan, 0)) return lt_transfer_queue(ctx, plan, 1, &fence);
  return lt_download_staged(ctx, plan);
}

static lt_status copy_on_device(lt_context *ctx, const lt_plan *plan) {
  const lt_operand *target = &plan->operands[0], *source = &plan->operands[1];
  LT_TRY(lt_queue_begin(ctx, device_of(plan, 0)));
  lt_status status = LT_CU(ctx, MemcpyDtoDAsync, lt_device_pointer(target->data),
                           lt_device_pointer(source->data), packed_nbytes(plan), LT_STREAM);
  lt_fence fence = lt_queue_loose_fence(device_of(plan, 0));
  lt_storage_set_fence(target->storage, fence);
  lt_storage_set_fence(source->storage, fence);
  lt_queue_end();
  return status;
}

/* Holds the source's queue until the copy is done, which keeps its fence in its own queue. */
static lt_status hold_source(lt_context *ctx, const lt_plan *plan, lt_fence copied) {
  lt_device from = device_of(plan, 1);
  LT_TRY(lt_queue_begin(ctx, from));
  lt_status status = lt_queue_order_after(ctx, from, copied);
  lt_storage_set_fence(plan->operands[1].storage, lt_queue_loose_fence(from));
  lt_queue_end();
  return status;
}

static lt_status copy_to_peer(lt_context *ctx, const lt_plan *plan) {
  const lt_operand *target = &plan->operands[0], *source = &plan->operands[1];
  lt_device to = device_of(plan, 0), from = device_of(plan, 1);
  lt_fence written = lt_storage_fence(source->storage);
  LT_TRY(lt_queue_begin(ctx, to));
  lt_status status = lt_queue_order_after(ctx, to, written);
  if (status == LT_OK) {
    status = LT_CU(ctx, MemcpyPeerAsync, lt_device_pointer(target->data), lt_gpu_of(to)->context,
                   lt_device_pointer(source->data), lt_gpu_of(from)->context, packed_nbytes(plan),
                   LT_STREAM);
  }
  lt_fence copied = lt_queue_exact_fence(to);
  lt_storage_set_fence(target->storage, copied);
  lt_queue_end();
  if (status == LT_OK && hold_source(NULL, plan, copied) != LT_OK) lt_fence_wait_out(copied);
  return status;
}

/* Strides and casts on device memory are the CPU's work. */
static lt_status copy_through_host(lt_context *ctx, const lt_plan *plan) {
  lt_tensor buffer;
  int64_t numel = lt_plan_numel(plan);
  lt_dtype dtype = plan->operands[1].dtype;
  LT_TRY(lt_tensor_new(ctx, LT_CPU, dtype, 1, &numel, &buffer));
  lt_plan down = *plan, up = *plan;
  down.operands[0] = lt_plan_packed(plan, dtype, buffer.storage->data);
  down.operands[0].storage = buffer.storage;
  up.operands[1] = down.operands[0];
  lt_status status = download(ctx, &down);
  if (status == LT_OK) status = upload(ctx, &up);
  lt_storage_release(ctx, buffer.storage);
  return status;
}

static lt_status copy(lt_context *ctx, lt_plan *plan, bool non_blocking) {
  lt_device to = device_of(plan, 0), from = device_of(plan, 1);
  if (to == LT_CPU || from == LT_CPU) {
    LT_TRY(to == LT_CPU ? download(ctx, plan) : upload(ctx, plan));
    return non_blocking ? LT_OK : lt_fence_wait(ctx, plan->operands[0].storage->fence);
  }
  if (!needs_no_cast(plan) || !lt_plan_is_packed(plan, 0) || !lt_plan_is_packed(plan, 1)) {
    return copy_through_host(ctx, plan);
  }
  return to == from ? copy_on_device(ctx, plan) : copy_to_peer(ctx, plan);
}

const lt_backend lt_cuda_backend = {open_gpu, copy};
