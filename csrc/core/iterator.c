#include "core/iterator.h"

void lt_tiling_init(lt_tiling *tiling, const lt_plan *plan, const int64_t *extents) {
  tiling->plan = plan;
  tiling->count = 1;
  for (int d = 0; d < plan->ndim; d++) {
    int64_t size = plan->shape[d], extent = lt_min(extents[d], size);
    tiling->extent[d] = extent;
    tiling->across[d] = extent == size ? 1 : lt_ceil_div(size, extent);
    tiling->count *= tiling->across[d];
  }
}

void lt_tiling_init_flat(lt_tiling *tiling, const lt_plan *plan, int64_t width, int64_t height) {
  int64_t extents[LT_MAX_DIMS];
  for (int d = 0; d < plan->ndim; d++) extents[d] = d == 0 ? width : d == 1 ? height : 1;
  lt_tiling_init(tiling, plan, extents);
}

void lt_tiling_init_slabs(lt_tiling *tiling, const lt_plan *plan, int64_t numel) {
  int64_t extents[LT_MAX_DIMS];
  for (int d = 0; d < plan->ndim; d++) {
    extents[d] = numel;
    numel = lt_max(numel / plan->shape[d], 1);
  }
  lt_tiling_init(tiling, plan, extents);
}

static void move_along(const lt_tiling *tiling, lt_tile *tile, int dim, int64_t position) {
  const lt_plan *plan = tiling->plan;
  int64_t extent = tiling->extent[dim], distance = (position - tile->position[dim]) * extent;
  for (int i = 0; i < plan->operand_count; i++) {
    tile->data[i] += distance * plan->operands[i].strides[dim];
  }
  tile->position[dim] = position;
  tile->shape[dim] = lt_min(extent, plan->shape[dim] - position * extent);
}

void lt_tile_seek(const lt_tiling *tiling, lt_tile *tile, int64_t number) {
  const lt_plan *plan = tiling->plan;
  for (int i = 0; i < plan->operand_count; i++) tile->data[i] = plan->operands[i].data;
  for (int d = 0; d < plan->ndim; d++) {
    tile->position[d] = 0;
    tile->shape[d] = tiling->extent[d];
    if (number == 0) continue;
    move_along(tiling, tile, d, number % tiling->across[d]);
    number /= tiling->across[d];
  }
}

void lt_tile_advance(const lt_tiling *tiling, lt_tile *tile) {
  for (int d = 0; d < tiling->plan->ndim; d++) {
    if (tiling->across[d] == 1) continue;
    int64_t next = tile->position[d] + 1;
    move_along(tiling, tile, d, next < tiling->across[d] ? next : 0);
    if (next < tiling->across[d]) return;
  }
}

void lt_tile_plan(const lt_tiling *tiling, const lt_tile *tile, lt_plan *out) {
  const lt_plan *plan = tiling->plan;
  out->ndim = plan->ndim;
  out->operand_count = plan->operand_count;
  for (int d = 0; d < plan->ndim; d++) out->shape[d] = tile->shape[d];
  for (int i = 0; i < plan->operand_count; i++) {
    out->operands[i] = plan->operands[i];
    out->operands[i].data = tile->data[i];
  }
}
