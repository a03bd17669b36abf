#include "core/os.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define HUGE_PAGE (2 * LT_MIB)

static struct {
  _Alignas(64) pthread_mutex_t mutex;
  pthread_cond_t sleepers;
} locks[LT_LOCK_COUNT];

static unsigned fork_depth;

static void create_locks(void) {
  for (int i = 0; i < LT_LOCK_COUNT; i++) {
    pthread_mutex_init(&locks[i].mutex, NULL);
    pthread_cond_init(&locks[i].sleepers, NULL);
  }
}

static void before_fork(void) {
  for (int i = 0; i < LT_LOCK_COUNT; i++) lt_lock(i);
}

static void after_fork_in_parent(void) {
  for (int i = LT_LOCK_COUNT; i-- > 0;) lt_unlock(i);
}

static void after_fork_in_child(void) {
  fork_depth++;
  after_fork_in_parent();
  create_locks(); /* the old ones count sleepers that the child does not have */
}

static void initialize(void) {
  create_locks();
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

void lt_os_init(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, initialize);
}

void lt_os_once(lt_once *once, void (*run)(void)) { pthread_once(once, run); }

void lt_lock(lt_lock_name name) { pthread_mutex_lock(&locks[name].mutex); }
void lt_unlock(lt_lock_name name) { pthread_mutex_unlock(&locks[name].mutex); }
void lt_wake_all(lt_lock_name name) { pthread_cond_broadcast(&locks[name].sleepers); }

void lt_sleep_on(lt_lock_name name) {
  pthread_cond_wait(&locks[name].sleepers, &locks[name].mutex);
}

unsigned lt_os_fork_depth(void) { return fork_depth; }

/* New threads inherit the mask. Gives the one to restore. */
static sigset_t block_signals(void) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  return before;
}

bool lt_os_start_thread(void *(*run)(void *), void *argument) {
  sigset_t before = block_signals();
  pthread_t thread;
  bool started = pthread_create(&thread, NULL, run, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (started) pthread_detach(thread);
  return started;
}

void lt_os_yield(void) { sched_yield(); }

void lt_os_get_float_mode(lt_float_mode *out) { fegetmode(out); }
void lt_os_set_float_mode(const lt_float_mode *mode) { fesetmode(mode); }

int lt_os_processor_count(void) {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

int64_t lt_os_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

bool lt_os_random(void *out, size_t nbytes) { return getentropy(out, nbytes) == 0; }

const char *lt_os_variable(const char *name) { return getenv(name); }

void *lt_os_allocate(int64_t nbytes) { return aligned_alloc(LT_ALIGNMENT, (size_t)nbytes); }
void lt_os_free(void *data) { free(data); }

int64_t lt_os_page_size(void) { return sysconf(_SC_PAGESIZE); }

void *lt_os_map(int64_t nbytes) {
  nbytes = lt_round_up(nbytes, lt_os_page_size());
  int64_t slack = nbytes >= HUGE_PAGE ? HUGE_PAGE : 0;
  char *mapped = mmap(NULL, (size_t)(nbytes + slack), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return NULL;
  if (slack == 0) return mapped;
  /* Only aligned ranges get huge pages. */
  int64_t skipped = (int64_t)(-(uintptr_t)mapped % HUGE_PAGE);
  if (skipped > 0) lt_os_unmap(mapped, skipped);
  lt_os_unmap(mapped + skipped + nbytes, slack - skipped);
  madvise(mapped + skipped, (size_t)nbytes, MADV_HUGEPAGE);
  return mapped + skipped;
}

void lt_os_unmap(void *data, int64_t nbytes) { munmap(data, (size_t)nbytes); }
bool lt_os_lock_pages(void *data, int64_t nbytes) { return mlock(data, (size_t)nbytes) == 0; }
void lt_os_unlock_pages(void *data, int64_t nbytes) { munlock(data, (size_t)nbytes); }

void *lt_os_load_library(const char *name, const char **reason) {
  sigset_t before = block_signals();
  void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (!library) *reason = dlerror();
  return library;
}

void *lt_os_find_symbol(void *library, const char *name) { return dlsym(library, name); }

bool lt_os_keep_library_of(const void *code) {
  Dl_info info;
  if (!dladdr(code, &info)) return false;
  /* This fails for the program itself, which is never unloaded. */
  dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  return true;
}
