#include "core/os.h"

#include "core/os_windows.h"

#include <bcrypt.h>
#include <malloc.h>
#include <stdlib.h>

/* Zeros are a free lock and an empty queue. */
static struct {
  _Alignas(64) SRWLOCK mutex;
  CONDITION_VARIABLE sleepers;
} locks[LT_LOCK_COUNT];

/* lua_close would otherwise unload the code under our threads and under older finalizers. */
static void stay_loaded(void) { lt_os_keep_library_of(locks); }

void lt_os_init(void) {
  static lt_once once = LT_ONCE_INIT;
  lt_os_once(&once, stay_loaded);
}

_Static_assert(sizeof(lt_once) == sizeof(INIT_ONCE), "os.h does without windows.h");

void lt_os_once(lt_once *once, void (*run)(void)) {
  BOOL is_first = FALSE;
  InitOnceBeginInitialize((INIT_ONCE *)once, 0, &is_first, NULL);
  if (!is_first) return;
  run();
  InitOnceComplete((INIT_ONCE *)once, 0, NULL);
}

void lt_lock(lt_lock_name name) { AcquireSRWLockExclusive(&locks[name].mutex); }
void lt_unlock(lt_lock_name name) { ReleaseSRWLockExclusive(&locks[name].mutex); }
void lt_wake_all(lt_lock_name name) { WakeAllConditionVariable(&locks[name].sleepers); }

void lt_sleep_on(lt_lock_name name) {
  SleepConditionVariableSRW(&locks[name].sleepers, &locks[name].mutex, INFINITE, 0);
}

unsigned lt_os_fork_depth(void) { return 0; }

typedef struct errand {
  void *(*run)(void *);
  void *argument;
} errand;

static DWORD WINAPI run_errand(void *allocated) {
  errand e = *(errand *)allocated;
  free(allocated);
  e.run(e.argument);
  return 0;
}

bool lt_os_start_thread(void *(*run)(void *), void *argument) {
  errand *e = malloc(sizeof *e);
  if (!e) return false;
  *e = (errand){run, argument};
  HANDLE thread = CreateThread(NULL, 0, run_errand, e, 0, NULL);
  if (thread) CloseHandle(thread);
  else free(e);
  return thread != NULL;
}

void lt_os_yield(void) { SwitchToThread(); }

/* MinGW's maths runs on the x87, whose precision differs between a main thread and a new one. */
void lt_os_get_float_mode(lt_float_mode *out) {
  __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(out->sse), "=m"(out->x87));
}

void lt_os_set_float_mode(const lt_float_mode *mode) {
  __asm__ volatile("ldmxcsr %0; fnclex; fldcw %1" : : "m"(mode->sse), "m"(mode->x87));
}

/* The mask is empty for a process that spans several groups of 64. */
int lt_os_processor_count(void) {
  DWORD_PTR allowed = 0, all;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  return allowed ? __builtin_popcountll(allowed)
                 : (int)lt_max(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}

int64_t lt_os_nanoseconds(void) {
  LARGE_INTEGER ticks, rate;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&rate);
  return ticks.QuadPart / rate.QuadPart * 1000000000 +
         ticks.QuadPart % rate.QuadPart * 1000000000 / rate.QuadPart;
}

bool lt_os_random(void *out, size_t nbytes) {
  return BCryptGenRandom(NULL, out, (ULONG)nbytes, BCRYPT_USE_SYSTEM_PREFERRED_RNG) == 0;
}

/* getenv would give the C runtime's copy, in the local code page. */
const char *lt_os_variable(const char *name) {
  static _Thread_local char value[3 * LT_PATH_SIZE];
  wchar_t wide_name[64], wide[LT_PATH_SIZE] = {0};
  if (!MultiByteToWideChar(CP_UTF8, 0, name, -1, wide_name, LT_COUNT(wide_name))) return NULL;
  SetLastError(ERROR_SUCCESS);
  DWORD length = GetEnvironmentVariableW(wide_name, wide, LT_COUNT(wide));
  if (length >= LT_PATH_SIZE || GetLastError() == ERROR_ENVVAR_NOT_FOUND) return NULL;
  return WideCharToMultiByte(CP_UTF8, 0, wide, -1, value, sizeof value, NULL, NULL) ? value : NULL;
}

void *lt_os_allocate(int64_t nbytes) { return _aligned_malloc((size_t)nbytes, LT_ALIGNMENT); }
void lt_os_free(void *data) { _aligned_free(data); }

int64_t lt_os_page_size(void) { return 4 * LT_KIB; }

/* Huge pages need a privilege that programs do not have. */
void *lt_os_map(int64_t nbytes) {
  return VirtualAlloc(NULL, (size_t)nbytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void lt_os_unmap(void *data, int64_t nbytes) {
  (void)nbytes;
  VirtualFree(data, 0, MEM_RELEASE);
}

bool lt_os_lock_pages(void *data, int64_t nbytes) { return VirtualLock(data, (size_t)nbytes); }
void lt_os_unlock_pages(void *data, int64_t nbytes) { VirtualUnlock(data, (size_t)nbytes); }

/* A bare name is not looked for in the working folder or on PATH, and a failure opens no dialog. */
void *lt_os_load_library(const char *name, const char **reason) {
  wchar_t wide[LT_PATH_SIZE], whole[LT_PATH_SIZE];
  *reason = "Windows cannot load the library";
  if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, name, -1, wide, LT_PATH_SIZE))
    return NULL;
  bool is_path = wcspbrk(wide, L"/\\") != NULL;
  DWORD length = is_path ? GetFullPathNameW(wide, LT_PATH_SIZE, whole, NULL) : 1, mode;
  if (length == 0 || length >= LT_PATH_SIZE) return NULL;
  DWORD folders =
      LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (is_path ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0);
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
  HMODULE library = LoadLibraryExW(is_path ? whole : wide, NULL, folders);
  SetThreadErrorMode(mode, NULL);
  return library;
}

void *lt_os_find_symbol(void *library, const char *name) {
  return (void *)GetProcAddress(library, name);
}

bool lt_os_keep_library_of(const void *code) {
  HMODULE library;
  return GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                            code, &library);
}
