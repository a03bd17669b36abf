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

static lt_status queue_rows(lt_context *ctx, const lt_plan *plan, bool is_upload, rows layout,
                            char *target, const char *source) {
  size_t width = (size_t)layout.width;
  if (layout.along < 0) {
    return is_upload
               ? LT_CU(ctx, MemcpyHtoDAsync, lt_device_pointer(target), source, width, LT_STREAM)
               : LT_CU(ctx, MemcpyDtoHAsync, target, lt_device_pointer(source), width, LT_STREAM);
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
  return LT_CU(ctx, Memcpy2DAsync, &copy, LT_STREAM);
}

static lt_status queue_all_rows(lt_context *ctx, const lt_plan *plan, int on_device) {
  int64_t extents[LT_MAX_DIMS];
  rows layout = choose_rows(plan, on_device, extents);
  lt_tiling tiling;
  lt_tiling_init(&tiling, plan, extents);
  lt_tile tile;
  lt_tile_seek(&tiling, &tile, 0);
  for (int64_t i = 0; i < tiling.count; i++, lt_tile_advance(&tiling, &tile)) {
    LT_TRY(queue_rows(ctx, plan, on_device == 0, layout, tile.data[0], tile.data[1]));
  }
  return LT_OK;
}

lt_status lt_transfer_queue(lt_context *ctx, const lt_plan *plan, int on_device, lt_fence *fence) {
  lt_storage *gpu = plan->operands[on_device].storage, *host = plan->operands[!on_device].storage;
  lt_device device = lt_storage_device(gpu);
  LT_TRY(lt_queue_begin(ctx, device));
  lt_status status = host ? lt_queue_order_after(ctx, device, host->fence) : LT_OK;
  if (status == LT_OK) {
    status = queue_all_rows(ctx, plan, on_device);
    *fence = lt_queue_exact_fence(device);
    lt_storage_set_fence(gpu, *fence);
    if (host) lt_storage_set_fence(host, *fence);
  }
  lt_queue_end();
  return status;
}
