/* Transfers for host memory that the GPU cannot use as it lies. They pass through a ring of pinned
 * blocks: the CPU's threads pack or unpack one slab while the link carries the others. */
#include "cuda/transfer.h"

#include "core/iterator.h"
#include "cpu/cpu.h"
#include "cuda/device.h"

#define STAGES 3

/* Small slabs start the link sooner; large ones spend less on driver calls. */
#define SLABS_WANTED 8
#define SMALLEST_SLAB LT_MIB
#define LARGEST_SLAB (8 * LT_MIB)

/* Each pending upload holds its stages, so a host that ran ahead freely would keep pinning more. */
#define PENDING_UPLOADS 32

typedef struct pipeline {
  lt_tiling slabs;
  lt_dtype dtype;
  lt_pool *pool;
  int stage_count;
  int64_t charged; /* to a sandbox */
  lt_block stages[STAGES];
} pipeline;

static lt_status open_pipeline(lt_context *ctx, pipeline *p, const lt_plan *plan, int on_device) {
  const lt_operand *gpu = &plan->operands[on_device];
  p->dtype = gpu->dtype;
  p->stage_count = 0;
  p->charged = 0;
  LT_TRY(lt_gpu_open(ctx, lt_storage_device(gpu->storage)));
  LT_TRY(lt_storage_await(ctx, plan->operands[!on_device].storage));
  int64_t size = lt_dtype_size(p->dtype), total = lt_plan_numel(plan) * size;
  int64_t slab = SMALLEST_SLAB; /* a power of two, so that transfers of any size share blocks */
  while (slab < LARGEST_SLAB && slab * SLABS_WANTED < total) slab *= 2;
  lt_tiling_init_slabs(&p->slabs, plan, slab / size);
  p->pool = lt_gpu_pinned_pool();
  int64_t staged = lt_min(STAGES, p->slabs.count) * lt_min(slab, total);
  LT_TRY(lt_quota_charge(ctx, staged));
  p->charged = staged;
  for (; p->stage_count < lt_min(STAGES, p->slabs.count); p->stage_count++) {
    LT_TRY(lt_pool_take(ctx, p->pool, lt_min(slab, total), &p->stages[p->stage_count]));
  }
  return LT_OK;
}

/* The blocks go back with their fences, so the pool reuses none too soon. */
static void close_pipeline(lt_context *ctx, pipeline *p) {
  lt_quota_refund(ctx, p->charged);
  for (int i = 0; i < p->stage_count; i++) lt_pool_put(p->pool, &p->stages[i]);
}

/* The plan of one slab, with its stage in place of one operand. */
static lt_block *plan_slab(pipeline *p, int64_t number, int staged, lt_plan *out) {
  lt_block *stage = &p->stages[number % STAGES];
  lt_tile tile;
  lt_tile_seek(&p->slabs, &tile, number);
  lt_tile_plan(&p->slabs, &tile, out);
  out->operands[staged] = lt_plan_packed(out, p->dtype, stage->data);
  return stage;
}

static lt_status await_stage(lt_context *ctx, lt_block *stage) {
  LT_TRY(lt_fence_wait(ctx, stage->fence));
  stage->fence = 0;
  return LT_OK;
}

static lt_status send_slab(lt_context *ctx, pipeline *p, int64_t number, int on_device) {
  lt_plan plan;
  lt_block *stage = plan_slab(p, number, !on_device, &plan);
  lt_plan_follow(&plan, on_device);
  return lt_transfer_queue(ctx, &plan, on_device, &stage->fence);
}

static lt_status upload_slab(lt_context *ctx, pipeline *p, int64_t number) {
  lt_plan packing;
  LT_TRY(await_stage(ctx, plan_slab(p, number, 0, &packing)));
  lt_plan_follow(&packing, 0);
  lt_cpu_copy(&packing);
  return send_slab(ctx, p, number, 0);
}

lt_status lt_upload_staged(lt_context *ctx, const lt_plan *plan) {
  static _Atomic lt_fence recent[PENDING_UPLOADS];
  static atomic_uint started;
  _Atomic lt_fence *oldest = &recent[started++ % PENDING_UPLOADS];
  LT_TRY(lt_fence_wait(ctx, *oldest));
  pipeline p;
  lt_status status = open_pipeline(ctx, &p, plan, 0);
  for (int64_t i = 0; status == LT_OK && i < p.slabs.count; i++) status = upload_slab(ctx, &p, i);
  *oldest = plan->operands[0].storage->uses.latest;
  close_pipeline(ctx, &p);
  return status;
}

static lt_status unpack_slab(lt_context *ctx, pipeline *p, int64_t number, const lt_plan *whole) {
  lt_plan unpacking;
  LT_TRY(await_stage(ctx, plan_slab(p, number, 1, &unpacking)));
  for (int d = 0; d < whole->ndim; d++) {
    if (whole->operands[1].strides[d] != 0) continue;
    unpacking.shape[d] = whole->shape[d];
    unpacking.operands[1].strides[d] = 0;
  }
  lt_plan_follow(&unpacking, 0);
  lt_cpu_copy(&unpacking);
  return LT_OK;
}

lt_status lt_download_staged(lt_context *ctx, const lt_plan *plan) {
  /* What the source repeats crosses the link once, and is repeated while unpacking. */
  lt_plan distinct = *plan;
  lt_plan_drop_repeats(&distinct, 1);
  pipeline p;
  lt_status status = open_pipeline(ctx, &p, &distinct, 1);
  for (int64_t sent = 0, unpacked = 0; status == LT_OK && unpacked < p.slabs.count;) {
    bool has_free_stage = sent < p.slabs.count && sent - unpacked < STAGES;
    status =
        has_free_stage ? send_slab(ctx, &p, sent++, 1) : unpack_slab(ctx, &p, unpacked++, plan);
  }
  close_pipeline(ctx, &p);
  return status;
}
