/* Strided and converting copies. */
#include "cpu/cpu.h"

#include "cpu/tiles.h"

#define PLAIN_TILE_BYTES (64 * LT_KIB)
#define BYTES_PER_THREAD (128 * LT_KIB)

void lt_cpu_cast(lt_dtype to, void *target, lt_dtype from, const void *source, int64_t count) {
  lt_cpu_loops()->cast[to][from](target, source, count);
}

void lt_cpu_repeat(lt_dtype dtype, void *target, const void *value, int64_t count) {
  int64_t size = lt_dtype_size(dtype);
  lt_cpu_loops()->move[size]((lt_grid){target, size, 0}, (lt_grid){(char *)value, 0, 0}, count, 1);
}

static void convert_tile(const lt_loops *loops, const lt_plan *plan, const lt_tile *tile) {
  lt_buffer gathered, spare;
  lt_dtype to = plan->operands[0].dtype, from = plan->operands[1].dtype;
  lt_route route = {from, from, from};
  lt_area area = lt_tile_area(tile);
  const void *values =
      lt_read_tile(loops, lt_tile_grid(plan, tile->data, 1), area, route, &gathered, &spare);
  route.to = to;
  lt_write_tile(loops, lt_tile_grid(plan, tile->data, 0), area, route, values, &spare, &gathered);
}

static void copy_tiles(void *argument, int64_t begin, int64_t end) {
  const lt_tiling *tiling = argument;
  const lt_plan *plan = tiling->plan;
  const lt_loops *loops = lt_cpu_loops();
  lt_dtype dtype = plan->operands[0].dtype;
  LT_FOR_EACH_TILE (tile, tiling, begin, end) {
    if (dtype != plan->operands[1].dtype) {
      convert_tile(loops, plan, &tile);
    } else {
      loops->move[lt_dtype_size(dtype)](lt_tile_grid(plan, tile.data, 0),
                                        lt_tile_grid(plan, tile.data, 1), tile.shape[0],
                                        tile.shape[1]);
    }
  }
}

void lt_cpu_copy(lt_plan *plan) {
  lt_dtype to = plan->operands[0].dtype, from = plan->operands[1].dtype;
  int64_t size = lt_max(lt_dtype_size(to), lt_dtype_size(from));
  lt_tiling tiling;
  bool needs_no_buffer = to == from || (lt_plan_is_packed(plan, 0) && lt_plan_is_packed(plan, 1));
  lt_cut_tiles(&tiling, plan, (needs_no_buffer ? PLAIN_TILE_BYTES : LT_BUFFER_BYTES) / size);
  lt_share_tiles(&tiling, BYTES_PER_THREAD / size, copy_tiles, &tiling);
}
