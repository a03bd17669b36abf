/* The loops want packed elements of one dtype. A tile that is not so passes through buffers that
 * stay in the first-level cache. */
#ifndef LT_TILES_H
#define LT_TILES_H

#include "core/iterator.h"
#include "cpu/loops.h"

#define LT_BUFFER_BYTES 8192

typedef struct lt_buffer {
  _Alignas(64) char bytes[LT_BUFFER_BYTES];
} lt_buffer;

typedef struct lt_area {
  int64_t width, height;
} lt_area;

/* The dtypes that a value passes through. */
typedef struct lt_route {
  lt_dtype from, via, to;
} lt_route;

static inline lt_area lt_tile_area(const lt_tile *tile) {
  return (lt_area){tile->shape[0], tile->shape[1]};
}

static inline lt_grid lt_tile_grid(const lt_plan *plan, char *const *data, int operand) {
  const int64_t *strides = plan->operands[operand].strides;
  return (lt_grid){data[operand], strides[0], strides[1]};
}

static inline lt_grid lt_packed_grid(const void *data, lt_area area, lt_dtype dtype) {
  return (lt_grid){(char *)data, lt_dtype_size(dtype), area.width * lt_dtype_size(dtype)};
}

static inline bool lt_grid_is_packed(lt_grid grid, lt_area area, lt_dtype dtype) {
  int64_t size = lt_dtype_size(dtype);
  return grid.step == size && (area.height == 1 || grid.row_step == area.width * size);
}

/* Whether the loops can use the grid where it lies. */
static inline bool lt_grid_is_direct(lt_grid grid, lt_area area, lt_route route) {
  return route.from == route.via && route.via == route.to &&
         lt_grid_is_packed(grid, area, route.to);
}

/* Gives the packed values: in the grid itself, or in `buffer`. */
const void *lt_read_tile(const lt_loops *loops, lt_grid source, lt_area area, lt_route route,
                         void *buffer, lt_buffer *spare);

/* `values` may lie in `second`, but not in `first`. */
void lt_write_tile(const lt_loops *loops, lt_grid target, lt_area area, lt_route route,
                   const void *values, lt_buffer *first, lt_buffer *second);

/* Tiles of at most `numel` elements. If an input runs across operand 0, the plan is turned so that
 * each tile uses whole cache lines of both. */
void lt_cut_tiles(lt_tiling *tiling, lt_plan *plan, int64_t numel);

/* Runs work(argument, first tile, end tile), with at least `grain` elements for each thread. */
void lt_share_tiles(const lt_tiling *tiling, int64_t grain, void (*work)(void *, int64_t, int64_t),
                    void *argument);

#endif
