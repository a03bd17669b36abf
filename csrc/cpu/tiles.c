#include "cpu/tiles.h"

#include "cpu/cpu.h"

#define CACHE_LINE 64
#define TRANSPOSED_WIDTH 256
#define FEW_ROWS 16

static int count_casts(lt_route route) {
  return (route.from != route.via) + (route.via != route.to);
}

/* Casts along the route into `out`, with `between` for the middle step. */
static void cast(const lt_loops *loops, lt_route route, const void *values, int64_t count,
                 void *between, void *out) {
  if (count_casts(route) == 2) {
    loops->cast[route.via][route.from](between, values, count);
    values = between;
    route.from = route.via;
  }
  loops->cast[route.to][route.from](out, values, count);
}

static const void *repeat_row(const lt_loops *loops, lt_grid source, lt_area area, lt_route route,
                              char *buffer, lt_buffer *spare) {
  const void *row = lt_read_tile(loops, source, (lt_area){area.width, 1}, route, buffer, spare);
  int64_t done = area.width * lt_dtype_size(route.to), nbytes = done * area.height;
  if (row != buffer) memcpy(buffer, row, (size_t)done);
  for (; done < nbytes; done *= 2)
    memcpy(buffer + done, buffer, (size_t)lt_min(done, nbytes - done));
  return buffer;
}

const void *lt_read_tile(const lt_loops *loops, lt_grid source, lt_area area, lt_route route,
                         void *buffer, lt_buffer *spare) {
  if (source.row_step == 0 && area.height > FEW_ROWS)
    return repeat_row(loops, source, area, route, buffer, spare);
  const void *values = source.data;
  int casts = count_casts(route);
  if (!lt_grid_is_packed(source, area, route.from)) {
    values = casts == 1 ? spare->bytes : buffer;
    loops->move[lt_dtype_size(route.from)](lt_packed_grid(values, area, route.from), source,
                                           area.width, area.height);
  }
  if (casts == 0) return values;
  cast(loops, route, values, area.width * area.height, spare, buffer);
  return buffer;
}

void lt_write_tile(const lt_loops *loops, lt_grid target, lt_area area, lt_route route,
                   const void *values, lt_buffer *first, lt_buffer *second) {
  int casts = count_casts(route);
  if (casts > 0) {
    bool is_packed = lt_grid_is_packed(target, area, route.to);
    void *converted = is_packed ? target.data : casts == 1 ? first->bytes : second->bytes;
    cast(loops, route, values, area.width * area.height, first, converted);
    if (is_packed) return;
    values = converted;
  }
  loops->move[lt_dtype_size(route.to)](target, lt_packed_grid(values, area, route.to), area.width,
                                       area.height);
}

void lt_cut_tiles(lt_tiling *tiling, lt_plan *plan, int64_t numel) {
  int64_t width = numel;
  for (int i = 1; i < plan->operand_count && width == numel; i++) {
    int across = lt_plan_fastest_dim(plan, i);
    if (across == 0) continue;
    lt_plan_swap_dims(plan, 1, across);
    int64_t line = CACHE_LINE / lt_dtype_size(plan->operands[i].dtype);
    width = numel / lt_min(plan->shape[1], lt_max(numel / TRANSPOSED_WIDTH, line));
  }
  width = lt_min(width, plan->shape[0]);
  int64_t height = plan->shape[1] == 1 ? 1 : numel / width;
  /* So that each tile of short rows starts on a cache line, and holds whole blocks of a chain. */
  if (height > 64) height -= height % (height > 256 ? 64 : 16);
  lt_tiling_init_flat(tiling, plan, width, height);
}

void lt_share_tiles(const lt_tiling *tiling, int64_t grain, void (*work)(void *, int64_t, int64_t),
                    void *argument) {
  if (tiling->count == 1) {
    work(argument, 0, 1);
    return;
  }
  int64_t numel = tiling->extent[0] * tiling->extent[1];
  lt_parallel_for(tiling->count, lt_ceil_div(grain, numel), work, argument);
}
