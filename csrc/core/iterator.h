/* The one strided walk: it cuts a plan into numbered tiles, so that threads can share them out. */
#ifndef LT_ITERATOR_H
#define LT_ITERATOR_H

#include "core/plan.h"

typedef struct lt_tiling {
  const lt_plan *plan;
  int64_t extent[LT_MAX_DIMS]; /* of a whole tile */
  int64_t across[LT_MAX_DIMS]; /* tiles along each dimension */
  int64_t count;
} lt_tiling;

void lt_tiling_init(lt_tiling *tiling, const lt_plan *plan, const int64_t *extents);

/* Tiles of at most width by height, over the two innermost dimensions. */
void lt_tiling_init_flat(lt_tiling *tiling, const lt_plan *plan, int64_t width, int64_t height);

/* Tiles of at most `numel` elements, each a run in the plan's order. */
void lt_tiling_init_slabs(lt_tiling *tiling, const lt_plan *plan, int64_t numel);

typedef struct lt_tile {
  char *data[LT_MAX_OPERANDS];
  int64_t shape[LT_MAX_DIMS];
  int64_t position[LT_MAX_DIMS]; /* counted in tiles */
} lt_tile;

void lt_tile_seek(const lt_tiling *tiling, lt_tile *tile, int64_t number);

/* The last tile is followed by the first. */
void lt_tile_advance(const lt_tiling *tiling, lt_tile *tile);

/* Declares `tile`, and goes through those from `begin` up to `end`. */
#define LT_FOR_EACH_TILE(tile, tiling, begin, end)                                                 \
  lt_tile tile;                                                                                    \
  lt_tile_seek(tiling, &(tile), begin);                                                            \
  for (int64_t left = (end) - (begin); left > 0;                                                   \
       --left > 0 ? lt_tile_advance(tiling, &(tile)) : (void)0)

/* The tile as a plan of its own. */
void lt_tile_plan(const lt_tiling *tiling, const lt_tile *tile, lt_plan *out);

#endif
