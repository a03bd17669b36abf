/* Gathering, scattering and masking. */
#include "cpu/cpu.h"
#include "cpu/kernels.h"
#include "cpu/tiles.h"

#define TILE (8 * LT_KIB)
#define GRAIN (16 * LT_KIB)

/* Rows at least this long are worth a call. */
#define LONG_ROW 16

typedef struct inspection {
  const int64_t *indices;
  lt_axis axis;
  atomic_bool is_suspect;
} inspection;

/* One pass that only the usual indices, from 1 up, get through. */
static void inspect(void *argument, int64_t begin, int64_t end) {
  inspection *task = argument;
  const uint64_t *indices = (const uint64_t *)task->indices, size = (uint64_t)task->axis.size;
  uint64_t signs[4] = {0};
  for (; begin + 4 <= end; begin += 4) {
    for (int i = 0; i < 4; i++) signs[i] |= (indices[begin + i] - 1) | (size - indices[begin + i]);
  }
  for (; begin < end; begin++) signs[0] |= (indices[begin] - 1) | (size - indices[begin]);
  if ((signs[0] | signs[1] | signs[2] | signs[3]) >> 63) task->is_suspect = true;
}

lt_status lt_cpu_check_indices(lt_context *ctx, const lt_lines *indices, lt_axis axis,
                               int64_t *offender) {
  inspection task = {(const int64_t *)indices->data, axis, false};
  lt_parallel_for(indices->length, 2 * GRAIN, inspect, &task);
  *offender = -1;
  for (int64_t i = 0; task.is_suspect && *offender < 0 && i < indices->length; i++) {
    if (lt_position_of(task.indices[i], axis) >= (uint64_t)axis.size) *offender = i;
  }
  return LT_OK;
}

typedef struct task {
  lt_tiling tiling;
  lt_indexing indexing;
  lt_axis axis;
  int64_t parts;
} task;

typedef struct grids {
  lt_grid dense, table, positions;
  lt_axis axis;
} grids;

LT_INLINE int64_t offset_of(int64_t index, lt_axis axis) {
  uint64_t position = (uint64_t)index - 1;
  if (!LT_LIKELY(position < (uint64_t)axis.size)) {
    position = lt_position_of(index, axis) < (uint64_t)axis.size ? lt_position_of(index, axis) : 0;
  }
  return (int64_t)position * axis.byte_stride;
}

/* Runs a statement with `dense` and `entry` at each pair of elements. */
#define FOR_EACH_PAIR(of, area, ...)                                                               \
  for (int64_t y = 0; y < (area).height; y++) {                                                    \
    const grids at = of;                                                                           \
    char *dense = at.dense.data + y * at.dense.row_step,                                           \
         *line = at.table.data + y * at.table.row_step;                                            \
    const char *index = at.positions.data + y * at.positions.row_step;                             \
    for (int64_t left = (area).width; left > 0;                                                    \
         left--, dense += at.dense.step, line += at.table.step, index += at.positions.step) {      \
      char *entry = line + offset_of(*(const int64_t *)index, at.axis);                            \
      __VA_ARGS__;                                                                                 \
    }                                                                                              \
  }

LT_INLINE void move_pairs(grids g, lt_area area, bool gathers, size_t nbytes) {
  if (gathers) FOR_EACH_PAIR(g, area, memcpy(dense, entry, nbytes))
  else FOR_EACH_PAIR(g, area, memcpy(entry, dense, nbytes))
}

/* With constant steps for the usual case, indices along a packed last dimension. */
LT_INLINE void move_elements(grids g, lt_area area, bool gathers, int64_t size) {
  if (g.dense.step != size || g.table.step != 0 || g.positions.step != 8 ||
      g.axis.byte_stride != size) {
    move_pairs(g, area, gathers, (size_t)size);
    return;
  }
  g.dense.step = g.axis.byte_stride = size;
  g.table.step = 0;
  g.positions.step = 8;
  move_pairs(g, area, gathers, (size_t)size);
}

static void add_pairs(grids g, lt_area area, lt_dtype dtype) {
  switch (dtype) {
#define ADD_PAIRS(name, id, type, kind, ...)                                                       \
  case id:                                                                                         \
    FOR_EACH_PAIR(g, area, {                                                                       \
      lt_##name *sum = (lt_##name *)entry, term = *(lt_##name *)dense;                             \
      *sum = (kind) == LT_KIND_FLOAT ? lt_store(name, lt_load_##name(*sum) + lt_load_##name(term)) \
                                     : lt_store(name, (uint64_t)*sum + (uint64_t)term);            \
    })                                                                                             \
    return;
    LT_DTYPES(ADD_PAIRS, )
  default: __builtin_unreachable();
  }
}

/* The tile as one column of whole rows, for when an index picks each. */
static grids as_column(grids g) {
  g.dense.step = g.dense.row_step;
  g.table.step = g.table.row_step;
  g.positions.step = g.positions.row_step;
  return g;
}

static void run_tile(const task *t, char *const *data, lt_area area) {
  const lt_plan *plan = t->tiling.plan;
  grids g = {lt_tile_grid(plan, data, LT_DENSE), lt_tile_grid(plan, data, LT_TABLE),
             lt_tile_grid(plan, data, LT_POSITIONS), t->axis};
  lt_dtype dtype = plan->operands[LT_DENSE].dtype;
  int64_t size = lt_dtype_size(dtype), row = area.width * size;
  bool picks_rows = g.positions.step == 0 && g.dense.step == size && g.table.step == size;
  bool gathers = t->indexing == LT_GATHER;
  lt_area column = {area.height, 1};
  if (t->indexing == LT_SCATTER_ADD) {
    if (!picks_rows || area.width < LONG_ROW || lt_dtype_is_half(dtype)) add_pairs(g, area, dtype);
    else
      FOR_EACH_PAIR(as_column(g), column,
                    lt_cpu_run(LT_OP_add, dtype, entry, (const void *[]){entry, dense}, area.width))
  } else if (!picks_rows) {
    LT_FOR_SIZE(size, move_elements(g, area, gathers, SIZE));
  } else if (row == 8 || row == 12 || row == 16) {
    if (row == 8) move_pairs(as_column(g), column, gathers, 8);
    else if (row == 12) move_pairs(as_column(g), column, gathers, 12);
    else move_pairs(as_column(g), column, gathers, 16);
  } else {
    move_pairs(as_column(g), column, gathers, (size_t)row);
  }
}

static void run_tiles(void *argument, int64_t begin, int64_t end) {
  const task *t = argument;
  LT_FOR_EACH_TILE (tile, &t->tiling, begin, end) {
    run_tile(t, tile.data, lt_tile_area(&tile));
  }
}

/* For writes of whole long rows: each part of the table goes to one thread, which passes over the
 * indices of the others. */
static void write_parts(void *argument, int64_t begin, int64_t end) {
  const task *t = argument;
  const lt_plan *plan = t->tiling.plan;
  uint64_t each = (uint64_t)lt_ceil_div(t->axis.size, t->parts);
  char *data[LT_MAX_OPERANDS];
  for (int64_t y = 0; y < plan->shape[1]; y++) {
    for (int i = 0; i <= LT_POSITIONS; i++)
      data[i] = plan->operands[i].data + y * plan->operands[i].strides[1];
    uint64_t position = lt_position_of(*(const int64_t *)data[LT_POSITIONS], t->axis);
    if (position < begin * each || position >= end * each) continue;
    run_tile(t, data, (lt_area){plan->shape[0], 1});
  }
}

lt_status lt_cpu_index(lt_context *ctx, lt_plan *plan, lt_indexing indexing, lt_axis axis) {
  task t;
  t.indexing = indexing;
  t.axis = axis;
  /* Two indices may name one element, so one tile must hold all the writes that could meet. */
  const int64_t *strides = plan->operands[LT_TABLE].strides;
  bool writes = indexing != LT_GATHER, can_share = true;
  for (int d = 2; writes && d < plan->ndim; d++) can_share &= strides[d] != 0;
  int64_t width = writes && strides[0] == 0 ? plan->shape[0] : lt_min(plan->shape[0], TILE);
  int64_t height = writes && strides[1] == 0 ? plan->shape[1] : lt_max(TILE / width, 1);
  lt_tiling_init_flat(&t.tiling, plan, width, height);
  bool writes_long_rows = writes && plan->ndim == 2 && plan->shape[0] / 8 >= LONG_ROW &&
                          plan->operands[LT_POSITIONS].strides[0] == 0 && strides[0] != 0;
  t.parts = writes_long_rows ? lt_min(lt_plan_numel(plan) / (2 * GRAIN), lt_thread_count()) : 1;
  if (t.parts > 1) lt_parallel_for(t.parts, 1, write_parts, &t);
  else if (can_share) lt_share_tiles(&t.tiling, GRAIN, run_tiles, &t);
  else run_tiles(&t, 0, t.tiling.count);
  return LT_OK;
}

#define MASK_BATCH 1024

/* Lists the set bytes of a batch, without a branch for each. */
static int64_t list_set(const uint8_t *mask, int64_t count, uint16_t *offsets) {
  int64_t found = 0, i = 0;
  for (uint64_t eight; i + 8 <= count; i += 8) {
    memcpy(&eight, mask + i, sizeof eight);
    if (eight == 0) continue;
#pragma GCC unroll 8
    for (int j = 0; j < 8; j++) {
      offsets[found] = (uint16_t)(i + j);
      found += (eight >> 8 * j & 0xff) != 0;
    }
  }
  for (; i < count; i++) {
    offsets[found] = (uint16_t)i;
    found += mask[i] != 0;
  }
  return found;
}

LT_INLINE void pick(const char *values, const uint16_t *offsets, int64_t count, int64_t size,
                    char *out) {
  for (int64_t i = 0; i < count; i++) memcpy(out + i * size, values + offsets[i] * size, size);
}

/* Another thread may have cleared some of the mask since it was counted, hence the last step. */
lt_status lt_cpu_select(lt_context *ctx, const lt_tensor *mask, const lt_tensor *values,
                        const lt_tensor *out) {
  const uint8_t *flags = (const uint8_t *)lt_tensor_data(mask);
  int64_t size = lt_dtype_size(values->dtype), numel = lt_tensor_numel(mask), room = out->shape[0];
  char *next = lt_tensor_data(out);
  uint16_t offsets[MASK_BATCH];
  for (int64_t at = 0; at < numel && room > 0; at += MASK_BATCH) {
    int64_t found = lt_min(list_set(flags + at, lt_min(MASK_BATCH, numel - at), offsets), room);
    LT_FOR_SIZE(size, pick(lt_tensor_data(values) + at * size, offsets, found, SIZE, next));
    next += found * size;
    room -= found;
  }
  memset(next, 0, (size_t)(room * size));
  return LT_OK;
}

lt_status lt_cpu_locate(lt_context *ctx, const lt_tensor *mask, const lt_tensor *out) {
  const uint8_t *flags = (const uint8_t *)lt_tensor_data(mask);
  int last = mask->ndim - 1;
  int64_t numel = lt_tensor_numel(mask), width = mask->shape[last], room = out->shape[0];
  int64_t outer[LT_MAX_DIMS] = {0}, row_start = 0, *next = (int64_t *)lt_tensor_data(out);
  uint16_t offsets[MASK_BATCH];
  for (int64_t at = 0; at < numel && room > 0; at += MASK_BATCH) {
    int64_t found = lt_min(list_set(flags + at, lt_min(MASK_BATCH, numel - at), offsets), room);
    for (int64_t i = 0; i < found; i++) {
      int64_t flat = at + offsets[i];
      for (; flat - row_start >= width; row_start += width) {
        for (int d = last; d-- > 0 && ++outer[d] == mask->shape[d];) outer[d] = 0;
      }
      for (int d = 0; d < last; d++) *next++ = outer[d] + 1;
      *next++ = flat - row_start + 1;
    }
    room -= found;
  }
  memset(next, 0, (size_t)(room * mask->ndim) * sizeof *next);
  return LT_OK;
}
