/* Small helpers for every C file. */
#ifndef LT_COMMON_H
#define LT_COMMON_H

#include "luatensor_types.h"

/* LT_CPU, or a CUDA ordinal from 0. */
typedef int lt_device;
#define LT_CPU (-1)
#define LT_MAX_GPUS 32

typedef struct lt_context lt_context;
typedef struct lt_storage lt_storage;

#define LT_INLINE static inline __attribute__((always_inline))
#define LT_NOINLINE __attribute__((noinline))
#define LT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define LT_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* To MinGW, `printf` means Microsoft's dialect, though the build links a standard one. */
#if defined(__MINGW32__)
#define LT_PRINTF(format_at) __attribute__((format(gnu_printf, format_at, (format_at) + 1)))
#else
#define LT_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#endif

#define LT_KIB INT64_C(1024)
#define LT_MIB (1024 * LT_KIB)

/* Of the host memory that we allocate. */
#define LT_ALIGNMENT 64

#define LT_TRY(call)                                                                               \
  do {                                                                                             \
    lt_status tried = (call);                                                                      \
    if (tried != LT_OK) return tried;                                                              \
  } while (0)

/* Memory that we cache instead of freeing stays visible to AddressSanitizer. */
#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#define LT_POISON(data, nbytes) ASAN_POISON_MEMORY_REGION(data, (size_t)(nbytes))
#define LT_UNPOISON(data, nbytes) ASAN_UNPOISON_MEMORY_REGION(data, (size_t)(nbytes))
#else
#define LT_POISON(data, nbytes) ((void)(data), (void)(nbytes))
#define LT_UNPOISON(data, nbytes) ((void)(data), (void)(nbytes))
#endif

static inline int64_t lt_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t lt_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t lt_abs(int64_t a) { return a < 0 ? -a : a; }
static inline int64_t lt_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t lt_round_up(int64_t a, int64_t unit) { return lt_ceil_div(a, unit) * unit; }

/* A value written out for a message. It lasts until the end of the calling expression. */
typedef struct lt_text {
  char chars[24 * LT_MAX_DIMS];
} lt_text;

#endif
