/* Chooses the route of each copy that touches a GPU. */
#include "cpu/cpu.h"
#include "cuda/compute.h"
#include "cuda/graph.h"
#include "cuda/transfer.h"

/* Up to here, uploading a repeated value is quicker than compiling a kernel for it. */
#define UPLOADED_FILL (64 * LT_KIB)

static lt_device device_of(const lt_plan *plan, int operand) {
  return lt_storage_device(plan->operands[operand].storage);
}

static bool needs_no_cast(const lt_plan *plan) {
  return plan->operands[0].dtype == plan->operands[1].dtype;
}

static int64_t packed_nbytes(const lt_plan *plan) {
  return lt_plan_numel(plan) * lt_dtype_size(plan->operands[0].dtype);
}

static lt_status begin_copy(lt_context *ctx, const lt_plan *plan, lt_queue **queue) {
  LT_TRY(lt_queue_begin(ctx, device_of(plan, 0), queue));
  lt_status status = LT_OK;
  for (int i = plan->operand_count - 1; status == LT_OK && i >= 0; i--) {
    status = lt_queue_access(ctx, *queue, (lt_access){plan->operands[i].storage, i == 0});
  }
  if (status != LT_OK) lt_queue_end();
  return status;
}

/* The driver repeats patterns of up to four bytes. */
static lt_status repeat_pattern(lt_context *ctx, const lt_plan *plan, const lt_element *value) {
  CUdeviceptr target = lt_device_pointer(plan->operands[0].data);
  int64_t width = lt_min(lt_dtype_size(plan->operands[0].dtype), 4);
  size_t count = (size_t)(packed_nbytes(plan) / width);
  uint32_t pattern;
  memcpy(&pattern, value, sizeof pattern);
  lt_queue *queue;
  LT_TRY(begin_copy(ctx, plan, &queue));
  CUstream stream = queue->stream;
  lt_status status = width == 1 ? LT_CU(ctx, MemsetD8Async, target, (uint8_t)pattern, count, stream)
                     : width == 2
                         ? LT_CU(ctx, MemsetD16Async, target, (uint16_t)pattern, count, stream)
                         : LT_CU(ctx, MemsetD32Async, target, pattern, count, stream);
  lt_queue_end();
  return status;
}

static lt_status fill(lt_context *ctx, lt_plan *plan) {
  const lt_operand *target = &plan->operands[0], *source = &plan->operands[1];
  lt_element value = {{0}};
  LT_TRY(lt_storage_await(ctx, source->storage));
  lt_cpu_cast(target->dtype, &value, source->dtype, source->data, 1);
  bool is_packed = lt_plan_is_packed(plan, 0);
  bool is_pattern =
      lt_dtype_size(target->dtype) <= 4 || memcmp(value.bytes, value.bytes + 4, 4) == 0;
  if (is_packed && !is_pattern && !ctx->capture && packed_nbytes(plan) <= UPLOADED_FILL) {
    return lt_upload_staged(ctx, plan);
  }
  plan->operand_count = 1;
  return is_packed && is_pattern ? repeat_pattern(ctx, plan, &value)
                                 : lt_cuda_fill(ctx, plan, &value);
}

static lt_status copy_packed(lt_context *ctx, const lt_plan *plan) {
  CUdeviceptr target = lt_device_pointer(plan->operands[0].data),
              source = lt_device_pointer(plan->operands[1].data);
  lt_device to = device_of(plan, 0), from = device_of(plan, 1);
  size_t nbytes = (size_t)packed_nbytes(plan);
  lt_queue *queue;
  LT_TRY(begin_copy(ctx, plan, &queue));
  lt_status status = to == from ? LT_CU(ctx, MemcpyDtoDAsync, target, source, nbytes, queue->stream)
                                : LT_CU(ctx, MemcpyPeerAsync, target, lt_gpu_of(to)->context,
                                        source, lt_gpu_of(from)->context, nbytes, queue->stream);
  lt_queue_end();
  return status;
}

static lt_status route(lt_context *ctx, lt_plan *plan);

static lt_status copy_in_two(lt_job *job, const lt_plan *plan, const lt_source *source,
                             lt_dtype dtype) {
  lt_plan first = *plan, second = *plan;
  lt_plan_drop_repeats(&first, 1);
  lt_storage *buffer;
  LT_TRY(lt_storage_new(job->ctx, source, lt_plan_numel(&first) * lt_dtype_size(dtype), false,
                        &buffer));
  job->temporaries[job->temporary_count++] = buffer;
  first.operands[0] = lt_plan_packed(&first, dtype, buffer->data);
  first.operands[0].storage = buffer;
  second.operands[1] = first.operands[0];
  for (int d = 0; d < plan->ndim; d++) {
    if (first.shape[d] == 1) second.operands[1].strides[d] = 0;
  }
  lt_plan_follow(&first, 0);
  lt_plan_follow(&second, 0);
  if (source->device == LT_CPU) lt_cpu_copy(&first);
  else LT_TRY(route(job->ctx, &first));
  return route(job->ctx, &second);
}

/* Through a packed buffer from that pool. */
static lt_status copy_by_way_of(lt_context *ctx, const lt_plan *plan, lt_pool *pool,
                                lt_dtype dtype) {
  lt_job job;
  lt_job_begin(&job, ctx);
  return lt_job_end(&job, copy_in_two(&job, plan, &LT_POOL_SOURCE(pool), dtype));
}

static bool repeats(const lt_plan *plan) {
  bool is_repeated = false;
  for (int d = 0; d < plan->ndim; d++) {
    is_repeated |= plan->shape[d] > 1 && plan->operands[1].strides[d] == 0;
  }
  return is_repeated;
}

static lt_status copy_between_gpus(lt_context *ctx, lt_plan *plan) {
  lt_device to = device_of(plan, 0), from = device_of(plan, 1);
  if (to != from) LT_TRY(lt_check_not_capturing(ctx, "a copy between devices"));
  bool arrives_whole = needs_no_cast(plan) && lt_plan_is_packed(plan, 0) && !repeats(plan);
  if (arrives_whole && lt_plan_is_packed(plan, 1)) return copy_packed(ctx, plan);
  if (to == from) return lt_cuda_convert(ctx, plan);
  return copy_by_way_of(ctx, plan, lt_gpu_pool(arrives_whole ? from : to), plan->operands[1].dtype);
}

static lt_status transfer(lt_context *ctx, lt_plan *plan, int on_device) {
  const lt_operand *gpu = &plan->operands[on_device], *host = &plan->operands[!on_device];
  bool is_upload = on_device == 0, is_pinned = host->storage->pin == LT_PIN_DRIVER;
  lt_pool *pool = lt_gpu_pool(device_of(plan, on_device));
  /* Values from a script are part of a graph. Those in a tensor are read at each replay. */
  bool is_literal = is_upload && host->storage->is_scratch;
  if (is_upload && lt_plan_is_constant(plan, 1) && (is_literal || !ctx->capture)) {
    return fill(ctx, plan);
  }
  if (lt_transfer_is_scattered(plan, on_device)) {
    if (!is_upload) lt_plan_follow(plan, 0);
    return copy_by_way_of(ctx, plan, pool, gpu->dtype);
  }
  lt_fence unused;
  if (is_pinned && needs_no_cast(plan) && lt_plan_is_packed(plan, !on_device) && !repeats(plan)) {
    return lt_transfer_queue(ctx, plan, on_device, &unused);
  }
  if (!ctx->capture) return is_upload ? lt_upload_staged(ctx, plan) : lt_download_staged(ctx, plan);
  if (is_literal) return copy_by_way_of(ctx, plan, lt_gpu_pinned_pool(), gpu->dtype);
  return lt_check_not_capturing(
      ctx, host->storage->is_scratch
               ? "reading a GPU tensor's values"
               : "a transfer that needs staging (use pinned memory of the same dtype and layout)");
}

static lt_status route(lt_context *ctx, lt_plan *plan) {
  if (device_of(plan, 1) == LT_CPU) return transfer(ctx, plan, 0);
  if (device_of(plan, 0) != LT_CPU) return copy_between_gpus(ctx, plan);
  lt_plan_follow(plan, 1);
  return transfer(ctx, plan, 1);
}

lt_status lt_cuda_copy(lt_context *ctx, lt_plan *plan, bool non_blocking) {
  lt_storage *target = plan->operands[0].storage;
  bool touches_host = device_of(plan, 0) == LT_CPU || device_of(plan, 1) == LT_CPU;
  LT_TRY(route(ctx, plan));
  return touches_host && !non_blocking && !ctx->capture ? lt_fence_wait(ctx, target->uses.latest)
                                                        : LT_OK;
}
