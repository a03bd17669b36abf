/* luatensor.h, in a program that does not link to Lua. */
#include "check.h"

#include <dirent.h>
#include <pthread.h>

static luatensor_context *ctx;

static bool holds(luatensor_tensor *t, const float *expected, int count) {
  const float *actual = floats_of(ctx, t);
  bool is_same = true;
  for (int i = 0; i < count; i++) is_same &= actual[i] == expected[i];
  luatensor_release(ctx, t);
  return is_same;
}

static void makes_describes_views_and_copies(void) {
  float numbers[] = {1, 2, 3, 4, 5, 6};
  luatensor_tensor *t, *transposed, *copy, *column, *backwards;
  luatensor_layout seen;
  OK(luatensor_wrap(ctx, FLOATS(2, 3), numbers, NULL, NULL, &t));
  OK(luatensor_describe(t, &seen));
  CHECK(seen.dtype == LT_FLOAT32 && seen.device == LUATENSOR_CPU && !seen.is_readonly);
  CHECK(seen.ndim == 2 && seen.shape[1] == 3 && seen.strides[0] == 3 && seen.strides[1] == 1);
  CHECK(floats_of(ctx, t) == numbers);

  OK(luatensor_view(ctx, t, &(luatensor_layout){LT_FLOAT32, 2, DIMS(3, 2), DIMS(1, 3)}, 0,
                    &transposed));
  OK(luatensor_empty(ctx, FLOATS(3, 2), &copy));
  OK(luatensor_copy(ctx, copy, transposed));
  CHECK(holds(copy, (float[]){1, 4, 2, 5, 3, 6}, 6));
  OK(luatensor_narrow(ctx, t, 1, 2, 1, &column));
  OK(luatensor_fill(ctx, column, 9));
  CHECK(numbers[1] == 2 && numbers[2] == 9 && numbers[5] == 9);
  OK(luatensor_view(ctx, column, FLOATS(2), -4, &copy));
  CHECK(holds(copy, (float[]){2, 9}, 2));

  luatensor_layout reversed = {LT_FLOAT32, 1, DIMS(3), DIMS(-2)};
  OK(luatensor_wrap(ctx, &reversed, &numbers[4], NULL, NULL, &backwards));
  OK(luatensor_zeros(ctx, FLOATS(3), &copy));
  CHECK(floats_of(ctx, copy)[2] == 0);
  OK(luatensor_copy(ctx, copy, backwards));
  CHECK(holds(copy, (float[]){5, 9, 1}, 3));
  luatensor_release(ctx, backwards);
  luatensor_release(ctx, column);
  luatensor_release(ctx, transposed);
  luatensor_release(NULL, t);

  OK(luatensor_wrap(ctx, FLOATS(0, 3), NULL, NULL, NULL, &t));
  CHECK(floats_of(ctx, t) == NULL);
  luatensor_release(ctx, t);
}

static void computes(void) {
  float numbers[] = {1, 2, 3, 4};
  luatensor_tensor *t, *out;
  OK(luatensor_wrap(ctx, FLOATS(2, 2), numbers, NULL, NULL, &t));
  OK(luatensor_map(ctx, op_named("sub"), (luatensor_operand[]){{NULL, 10}, {t}}, 2, NULL, &out));
  CHECK(holds(out, (float[]){9, 8, 7, 6}, 4));
  OK(luatensor_matmul(ctx, t, t, NULL, &out));
  CHECK(holds(out, (float[]){7, 10, 15, 22}, 4));
  OK(luatensor_reduce(ctx, op_named("sum"), t, 1 << 1, NULL, &out));
  CHECK(holds(out, (float[]){3, 7}, 2));
  OK(luatensor_reduce(ctx, op_named("mean"), t, 0, NULL, &out));
  CHECK(holds(out, (float[]){2.5F}, 1));
  int64_t position;
  OK(luatensor_wrap(ctx, &(luatensor_layout){LT_INT64}, &position, NULL, NULL, &out));
  OK(luatensor_reduce(ctx, op_named("argmax"), t, 0, out, NULL));
  CHECK(position == 4);
  luatensor_release(ctx, out);
  OK(luatensor_map(ctx, op_named("add_scaled"), (luatensor_operand[]){{t}, {t}, {NULL, 2}}, 3, t,
                   NULL));
  OK(luatensor_matmul(ctx, t, t, t, NULL));
  CHECK(holds(t, (float[]){63, 90, 135, 198}, 4));
}

static void deletes_once_after_the_last_user(void) {
  float numbers[4];
  atomic_int deletions = 0;
  luatensor_tensor *t, *view;
  bool is_released;
  OK(luatensor_wrap(ctx, FLOATS(4), numbers, count_call, &deletions, &t));
  OK(luatensor_view(ctx, t, NULL, 0, &view));
  luatensor_release(ctx, t);
  CHECK(deletions == 0);
  luatensor_release(NULL, view);
  CHECK(deletions == 1);

  OK(luatensor_wrap(ctx, FLOATS(4), numbers, count_call, &deletions, &t));
  OK(luatensor_view(ctx, t, NULL, 0, &view));
  CHECK(floats_of(ctx, t) == floats_of(ctx, view));
  OK(luatensor_revoke(ctx, t, &is_released));
  CHECK(!is_released && deletions == 1);
  FAILS(LT_ERROR_STATE, luatensor_fill(ctx, view, 1), "revoked");
  luatensor_release(ctx, view);
  OK(luatensor_revoke(ctx, t, &is_released));
  CHECK(is_released && deletions == 2);
  FAILS(LT_ERROR_STATE, luatensor_view(ctx, t, NULL, 0, &view), "revoked");
  FAILS(LT_ERROR_STATE, luatensor_data(ctx, t, &(void *){0}), "revoked");
  luatensor_release(ctx, t);
  CHECK(deletions == 2);
}

static void refuses_bad_layouts(void) {
  float numbers[4];
  atomic_int deletions = 0;
  luatensor_tensor *t = (void *)numbers, *view;
  REFUSED(luatensor_zeros(NULL, FLOATS(1), &t), "ctx is NULL");
  CHECK(t == NULL);
  REFUSED(luatensor_zeros(ctx, NULL, &t), "layout is NULL");
  REFUSED(luatensor_zeros(ctx, FLOATS(1), NULL), "out is NULL");
  REFUSED(luatensor_zeros(ctx, FLOATS(2, -1), &t), "(2, -1) has a negative size");
  REFUSED(luatensor_zeros(ctx, FLOATS(INT64_MAX, 2), &t), "too large");
  REFUSED(luatensor_zeros(ctx, LAYOUT(99, 1), &t), "unknown dtype 99");
  REFUSED(luatensor_empty(ctx, &(luatensor_layout){.ndim = 17}, &t), "from 0 to 16, got 17");
  REFUSED(luatensor_empty(ctx, &(luatensor_layout){.ndim = 1}, &t), "the shape is NULL");
  REFUSED(luatensor_empty(ctx, &(luatensor_layout){.device = -1}, &t), "unknown device -1");
  REFUSED(luatensor_empty(ctx, &(luatensor_layout){.is_readonly = true}, &t), "is read-only");
  FAILS(LT_ERROR_MEMORY, luatensor_empty(ctx, FLOATS(INT64_C(1) << 50), &t), "out of memory");
  FAILS(LT_ERROR_DEVICE, luatensor_empty(ctx, &(luatensor_layout){.device = 1}, &t), "CUDA");

  REFUSED(luatensor_wrap(ctx, FLOATS(4), NULL, count_call, &deletions, &t), "address is NULL");
  REFUSED(luatensor_wrap(ctx, FLOATS(1), (char *)numbers + 1, count_call, &deletions, &t),
          "misaligned");
  luatensor_layout far = {LT_FLOAT32, 1, DIMS(2), DIMS(-(INT64_C(1) << 49))};
  REFUSED(luatensor_wrap(ctx, &far, numbers, count_call, &deletions, &t), "past an end");
  far.strides = DIMS(INT64_MIN);
  REFUSED(luatensor_wrap(ctx, &far, numbers, count_call, &deletions, &t), "too large");
  CHECK(deletions == 0);

  OK(luatensor_wrap(ctx, FLOATS(4), numbers, NULL, NULL, &t));
  REFUSED(luatensor_view(ctx, t, FLOATS(5), 0, &view), "outside the storage of 16 bytes");
  REFUSED(luatensor_view(ctx, t, FLOATS(1), -4, &view), "outside the storage");
  REFUSED(luatensor_view(ctx, t, FLOATS(1), 2, &view), "byte_offset 2");
  REFUSED(luatensor_view(ctx, t, NULL, INT64_MIN, &view), "too large");
  REFUSED(luatensor_narrow(ctx, t, 1, 0, 1, &view), "dimension 1 are not within shape (4)");
  REFUSED(luatensor_narrow(ctx, t, 0, 2, INT64_MAX, &view), "not within");
  REFUSED(luatensor_revoke(ctx, t, NULL), "is_released is NULL");
  REFUSED(luatensor_describe(NULL, &far), "t is NULL");
  luatensor_release(ctx, t);
}

static void refuses_bad_operations(void) {
  int32_t numbers[] = {1, 2, 3};
  luatensor_tensor *t, *fixed, *other, *out;
  luatensor_op add = op_named("add"), sum = op_named("sum"), none;
  OK(luatensor_wrap(ctx, LAYOUT(LT_INT32, 3), numbers, NULL, NULL, &t));
  luatensor_layout readonly = {LT_INT32, 1, DIMS(3), .is_readonly = true};
  OK(luatensor_wrap(ctx, &readonly, numbers, NULL, NULL, &fixed));
  OK(luatensor_zeros(ctx, FLOATS(2, 2), &other));
  luatensor_operand pair[] = {{t}, {t}}, unlike[] = {{t}, {other}}, plain[] = {{NULL}, {NULL}};
  REFUSED(luatensor_find_op("identity", &none), "\"identity\" is not");
  REFUSED(luatensor_map(ctx, none, pair, 2, t, NULL), "not from luatensor_find_op");
  REFUSED(luatensor_map(ctx, sum, pair, 2, t, NULL), "(sum) is not elementwise");
  REFUSED(luatensor_map(ctx, add, pair, 1, t, NULL), "add takes 2 operands, got 1");
  REFUSED(luatensor_map(ctx, add, plain, 2, t, NULL), "needs a tensor");
  REFUSED(luatensor_map(ctx, add, pair, 2, t, &out), "got both");
  REFUSED(luatensor_map(ctx, add, pair, 2, NULL, NULL), "got neither");
  REFUSED(luatensor_map(ctx, add, unlike, 2, NULL, &out), "(3) and (2, 2) do not broadcast");
  REFUSED(luatensor_map(ctx, op_named("div"), pair, 2, t, NULL), "int32 cannot hold");
  FAILS(LT_ERROR_STATE, luatensor_map(ctx, add, pair, 2, fixed, NULL), "read-only");
  REFUSED(luatensor_reduce(ctx, add, t, 0, NULL, &out), "(add) is not a reduction");
  REFUSED(luatensor_reduce(ctx, sum, t, 2, NULL, &out), "shape (3) lacks");
  REFUSED(luatensor_reduce(ctx, op_named("argmin"), other, 3, NULL, &out), "one dimension");
  REFUSED(luatensor_matmul(ctx, t, other, NULL, &out), "(2, 2)");
  REFUSED(luatensor_copy(ctx, t, other), "broadcast");
  REFUSED(luatensor_fill(ctx, t, 0.5), "0.5");
  REFUSED(luatensor_set_stream(ctx, LUATENSOR_CPU, NULL), "no streams");
  REFUSED(luatensor_set_parallel_for(NULL, NULL, -1), "got -1");
  REFUSED(luatensor_set_allocator(LUATENSOR_CPU, &(luatensor_allocator){0}), "allocate is NULL");
  CHECK(numbers[0] == 1 && numbers[2] == 3 && out == NULL);
  luatensor_release(ctx, other);
  luatensor_release(ctx, fixed);
  luatensor_release(ctx, t);
}

typedef struct heap {
  int allocations;
  size_t live, skew;
  bool is_full;
} heap;

static void *allocate(void *user, size_t nbytes, size_t alignment) {
  heap *h = user;
  if (h->is_full) return NULL;
  h->allocations++;
  h->live += nbytes;
  return (char *)memset(aligned_alloc(alignment, nbytes), 0xAB, nbytes) + h->skew;
}

static void deallocate(void *user, void *data, size_t nbytes) {
  heap *h = user;
  h->live -= nbytes;
  free((char *)data - h->skew);
}

static void uses_the_hosts_allocator(void) {
  heap first = {0}, second = {0};
  luatensor_tensor *ours, *small, *square, *out;
  OK(luatensor_zeros(ctx, FLOATS(5000), &ours));
  OK(luatensor_set_allocator(LUATENSOR_CPU, &(luatensor_allocator){allocate, deallocate, &first}));
  OK(luatensor_zeros(ctx, FLOATS(2), &small));
  CHECK(first.allocations == 1 && floats_of(ctx, small)[1] == 0);
  OK(luatensor_zeros(ctx, FLOATS(40, 40), &square));
  OK(luatensor_matmul(ctx, square, square, square, NULL)); /* needs a temporary */
  CHECK(first.allocations == 3 && first.live == 64 + 6400);
  first.is_full = true;
  FAILS(LT_ERROR_MEMORY, luatensor_matmul(ctx, square, square, NULL, &out), "refused 6400 bytes");

  luatensor_allocator caching = {allocate, deallocate, &second, .cache_bytes = 1 << 20};
  OK(luatensor_set_allocator(LUATENSOR_CPU, &caching));
  second.skew = 4;
  REFUSED(luatensor_empty(ctx, FLOATS(2), &out), "not aligned to 64");
  CHECK(second.live == 0);
  second = (heap){0};
  for (int i = 0; i < 10; i++) {
    OK(luatensor_empty(ctx, FLOATS(1000), &out));
    luatensor_release(ctx, out);
  }
  CHECK(second.allocations == 1 && second.live > 0);
  OK(luatensor_empty(ctx, FLOATS(50), &out));
  OK(luatensor_set_allocator(LUATENSOR_CPU, NULL));
  luatensor_release(ctx, out);
  luatensor_release(ctx, ours);
  luatensor_release(ctx, small);
  luatensor_release(ctx, square);
  OK(luatensor_zeros(ctx, FLOATS(1000), &out));
  luatensor_release(ctx, out);
  CHECK(first.live == 0 && second.live == 0 && second.allocations == 2);
}

typedef struct half {
  int count;
  void (*task)(void *, int);
  void *argument;
} half;

static void *run_odd_tasks(void *argument) {
  const half *h = argument;
  for (int i = 1; i < h->count; i += 2) h->task(h->argument, i);
  return NULL;
}

static void run_on_two(void *tasks, int count, void (*task)(void *, int), void *argument) {
  pthread_t other;
  half odd = {count, task, argument};
  *(int *)tasks += count;
  CHECK(pthread_create(&other, NULL, run_odd_tasks, &odd) == 0);
  for (int i = 0; i < count; i += 2) task(argument, i);
  pthread_join(other, NULL);
}

/* The pool's threads are the only ones that never end. */
static int threads_alive(void) {
  DIR *folder = opendir("/proc/self/task");
  int count = 0;
  for (struct dirent *entry; folder && (entry = readdir(folder));) count += *entry->d_name != '.';
  if (folder) closedir(folder);
  return count;
}

static float large_sum(void) {
  luatensor_tensor *t, *sum;
  OK(luatensor_zeros(ctx, FLOATS(3000017), &t));
  OK(luatensor_map(ctx, op_named("add"), (luatensor_operand[]){{t}, {NULL, 0.1}}, 2, t, NULL));
  OK(luatensor_reduce(ctx, op_named("sum"), t, 0, NULL, &sum));
  float value = *floats_of(ctx, sum);
  luatensor_release(ctx, sum);
  luatensor_release(ctx, t);
  return value;
}

static void uses_the_hosts_threads(void) {
  int tasks = 0;
  OK(luatensor_set_parallel_for(run_on_two, &tasks, 6));
  float on_hosts = large_sum();
  int given = tasks;
  CHECK(given >= 12 && on_hosts > 300000 && on_hosts < 300004);
  CHECK(threads_alive() <= 2); /* a joined thread can be listed a moment longer */
  OK(luatensor_set_parallel_for(NULL, NULL, 6));
  CHECK(large_sum() == on_hosts && tasks == given && threads_alive() >= 6);
}

int main(void) {
  CHECK(strcmp(luatensor_version(), LT_VERSION) == 0);
  OK(luatensor_open_context(&ctx));
  makes_describes_views_and_copies();
  computes();
  deletes_once_after_the_last_user();
  refuses_bad_layouts();
  refuses_bad_operations();
  uses_the_hosts_allocator();
  uses_the_hosts_threads();

  luatensor_tensor *survivor;
  OK(luatensor_zeros(ctx, FLOATS(3), &survivor));
  OK(luatensor_close_context(ctx));
  luatensor_release(NULL, survivor);
  return 0;
}
