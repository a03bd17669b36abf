/* Strided and converting copies. */
#include "cpu/cpu.h"

#include "core/iterator.h"
#include "cpu/loops.h"

/* The elements of a tile that converts through buffers, which stay in the first-level cache. */
#define BUFFERED_TILE 2048
#define PLAIN_TILE_BYTES (64 * LT_KIB)
#define TRANSPOSED_WIDTH 256
#define BYTES_PER_THREAD (128 * LT_KIB)

void lt_cpu_cast(lt_dtype to, void *target, lt_dtype from, const void *source, int64_t count) {
  lt_cpu_loops()->cast[to][from](target, source, count);
}

static lt_grid grid_of(const lt_plan *plan, const lt_tile *tile, int operand) {
  const int64_t *strides = plan->operands[operand].strides;
  return (lt_grid){tile->data[operand], strides[0], strides[1]};
}

static bool is_packed(lt_grid grid, int64_t width, int64_t height, int64_t size) {
  return grid.step == size && (height == 1 || grid.row_step == width * size);
}

static void convert_tile(const lt_loops *loops, const lt_plan *plan, const lt_tile *tile) {
  _Alignas(64) char gathered[BUFFERED_TILE * 8], converted[BUFFERED_TILE * 8];
  lt_dtype to = plan->operands[0].dtype, from = plan->operands[1].dtype;
  int64_t to_size = lt_dtype_size(to), from_size = lt_dtype_size(from);
  int64_t width = tile->shape[0], height = tile->shape[1];
  lt_grid target = grid_of(plan, tile, 0), source = grid_of(plan, tile, 1);
  if (!is_packed(source, width, height, from_size)) {
    loops->move[from_size]((lt_grid){gathered, from_size, width * from_size}, source, width,
                           height);
    source.data = gathered;
  }
  bool is_direct = is_packed(target, width, height, to_size);
  loops->cast[to][from](is_direct ? target.data : converted, source.data, width * height);
  if (is_direct) return;
  loops->move[to_size](target, (lt_grid){converted, to_size, width * to_size}, width, height);
}

static void copy_tiles(void *argument, int64_t begin, int64_t end) {
  const lt_tiling *tiling = argument;
  const lt_plan *plan = tiling->plan;
  const lt_loops *loops = lt_cpu_loops();
  lt_dtype dtype = plan->operands[0].dtype;
  lt_tile tile;
  lt_tile_seek(tiling, &tile, begin);
  for (int64_t number = begin; number < end; number++) {
    if (number > begin) lt_tile_advance(tiling, &tile);
    if (dtype != plan->operands[1].dtype) {
      convert_tile(loops, plan, &tile);
    } else {
      loops->move[lt_dtype_size(dtype)](grid_of(plan, &tile, 0), grid_of(plan, &tile, 1),
                                        tile.shape[0], tile.shape[1]);
    }
  }
}

/* If the source runs faster along another dimension, makes that the second and gives true. */
static bool face_source(lt_plan *plan) {
  const int64_t *strides = plan->operands[1].strides;
  int fastest = 0;
  for (int d = 1; d < plan->ndim; d++) {
    if (strides[d] != 0 && lt_abs(strides[d]) < lt_abs(strides[fastest])) fastest = d;
  }
  if (fastest > 0) lt_plan_swap_dims(plan, 1, fastest);
  return fastest > 0;
}

void lt_cpu_copy(lt_plan *plan) {
  lt_dtype to = plan->operands[0].dtype, from = plan->operands[1].dtype;
  int64_t size = lt_max(lt_dtype_size(to), lt_dtype_size(from));
  int64_t area = to == from ? PLAIN_TILE_BYTES / size : BUFFERED_TILE, width = area;
  /* A transposed tile is at least one cache line high, so that no line is fetched twice. */
  if (face_source(plan)) {
    width =
        area / lt_min(plan->shape[1], lt_max(area / TRANSPOSED_WIDTH, 64 / lt_dtype_size(from)));
  }
  width = lt_min(width, plan->shape[0]);
  lt_tiling tiling;
  lt_tiling_init_flat(&tiling, plan, width, area / width);
  int64_t tile_bytes = tiling.extent[0] * tiling.extent[1] * size;
  lt_parallel_for(tiling.count, lt_ceil_div(BYTES_PER_THREAD, tile_bytes), copy_tiles, &tiling);
}
