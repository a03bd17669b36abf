/* What happens around every driver call: locking, counting, and the checks that all share. */
#include "double.h"

#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct {
  const char *name;
  requirement needs;
} entry_points[] = {
#define ENTRY_POINT(name, since, needs) {#name, needs},
#include "cublas/entry_points.def"
#include "entry_points.def"
#undef ENTRY_POINT
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *current_name;
static int64_t calls[ENTRY_COUNT], total_calls;
static bool is_initialized, is_forked_child;

void double_lock(void) { pthread_mutex_lock(&lock); }

void double_unlock(void) { pthread_mutex_unlock(&lock); }

static void start_child(void) {
  is_forked_child = is_initialized;
  violation_forget_all();
  double_unlock();
}

/* The lock is held across a fork so that the child cannot inherit it from another thread. */
__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(double_lock, double_unlock, start_child);
}

bool call_is_in_forked_child(void) { return is_forked_child; }

const char *call_name(void) { return current_name ? current_name : "start-up"; }

entry_point entry_point_named(const char *name) {
  if (!name) return ENTRY_ANY;
  for (entry_point entry = 0; entry < ENTRY_COUNT; entry++)
    if (strcmp(entry_points[entry].name, name) == 0) return entry;
  return ENTRY_UNKNOWN;
}

CUresult call_enter(entry_point entry) {
  requirement needs = entry_points[entry].needs;
  double_lock();
  current_name = entry_points[entry].name;
  calls[entry]++;
  total_calls++;
  if (needs >= NEEDS_DRIVER && is_forked_child)
    return VIOLATION(CUDA_ERROR_NOT_INITIALIZED, "called in a child forked after cuInit");
  TRY(injection_apply(entry, needs));
  if (needs >= NEEDS_INIT && !is_initialized) return CUDA_ERROR_NOT_INITIALIZED;
  context *current;
  return needs >= NEEDS_CONTEXT ? context_find_current(&current) : CUDA_SUCCESS;
}

void call_leave(const CUresult *admission) {
  (void)admission;
  double_unlock();
}

/* A real driver may fork nvidia-modprobe, which runs the fork handlers of its caller. */
static void fork_helper(void) {
  pid_t helper = fork();
  if (helper == 0) _exit(0);
  if (helper > 0) waitpid(helper, NULL, 0);
}

CUresult cuInit(unsigned flags) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, fork_helper);
  ENTER(cuInit);
  REQUIRE(flags == 0);
  if (settings.device_count == 0) return CUDA_ERROR_NO_DEVICE;
  is_initialized = true;
  return CUDA_SUCCESS;
}

int64_t cuda_double_calls(const char *name) {
  entry_point entry = entry_point_named(name);
  if (entry == ENTRY_UNKNOWN) return -1;
  double_lock();
  int64_t count = entry == ENTRY_ANY ? total_calls : calls[entry];
  double_unlock();
  return count;
}
