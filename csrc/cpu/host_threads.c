/* Parallel work on a host's own threads, in place of the pool. */
#include "cpu/cpu.h"

#include "core/os.h"

/* Set together under LT_LOCK_WORKERS. */
static lt_host_threads *_Atomic scheduler;
static void *scheduler_user;

/* A simple scheduler would wait for itself if a task asked it for more work. */
static _Thread_local bool is_in_task;

typedef struct batch {
  int64_t count, piece;
  lt_float_mode float_mode; /* the caller's, so that results do not depend on the thread */
  void (*work)(void *, int64_t, int64_t);
  void *argument;
} batch;

static void run_task(void *argument, int index) {
  const batch *b = argument;
  int64_t begin = index * b->piece;
  lt_float_mode hosts_mode;
  lt_os_get_float_mode(&hosts_mode);
  lt_os_set_float_mode(&b->float_mode);
  is_in_task = true;
  b->work(b->argument, begin, lt_min(begin + b->piece, b->count));
  is_in_task = false;
  lt_os_set_float_mode(&hosts_mode);
}

void lt_set_host_threads(lt_host_threads *run, void *user) {
  lt_lock(LT_LOCK_WORKERS);
  scheduler = run;
  scheduler_user = user;
  lt_unlock(LT_LOCK_WORKERS);
}

bool lt_run_on_host_threads(int64_t count, int pieces, void (*work)(void *, int64_t, int64_t),
                            void *argument) {
  if (!scheduler) return false;
  if (is_in_task) {
    work(argument, 0, count);
    return true;
  }
  lt_lock(LT_LOCK_WORKERS);
  lt_host_threads *run = scheduler;
  void *user = scheduler_user;
  lt_unlock(LT_LOCK_WORKERS);
  if (!run) return false;
  batch b = {
      .count = count, .piece = lt_ceil_div(count, pieces), .work = work, .argument = argument};
  lt_os_get_float_mode(&b.float_mode);
  run(user, (int)lt_ceil_div(count, b.piece), run_task, &b);
  return true;
}
