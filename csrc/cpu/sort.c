/* Stable sorting. Every dtype becomes an unsigned key of its own width, in the same order. */
#include "core/host_memory.h"
#include "cpu/cpu.h"
#include "cpu/kernels.h"

#define GRAIN (4 * LT_KIB)
#define FEW 32
#define BATCH 256

typedef struct item {
  uint64_t key;
  int64_t position;
} item;

typedef struct task {
  const lt_lines *lines;
  bool descending;
  int64_t kept, room; /* the items held at once */
  char *values;
  int64_t *positions;
  item *scratch; /* twice the room, for each share of the lines */
  int64_t lines_in_share;
} task;

static void make_keys(lt_dtype dtype, const char *values, int64_t count, uint64_t *keys) {
  switch (dtype) {
#define MAKE_KEYS(name, id, ...)                                                                   \
  case id:                                                                                         \
    for (int64_t i = 0; i < count; i++) keys[i] = lt_sort_key(id, values + i * sizeof(lt_##name)); \
    return;
    LT_DTYPES(MAKE_KEYS, )
  default: __builtin_unreachable();
  }
}

/* Counts what goes before each item. It is quadratic, but has no branch to mispredict. */
static void sort_few(const item *items, int64_t count, item *out) {
  for (int64_t i = 0; i < count; i++) {
    int64_t rank = 0;
    for (int64_t j = 0; j < i; j++) rank += items[j].key <= items[i].key;
    for (int64_t j = i + 1; j < count; j++) rank += items[j].key < items[i].key;
    out[rank] = items[i];
  }
}

#define WIDEST_DIGIT 11

/* Spreads the items over buckets by the top digit of their distance from the least key, and sorts
 * each bucket likewise. The result is in `other` if `moves`, and in `items` if not. */
static void sort_items(item *items, item *other, int64_t count, bool moves) {
  uint64_t least = UINT64_MAX, most = 0;
  for (int64_t i = 0; i < count && count > FEW; i++) {
    least = items[i].key < least ? items[i].key : least;
    most = items[i].key > most ? items[i].key : most;
  }
  if (least >= most) {
    bool is_sorted = least == most;
    if (!is_sorted) sort_few(items, count, other);
    if (is_sorted == moves)
      memcpy(moves ? other : items, moves ? items : other, count * sizeof(item));
    return;
  }
  int digit = (int)lt_min(62 - __builtin_clzll((uint64_t)count), WIDEST_DIGIT);
  int shift = (int)lt_max(64 - __builtin_clzll(most - least) - digit, 0);
  int64_t buckets = (int64_t)((most - least) >> shift) + 1, ends[buckets];
  memset(ends, 0, sizeof ends);
  for (int64_t i = 0; i < count; i++) ends[(items[i].key - least) >> shift]++;
  for (int64_t bucket = 0, start = 0; bucket < buckets; bucket++) {
    start += ends[bucket];
    ends[bucket] = start - ends[bucket];
  }
  for (int64_t i = 0; i < count; i++) other[ends[(items[i].key - least) >> shift]++] = items[i];
  for (int64_t bucket = 0, start = 0; bucket < buckets; start = ends[bucket++]) {
    if (ends[bucket] > start)
      sort_items(other + start, items + start, ends[bucket] - start, !moves);
  }
}

/* When few are kept, the items are cut back whenever they fill their room, and from then on only a
 * key that beats the last of them gets in. */
static void sort_line(const task *t, const char *line, item *items) {
  lt_dtype dtype = t->lines->dtype;
  uint64_t keys[BATCH], flip = t->descending ? UINT64_MAX : 0, bar = 0;
  bool has_bar = false;
  int64_t held = 0;
  for (int64_t at = 0; at < t->lines->length; at += BATCH) {
    int64_t count = lt_min(BATCH, t->lines->length - at);
    if (held + count > t->room) {
      sort_items(items, items + t->room, held, false);
      held = t->kept;
      bar = items[held - 1].key;
      has_bar = true;
    }
    make_keys(dtype, line + at * lt_dtype_size(dtype), count, keys);
    for (int64_t i = 0; i < count; i++) {
      if (!has_bar || (keys[i] ^ flip) < bar) items[held++] = (item){keys[i] ^ flip, at + i};
    }
  }
  sort_items(items, items + t->room, held, false);
}

LT_INLINE void pick_values(const char *line, const item *items, int64_t count, int64_t size,
                           char *out) {
  for (int64_t i = 0; i < count; i++) memcpy(out + i * size, line + items[i].position * size, size);
}

static void sort_shares(void *argument, int64_t first_share, int64_t end_share) {
  const task *t = argument;
  item *items = t->scratch + 2 * t->room * first_share;
  int64_t size = lt_dtype_size(t->lines->dtype);
  int64_t end = lt_min(end_share * t->lines_in_share, t->lines->count);
  for (int64_t number = first_share * t->lines_in_share; number < end; number++) {
    const char *line = t->lines->data + number * t->lines->length * size;
    sort_line(t, line, items);
    for (int64_t i = 0; i < t->kept; i++)
      t->positions[number * t->kept + i] = items[i].position + 1;
    if (!t->values) continue;
    LT_FOR_SIZE(size, pick_values(line, items, t->kept, SIZE, t->values + number * t->kept * size));
  }
}

/* All the scratch is taken before anything is written. If it is short, one thread does the work. */
lt_status lt_cpu_sort(lt_context *ctx, const lt_lines *lines, bool descending,
                      const lt_tensor *values, const lt_tensor *positions) {
  int64_t kept = positions->shape[positions->ndim - 1];
  int64_t room = lt_min(lines->length, 2 * kept + BATCH), each = 2 * room * (int64_t)sizeof(item);
  int64_t shares =
      lt_min(lines->count, lt_min(lines->count * lines->length / GRAIN, lt_thread_count()));
  item few[2 * BATCH];
  lt_block block = {.data = (char *)few};
  if (shares < 2 || lt_scratch_take(ctx, shares * each, &block) != LT_OK) {
    shares = 1;
    block.data = (char *)few;
    if (room > BATCH) LT_TRY(lt_scratch_take(ctx, each, &block));
  }
  task t = {lines,
            descending,
            kept,
            room,
            values ? lt_tensor_data(values) : NULL,
            (int64_t *)lt_tensor_data(positions),
            (item *)block.data,
            lt_ceil_div(lines->count, shares)};
  lt_parallel_for(shares, 1, sort_shares, &t);
  if (block.data != (char *)few) lt_scratch_put(ctx, shares * each, &block);
  return LT_OK;
}
