/* What luatensor asks of the operating system: os_posix.c or os_windows.c, and os_common.c. */
#ifndef LT_OS_H
#define LT_OS_H

#include "core/common.h"

#if defined(_WIN32)
typedef void *lt_once;
#define LT_ONCE_INIT NULL
typedef struct lt_float_mode {
  unsigned sse;
  unsigned short x87;
} lt_float_mode;
#define LT_OPENBLAS_FILE "libopenblas.dll"
#else
#include <fenv.h>
#include <pthread.h>
typedef pthread_once_t lt_once;
#define LT_ONCE_INIT PTHREAD_ONCE_INIT
typedef femode_t lt_float_mode;
#define LT_OPENBLAS_FILE "libopenblas.so.0"
#endif

/* Process-wide locks, in the order that they may nest. None is held across a wait for the GPU or a
 * call into Lua, and a forked child finds all of them free. */
typedef enum lt_lock_name {
  LT_LOCK_PINNING,
  LT_LOCK_SHARES,
  LT_LOCK_WATCHERS,
  LT_LOCK_BUDGET,
  LT_LOCK_POOLS,
  LT_LOCK_KERNELS,
  LT_LOCK_GPU,
  LT_LOCK_WORKERS,
  LT_LOCK_BLAS,
  LT_LOCK_COUNT
} lt_lock_name;

/* Call before anything else here. Repeats are harmless. */
void lt_os_init(void);

/* Calls `run` the first time. Other threads wait for it to end. */
void lt_os_once(lt_once *once, void (*run)(void));

void lt_lock(lt_lock_name name);
void lt_unlock(lt_lock_name name);

/* Sleeps, with `name` unlocked meanwhile, until lt_wake_all(name) or for no reason. */
void lt_sleep_on(lt_lock_name name);
void lt_wake_all(lt_lock_name name);

/* How many forks lie between the process that loaded the library and this one. */
unsigned lt_os_fork_depth(void);

/* Starts a detached thread that takes no signals. */
bool lt_os_start_thread(void *(*run)(void *), void *argument);
void lt_os_yield(void);

/* How this thread rounds, and whether it flushes subnormals to zero. */
void lt_os_get_float_mode(lt_float_mode *out);
void lt_os_set_float_mode(const lt_float_mode *mode);

/* The processors that this thread is allowed to run on. */
int lt_os_processor_count(void);
int64_t lt_os_nanoseconds(void);

/* Fills at most 256 bytes. */
bool lt_os_random(void *out, size_t nbytes);

/* From the environment, or NULL. The thread's next call ends it. */
const char *lt_os_variable(const char *name);

/* At a multiple of LT_ALIGNMENT, which must divide the size. NULL on failure. */
void *lt_os_allocate(int64_t nbytes);
void lt_os_free(void *data);

int64_t lt_os_page_size(void);

/* Zeroed pages, huge where the size allows. NULL on failure. */
void *lt_os_map(int64_t nbytes);
void lt_os_unmap(void *data, int64_t nbytes);
bool lt_os_lock_pages(void *data, int64_t nbytes);
void lt_os_unlock_pages(void *data, int64_t nbytes);

/* Loads a library for good; threads that it starts take no signals. On failure gives NULL and sets
 * `reason`, which the next call ends. */
void *lt_os_load_library(const char *name, const char **reason);
void *lt_os_find_symbol(void *library, const char *name);

/* Keeps the library that holds `code` loaded for good. False if no library holds it. */
bool lt_os_keep_library_of(const void *code);

/* A search tree of pointers, which is NULL while empty. Adding gives the item itself, or an equal
 * one that was there, or NULL if out of memory. */
typedef int lt_order(const void *, const void *);
void *lt_tree_add(void **tree, void *item, lt_order *order);
void *lt_tree_find(void *const *tree, const void *key, lt_order *order);
void lt_tree_remove(void **tree, const void *key, lt_order *order);

/* For items that start with an address. */
lt_order lt_order_by_address;

#endif
