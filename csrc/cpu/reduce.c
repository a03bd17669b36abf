/* Folds a plan along the dimensions where its result has stride 0.
 *
 * A tile spans the two innermost dimensions. If the first is reduced, the tile's rows are folded at
 * once; otherwise whole tiles are combined lane by lane and their rows are folded last. Partial
 * results meet in a tree, and how the work is cut depends on the plan alone, never on the threads.
 */
#include "core/host_memory.h"
#include "cpu/cpu.h"
#include "cpu/evaluator.h"
#include "cpu/kernels.h"

#define FAN_IN 16
#define LEVELS 4
#define UNBUFFERED_TILE (16 * LT_KIB)
#define WIDE_ROW 128
#define GRAIN (32 * LT_KIB)

/* With fewer tiles of results than this, the reduced dimensions are cut into chunks too. */
#define TASKS_WANTED 32
#define FEWEST_TILES_IN_CHUNK 8

typedef struct reduction {
  const lt_plan *plan;
  const lt_step *map; /* the last */
  lt_schedule schedule;
  lt_op fold;
  lt_dtype dtype;
  int64_t size;
  bool reduces[2];
  lt_fold_loop *fold_rows;
  lt_column_loop *fold_columns; /* if wide rows can be folded together where they lie */
  bool maps_first;              /* into a buffer, unless the op is nothing or `fold_rows` does it */
  lt_step narrow_map;
  lt_program narrow_program;
  atomic_bool is_decided;
  lt_plan kept_plan, reduced_plan;
  lt_tiling kept, reduced;
  int64_t chunks, tiles_in_chunk;
  char *partials; /* a packed tile of results for each task, if there are chunks */
  int64_t partial_bytes;
} reduction;

/* Each level is the fold of up to FAN_IN of those below it. */
typedef struct tree {
  lt_buffer levels[LEVELS];
  int64_t lanes[LEVELS];
  int filled[LEVELS];
} tree;

void lt_cpu_fold(lt_op fold, lt_dtype dtype, void *out, const void *values, int64_t count) {
  lt_cpu_loops()->typed[dtype]->fold[fold](out, (const void *[]){values, values}, count, 1);
}

static void combine(const reduction *r, void *into, const void *values, int64_t lanes) {
  lt_cpu_run(r->fold, r->dtype, into, (const void *[]){into, values}, lanes);
}

/* A tile at an edge has fewer lanes than the others. */
static void add_to_level(const reduction *r, tree *t, int level, const char *values,
                         int64_t lanes) {
  char *sums = t->levels[level].bytes;
  int64_t common = t->filled[level]++ > 0 ? lt_min(lanes, t->lanes[level]) : (t->lanes[level] = 0);
  if (common > 0) combine(r, sums, values, common);
  if (lanes <= common) return;
  memcpy(sums + common * r->size, values + common * r->size, (size_t)((lanes - common) * r->size));
  t->lanes[level] = lanes;
}

static void carry(const reduction *r, tree *t, int level) {
  add_to_level(r, t, level + 1, t->levels[level].bytes, t->lanes[level]);
  t->filled[level] = 0;
}

static void add_to_tree(const reduction *r, tree *t, const char *values, int64_t lanes) {
  add_to_level(r, t, 0, values, lanes);
  for (int level = 0; level + 1 < LEVELS && t->filled[level] == FAN_IN; level++) carry(r, t, level);
}

/* Gives the level that holds everything, and leaves the tree empty. */
static int close_tree(const reduction *r, tree *t) {
  int top = LEVELS - 1;
  while (top > 0 && t->filled[top] == 0) top--;
  for (int level = 0; level < top; level++) {
    if (t->filled[level] > 0) carry(r, t, level);
  }
  t->filled[top] = 0;
  return top;
}

static void halve_rows(const reduction *r, char *rows, int64_t width, int64_t height) {
  for (; height > 1; height -= height / 2) {
    combine(r, rows, rows + (height - height / 2) * width * r->size, height / 2 * width);
  }
}

typedef struct worker {
  lt_evaluator evaluator;
  lt_buffer mapped;
  tree sums;
} worker;

/* Maps one tile, and folds its rows into `out` if they are reduced. */
static const char *digest(const reduction *r, worker *w, char *const *data, lt_area area, char *out,
                          int64_t *lanes) {
  if (r->fold_columns) {
    r->fold_columns(out, lt_tile_grid(r->plan, data, 1), area.width, area.height);
    *lanes = area.width;
    return out;
  }
  lt_evaluator_read(&w->evaluator, data, area);
  const void *const *inputs = w->evaluator.inputs;
  const void *values[] = {inputs[0], inputs[lt_ops[r->map->op].arity > 1]};
  *lanes = area.width * area.height;
  if (r->maps_first) {
    lt_cpu_run(r->map->op, r->map->dtype, &w->mapped, inputs, *lanes);
    values[0] = values[1] = w->mapped.bytes;
  }
  if (!r->reduces[0]) return values[0];
  if (r->reduces[1]) area = (lt_area){*lanes, 1};
  r->fold_rows(out, values, area.width, area.height);
  *lanes = area.height;
  return out;
}

static lt_area results_of(const reduction *r, const lt_tile *kept) {
  return r->reduces[0] ? (lt_area){kept->shape[1], 1} : lt_tile_area(kept);
}

static lt_grid target_of(const reduction *r, const lt_tile *kept) {
  lt_grid grid = lt_tile_grid(r->plan, kept->data, 0);
  return r->reduces[0] ? (lt_grid){grid.data, r->reduces[1] ? r->size : grid.row_step, 0} : grid;
}

static void deliver(const reduction *r, const lt_tile *kept, const char *values) {
  lt_write_tile(lt_cpu_loops(), target_of(r, kept), results_of(r, kept),
                (lt_route){r->dtype, r->dtype, r->dtype}, values, NULL, NULL);
}

/* Nothing can change `any` once it is true, or `all` once it is false. */
static bool decides(const reduction *r, const char *values, int64_t lanes) {
  return r->dtype == LT_BOOL && lanes == 1 && r->reduces[0] &&
         (r->fold == LT_OP_minimum) == !values[0];
}

static void run_task(reduction *r, worker *w, const lt_tile *kept, int64_t task) {
  int64_t begin = r->chunks == 1 ? 0 : task % r->chunks * r->tiles_in_chunk;
  int64_t end = lt_min(begin + r->tiles_in_chunk, r->reduced.count), lanes;
  lt_area results = results_of(r, kept);
  lt_grid target = target_of(r, kept);
  bool folds_in_place =
      r->reduces[0] && r->reduced.count == 1 && lt_grid_is_packed(target, results, r->dtype);
  char *folded = folds_in_place ? target.data : w->evaluator.spare.bytes;
  LT_FOR_EACH_TILE (part, &r->reduced, begin, end) {
    char *data[LT_MAX_OPERANDS];
    data[0] = NULL;
    for (int i = 1; i < r->plan->operand_count; i++) {
      data[i] = kept->data[i] + (part.data[i] - r->plan->operands[i].data);
    }
    lt_area area = {kept->shape[0] * part.shape[0], kept->shape[1] * part.shape[1]};
    const char *values = digest(r, w, data, area, folded, &lanes);
    if (folds_in_place) return;
    add_to_tree(r, &w->sums, values, lanes);
    if (!decides(r, values, lanes)) continue;
    if (r->kept.count == 1 && r->chunks > 1) r->is_decided = true;
    break;
  }
  int top = close_tree(r, &w->sums);
  char *sums = w->sums.levels[top].bytes;
  if (!r->reduces[0] && r->reduces[1]) {
    halve_rows(r, sums, results.width, w->sums.lanes[top] / results.width);
  }
  if (r->chunks == 1) deliver(r, kept, sums);
  else memcpy(r->partials + task * r->partial_bytes, sums, (size_t)r->partial_bytes);
}

static void run_tasks(void *argument, int64_t begin, int64_t end) {
  reduction *r = argument;
  worker w;
  memset(w.sums.filled, 0, sizeof w.sums.filled);
  lt_evaluator_init(&w.evaluator, &r->schedule,
                    r->kept.extent[0] * r->kept.extent[1] * r->reduced.extent[0] *
                        r->reduced.extent[1]);
  lt_tile kept;
  lt_tile_seek(&r->kept, &kept, begin / r->chunks);
  for (int64_t task = begin; task < end && !r->is_decided; task++) {
    if (task > begin && (r->chunks == 1 || task % r->chunks == 0)) lt_tile_advance(&r->kept, &kept);
    run_task(r, &w, &kept, task);
  }
}

static void join_chunks(const reduction *r) {
  lt_tile kept;
  lt_tile_seek(&r->kept, &kept, 0);
  for (int64_t i = 0; i < r->kept.count; i++, lt_tile_advance(&r->kept, &kept)) {
    char *rows = r->partials + i * r->chunks * r->partial_bytes;
    halve_rows(r, rows, r->partial_bytes / r->size, r->chunks);
    deliver(r, &kept, rows);
  }
}

static void choose_loops(reduction *r) {
  const lt_typed_loops *const *typed = lt_cpu_loops()->typed;
  const lt_step *map = r->map;
  r->fold_rows = typed[r->dtype]->fold[r->fold];
  r->maps_first = map->op != LT_OP_identity;
  bool has_wide_rows = r->plan->shape[0] >= WIDE_ROW &&
                       lt_schedule_reads_directly(&r->schedule, (lt_area){r->plan->shape[0], 1});
  bool folds_columns = !r->reduces[0] && r->reduces[1] && !r->maps_first && has_wide_rows;
  r->fold_columns = folds_columns ? typed[r->dtype]->fold_columns[r->fold] : NULL;
  if (!r->reduces[0] || r->fold != LT_OP_add) return;
  lt_dtype stored = r->plan->operands[1].dtype, via = map->inputs[0].rounded;
  lt_dtype narrow = via == LT_BOOL ? LT_BOOL : stored;
  if (typed[map->dtype]->sum_of[map->op]) {
    r->fold_rows = typed[map->dtype]->sum_of[map->op];
    r->maps_first = false;
  } else if (!r->maps_first && r->schedule.program->count == 1 && r->dtype == LT_INT64 &&
             typed[narrow] && typed[narrow]->widening_sum) {
    r->fold_rows = typed[narrow]->widening_sum;
    r->narrow_map = *map;
    r->narrow_map.inputs[0].rounded = r->narrow_map.inputs[0].dtype = narrow;
    r->map = &r->narrow_map;
    r->narrow_program = (lt_program){r->map, 1};
    lt_schedule_init(&r->schedule, r->plan, &r->narrow_program, true);
  }
}

static lt_area choose_area(const reduction *r) {
  const lt_plan *plan = r->plan;
  int64_t buffered = r->schedule.numel, numel = buffered;
  lt_area whole = {plan->shape[0], plan->shape[1]};
  bool has_constants = false;
  for (int i = 0; i < lt_ops[r->map->op].arity; i++) {
    has_constants |= r->map->inputs[i].origin == LT_FROM_NUMBER;
  }
  if (r->reduces[0] && !r->maps_first && !has_constants &&
      lt_schedule_reads_directly(&r->schedule, whole)) {
    numel = UNBUFFERED_TILE;
  }
  int64_t width = lt_min(whole.width, numel);
  if (r->fold_columns) return (lt_area){width, LT_COLUMN_HEIGHT};
  return (lt_area){width, whole.height == 1 ? 1 : lt_min(numel / width, buffered)};
}

static void cut(reduction *r, lt_plan *part, lt_tiling *tiling, lt_area area, bool is_reduced) {
  const lt_plan *plan = r->plan;
  part->ndim = plan->ndim;
  part->operand_count = plan->operand_count;
  for (int i = 0; i < plan->operand_count; i++) part->operands[i] = plan->operands[i];
  for (int d = 0; d < plan->ndim; d++) {
    part->shape[d] = (plan->operands[0].strides[d] == 0) == is_reduced ? plan->shape[d] : 1;
  }
  lt_tiling_init_flat(tiling, part, area.width, area.height);
}

lt_status lt_cpu_reduce(lt_context *ctx, lt_plan *plan, const lt_program *program, lt_op fold) {
  const lt_step *map = &program->steps[program->count - 1];
  reduction r;
  r.plan = plan;
  r.map = map;
  lt_schedule_init(&r.schedule, plan, program, true);
  r.fold = fold;
  r.dtype = map->produced;
  r.size = lt_dtype_size(r.dtype);
  for (int d = 0; d < 2; d++) r.reduces[d] = plan->operands[0].strides[d] == 0;
  atomic_init(&r.is_decided, false);
  choose_loops(&r);
  lt_area area = choose_area(&r);
  cut(&r, &r.kept_plan, &r.kept, area, false);
  cut(&r, &r.reduced_plan, &r.reduced, area, true);

  int64_t numel = lt_plan_numel(plan),
          grain = program->count > 1 ? lt_program_grain(program) : GRAIN;
  int64_t chunks = lt_min(TASKS_WANTED / r.kept.count, numel / r.kept.count / grain);
  if (!r.reduces[0]) chunks = lt_min(chunks, r.reduced.count / FEWEST_TILES_IN_CHUNK);
  r.tiles_in_chunk = lt_ceil_div(r.reduced.count, lt_max(chunks, 1));
  r.chunks = lt_ceil_div(r.reduced.count, r.tiles_in_chunk);
  r.partial_bytes = r.kept.extent[0] * r.kept.extent[1] * r.size;
  lt_buffer few;
  int64_t tasks = r.kept.count * r.chunks, needed = r.chunks > 1 ? tasks * r.partial_bytes : 0;
  lt_block many = {.data = few.bytes};
  if (needed > LT_BUFFER_BYTES) LT_TRY(lt_scratch_take(ctx, needed, &many));
  r.partials = many.data;

  /* `any` and `all` are often decided before a thread could wake. */
  if (r.dtype == LT_BOOL && r.kept.count == 1 && r.chunks > 1) run_tasks(&r, 0, 1);
  if (!r.is_decided) lt_parallel_for(tasks, lt_ceil_div(grain, numel / tasks), run_tasks, &r);
  if (r.is_decided) *plan->operands[0].data = (char)(fold == LT_OP_maximum);
  else if (r.chunks > 1) join_chunks(&r);
  if (needed > LT_BUFFER_BYTES) lt_scratch_put(ctx, needed, &many);
  return LT_OK;
}
