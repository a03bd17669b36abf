/* Frame loops: what they ask of the system's allocator, how their memory moves, and how long their
 * worst frame takes. This program replaces malloc to count it, so it runs without sanitizers. */
#include "state.h"

#include <sys/types.h>
#include <time.h>

enum { PARTICLES = 20000, FRAMES = 10000, WARM_UP = 2000 };

static atomic_long system_calls, lua_calls;

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's and the linker's names */
void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
void __libc_free(void *);
void *__real_mmap(void *, size_t, int, int, int, off_t);

void *__wrap_mmap(void *at, size_t size, int access, int flags, int file, off_t offset) {
  system_calls++;
  return __real_mmap(at, size, access, flags, file, offset);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void *counted(void *block) {
  system_calls++;
  return block;
}

void *malloc(size_t size) { return counted(__libc_malloc(size)); }
void *calloc(size_t count, size_t size) { return counted(__libc_calloc(count, size)); }
void *realloc(void *block, size_t size) { return counted(__libc_realloc(block, size)); }
void *aligned_alloc(size_t to, size_t size) { return counted(__libc_memalign(to, size)); }

void free(void *block) {
  system_calls += block != NULL;
  __libc_free(block);
}

static void *allocate_for_lua(void *user, void *block, size_t before, size_t after) {
  (void)user, (void)before;
  lua_calls += after > 0;
  return after > 0 || block ? __libc_realloc(block, after) : NULL;
}

static const char script[] =
    "local velocity, total = lt.ones(20000, 2), lt.zeros(2)\n"
    "local gravity, into = lt.tensor { 0, -9.8 }, { out = total }\n"
    "function in_place(position)\n"
    "  velocity:add_scaled_(gravity, 0.001)\n"
    "  position:add_scaled_(velocity, 0.001):clamp_(-1, 1)\n"
    "  position:sum(1, into)\n"
    "end\n"
    "function with_freed_temporaries(position)\n"
    "  local step, small = velocity * 0.001, gravity + 1\n"
    "  position:add_(step)\n"
    "  step:free() small:free()\n"
    "end\n"
    "function with_garbage(position)\n"
    "  velocity:copy_(lt.where(position:lt(0), velocity * -0.8, velocity + gravity * 0.001))\n"
    "  position:add_(velocity * 0.001)\n"
    "  return (velocity * velocity):sum()\n"
    "end";

static float positions[PARTICLES][2];

static luatensor_loan lend(lua_State *L) {
  luatensor_loan loan;
  OK(luatensor_lend(L, FLOATS(PARTICLES, 2), positions, NULL, NULL, &loan));
  return loan;
}

/* Without a loan of its own, the frame takes the tensor at the bottom of the stack. */
static void run_frame(lua_State *L, const char *function, bool lends) {
  lua_getglobal(L, function);
  luatensor_loan loan = lends ? lend(L) : 0;
  if (!lends) lua_pushvalue(L, 1);
  lua_call(L, 1, 0);
  bool is_released = !lends;
  if (lends) OK(luatensor_revoke_loan(L, loan, &is_released));
  CHECK(is_released);
}

static lua_State *open_state(void) {
  lua_State *L = prepare_state(lua_newstate(allocate_for_lua, NULL));
  run(L, script);
  lend(L);
  return L;
}

static void count_calls(const char *function, bool lends) {
  lua_State *L = open_state();
  /* Records are made whenever more handles await the collector than ever before. */
  lua_gc(L, LUA_GCSTOP, 0);
  for (int i = 0; i < WARM_UP; i++) run_frame(L, function, lends);
  lua_gc(L, LUA_GCRESTART, 0);
  /* Long enough for the collector to settle, and for each tensor to get its method cache. */
  for (int i = 0; i < 4 * WARM_UP; i++) run_frame(L, function, lends);
  system_calls = lua_calls = 0;
  for (int i = 0; i < 1000; i++) run_frame(L, function, lends);
  long to_system = system_calls, to_lua = lua_calls;
  printf("1000 frames %s%s: %ld allocator calls, and %ld to Lua's\n", function,
         lends ? ", lent anew" : "", to_system, to_lua);
  lua_close(L);
}

static double milliseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

static double resident_mib(void) {
  char line[128] = "";
  FILE *file = fopen("/proc/self/status", "r");
  while (file && fgets(line, sizeof line, file) && strncmp(line, "VmRSS:", 6) != 0) continue;
  if (file) fclose(file);
  return strtod(line + 6, NULL) / 1024;
}

static int compare(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void watch_memory_and_pauses(void) {
  static double times[FRAMES];
  double worst_busy = 0, early = 0, late = 0;
  lua_State *L = open_state();
  for (int i = 0; i < FRAMES; i++) {
    double start = milliseconds(CLOCK_MONOTONIC), busy = milliseconds(CLOCK_THREAD_CPUTIME_ID);
    run_frame(L, "with_garbage", true);
    busy = milliseconds(CLOCK_THREAD_CPUTIME_ID) - busy;
    times[i] = milliseconds(CLOCK_MONOTONIC) - start;
    if (busy > worst_busy) worst_busy = busy;
    double *peak = i < WARM_UP ? &early : &late, resident = i % 50 ? 0 : resident_mib();
    if (resident > *peak) *peak = resident;
  }
  lua_close(L);
  qsort(times, FRAMES, sizeof *times, compare);
  printf("%d frames with_garbage: resident %.1f MiB in the first %d, then %.1f MiB\n", FRAMES,
         early, WARM_UP, late);
  printf("a frame: median %.3f ms, 99.9%% %.3f ms, worst %.3f ms (of CPU time: %.3f ms)\n",
         times[FRAMES / 2], times[FRAMES - FRAMES / 1000], times[FRAMES - 1], worst_busy);
}

int main(void) {
  count_calls("in_place", false);
  count_calls("in_place", true);
  count_calls("with_freed_temporaries", true);
  watch_memory_and_pauses();
  return 0;
}
