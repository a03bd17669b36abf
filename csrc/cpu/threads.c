/* The thread pool. It starts on first use, runs one job at a time, and sleeps when idle. */
#include "cpu/cpu.h"

#include "core/os.h"

/* Waking a thread takes about this long, so a run of operations finds the workers still awake. */
#define SPIN_NANOSECONDS 50000
#define PIECES_PER_THREAD 16
#define TASKS_PER_THREAD INT64_C(4) /* for a host's scheduler, whose tasks may cost more */

/* A thread starts on its own share, which keeps its data in its cache from one operation to the
 * next, and then helps with the others. */
typedef struct share {
  _Alignas(64) _Atomic int64_t pieces_taken;
  int64_t begin, end;
} share;

static struct {
  atomic_int wanted;    /* 0 until it is set or first needed */
  atomic_uint taken_at; /* one more than the fork depth of the caller that has the pool */
  unsigned fork_depth;  /* of the process that the workers run in */
  int workers;

  atomic_uint job_number;
  atomic_bool is_open;
  atomic_int inside, sleepers;
  int threads;
  int64_t piece, pieces; /* its size, and how many there are in a share */
  bool goes_backwards;
  lt_float_mode float_mode; /* the caller's, since engines often flush subnormals to zero */
  void (*work)(void *, int64_t, int64_t);
  void *argument;
} pool;

static share shares[LT_MAX_THREADS];

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

static void take_part(int thread) {
  for (int i = 0; i < pool.threads; i++) {
    share *from = &shares[(thread + i) % pool.threads];
    while (from->pieces_taken < pool.pieces) {
      int64_t taken = from->pieces_taken++;
      if (taken >= pool.pieces) break;
      int64_t begin =
          from->begin + (pool.goes_backwards ? pool.pieces - 1 - taken : taken) * pool.piece;
      if (begin < from->end) pool.work(pool.argument, begin, lt_min(begin + pool.piece, from->end));
    }
  }
}

static void await_job_after(unsigned seen, bool spins) {
  int64_t deadline = lt_os_nanoseconds() + SPIN_NANOSECONDS;
  while (spins && lt_os_nanoseconds() < deadline) {
    for (int i = 0; i < 32; i++) {
      if (pool.job_number != seen) return;
      relax();
    }
  }
  lt_lock(LT_LOCK_WORKERS);
  pool.sleepers++;
  while (pool.job_number == seen) lt_sleep_on(LT_LOCK_WORKERS);
  pool.sleepers--;
  lt_unlock(LT_LOCK_WORKERS);
}

static void *serve(void *number) {
  int thread = (int)(intptr_t)number;
  for (;;) {
    unsigned seen = pool.job_number;
    pool.inside++; /* before the test, so that the caller either waits for us or has closed */
    if (pool.is_open && thread < pool.threads) {
      lt_os_set_float_mode(&pool.float_mode);
      take_part(thread);
    }
    pool.inside--;
    await_job_after(seen, thread < pool.wanted);
  }
  return NULL;
}

/* A claim made before a fork belongs to a thread that the child does not have. */
static bool claim_pool(void) {
  unsigned mine = lt_os_fork_depth() + 1;
  if (atomic_exchange(&pool.taken_at, mine) == mine) return false;
  if (pool.fork_depth != lt_os_fork_depth()) {
    pool.fork_depth = lt_os_fork_depth();
    pool.workers = 0;
    pool.is_open = false;
    pool.inside = 0;
    pool.sleepers = 0;
  }
  return true;
}

static void run_job(int threads, int64_t count) {
  while (pool.workers + 1 < threads &&
         lt_os_start_thread(serve, (void *)(intptr_t)(pool.workers + 1))) {
    pool.workers++;
  }
  pool.threads = threads;
  lt_os_get_float_mode(&pool.float_mode);
  int64_t each = lt_ceil_div(count, threads);
  pool.piece = lt_ceil_div(each, lt_min(lt_max(each / pool.piece, 1), PIECES_PER_THREAD));
  pool.pieces = lt_ceil_div(each, pool.piece);
  pool.goes_backwards =
      !pool.goes_backwards; /* so a job starts on what the last one left in cache */
  for (int i = 0; i < threads; i++) {
    atomic_store_explicit(&shares[i].pieces_taken, 0, memory_order_relaxed);
    shares[i].begin = i * each;
    shares[i].end = lt_min((i + 1) * each, count);
  }
  pool.is_open = true;
  pool.job_number++;
  if (pool.sleepers > 0) {
    lt_lock(LT_LOCK_WORKERS);
    lt_wake_all(LT_LOCK_WORKERS);
    lt_unlock(LT_LOCK_WORKERS);
  }
  take_part(0);
  pool.is_open = false;
  for (int spins = 0; pool.inside > 0; spins++) {
    if (spins < 4096) relax();
    else lt_os_yield();
  }
}

void lt_parallel_for(int64_t count, int64_t grain, void (*work)(void *, int64_t, int64_t),
                     void *argument) {
  int threads = count < 2 * grain ? 1 : (int)lt_min(count / grain, lt_thread_count());
  if (threads > 1 &&
      lt_run_on_host_threads(count, (int)lt_min(count / grain, TASKS_PER_THREAD * threads), work,
                             argument))
    return;
  if (threads == 1 || !claim_pool()) {
    work(argument, 0, count);
    return;
  }
  pool.work = work;
  pool.argument = argument;
  pool.piece = grain;
  run_job(threads, count);
  pool.taken_at = 0;
}

int lt_thread_count(void) {
  if (pool.wanted == 0) pool.wanted = (int)lt_min(lt_os_processor_count(), LT_MAX_THREADS);
  return pool.wanted;
}

void lt_set_thread_count(int count) { pool.wanted = count; }
