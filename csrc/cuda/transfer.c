#include "cuda/transfer.h"

#include "core/iterator.h"
#include "cuda/queue.h"

/* The driver copies rows at a fixed pitch. It touches no byte between them, so whatever else lives
 * in an interleaved buffer is safe. */
typedef struct rows {
  int64_t width;
  int along; /* the dimension that rows follow one another in, or -1 for one row */
} rows;

static rows choose_rows(const lt_plan *plan, int on_device, int64_t *extents) {
  const lt_operand *gpu = &plan->operands[on_device], *host = &plan->operands[!on_device];
  int64_t size = lt_dtype_size(gpu->dtype);
  int64_t max_pitch = lt_gpu_of(lt_storage_device(gpu->storage))->max_pitch;
  bool has_runs = gpu->strides[0] == size;
  for (int d = 0; d < plan->ndim; d++) extents[d] = d == 0 && has_runs ? plan->shape[0] : 1;
  rows chosen = {has_runs ? plan->shape[0] * size : size, -1};
  for (int d = has_runs; d < plan->ndim; d++) {
    bool has_pitch =
        gpu->strides[d] >= chosen.width && lt_max(gpu->strides[d], host->strides[d]) <= max_pitch;
    if (has_pitch && plan->shape[d] > (chosen.along < 0 ? 1 : plan->shape[chosen.along])) {
      chosen.along = d;
    }
  }
  if (chosen.along >= 0) extents[chosen.along] = plan->shape[chosen.along];
  return chosen;
}

static lt_status queue_rows(lt_context *ctx, CUstream stream, const lt_plan *plan, bool is_upload,
                            rows layout, char *target, const char *source) {
  size_t width = (size_t)layout.width;
  if (layout.along < 0) {
    return is_upload
               ? LT_CU(ctx, MemcpyHtoDAsync, lt_device_pointer(target), source, width, stream)
               : LT_CU(ctx, MemcpyDtoHAsync, target, lt_device_pointer(source), width, stream);
  }
  /* The memory type says which of each pair of addresses counts. */
  CUDA_MEMCPY2D copy = {.srcMemoryType = is_upload ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
                        .srcHost = source,
                        .srcDevice = lt_device_pointer(source),
                        .srcPitch = (size_t)plan->operands[1].strides[layout.along],
                        .dstMemoryType = is_upload ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
                        .dstHost = target,
                        .dstDevice = lt_device_pointer(target),
                        .dstPitch = (size_t)plan->operands[0].strides[layout.along],
                        .WidthInBytes = width,
                        .Height = (size_t)plan->shape[layout.along]};
  return LT_CU(ctx, Memcpy2DAsync, &copy, stream);
}

static lt_status queue_all_rows(lt_context *ctx, CUstream stream, const lt_plan *plan,
                                int on_device) {
  int64_t extents[LT_MAX_DIMS];
  rows layout = choose_rows(plan, on_device, extents);
  lt_tiling tiling;
  lt_tiling_init(&tiling, plan, extents);
  LT_FOR_EACH_TILE (tile, &tiling, 0, tiling.count) {
    LT_TRY(queue_rows(ctx, stream, plan, on_device == 0, layout, tile.data[0], tile.data[1]));
  }
  return LT_OK;
}

/* The link moves short rows slowly, and each call of the driver takes microseconds. */
#define SHORT_ROW 256
#define MANY_ROWS (16 * LT_KIB)
#define MANY_CALLS 64

bool lt_transfer_is_scattered(const lt_plan *plan, int on_device) {
  if (lt_plan_is_packed(plan, on_device)) return false;
  lt_plan alone = {plan->ndim, 2,
                   .operands = {plan->operands[on_device], plan->operands[on_device]}};
  for (int d = 0; d < plan->ndim; d++) alone.shape[d] = plan->shape[d];
  lt_plan_drop_repeats(&alone, 0);
  lt_plan_follow(&alone, 0);
  int64_t extents[LT_MAX_DIMS];
  rows layout = choose_rows(&alone, 0, extents);
  int64_t count = lt_plan_numel(&alone) * lt_dtype_size(alone.operands[0].dtype) / layout.width;
  int64_t calls = layout.along < 0 ? count : count / alone.shape[layout.along];
  return layout.width < SHORT_ROW && (count >= MANY_ROWS || calls >= MANY_CALLS);
}

static lt_status queue_transfer(lt_context *ctx, lt_queue *queue, const lt_plan *plan,
                                int on_device, lt_fence *fence) {
  for (int i = 1; i >= 0; i--) {
    lt_storage *storage = plan->operands[i].storage;
    if (storage) LT_TRY(lt_queue_access(ctx, queue, (lt_access){storage, i == 0}));
  }
  lt_status status = queue_all_rows(ctx, queue->stream, plan, on_device);
  if (queue->graph) return status;
  *fence = lt_queue_fence(queue);
  lt_queue_mark(NULL, queue); /* if this fails, a wait may only take longer */
  return status;
}

lt_status lt_transfer_queue(lt_context *ctx, const lt_plan *plan, int on_device, lt_fence *fence) {
  lt_queue *queue;
  LT_TRY(lt_queue_begin(ctx, lt_storage_device(plan->operands[on_device].storage), &queue));
  lt_status status = queue_transfer(ctx, queue, plan, on_device, fence);
  lt_queue_end();
  return status;
}
