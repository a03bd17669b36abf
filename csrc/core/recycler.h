/* Keeps small records of one size for one thread. The collector frees them by the thousand, which
 * overflows malloc's own thread cache. */
#ifndef LT_RECYCLER_H
#define LT_RECYCLER_H

#include "core/common.h"

#include <stdlib.h>

#define LT_RECYCLER_CAPACITY 4096

typedef struct lt_recycler {
  void *first;
  int count;
} lt_recycler;

static inline void *lt_recycler_take(lt_recycler *recycler, size_t size) {
  void *record = recycler->first;
  if (!record) return malloc(size);
  LT_UNPOISON(record, size);
  recycler->first = *(void **)record;
  recycler->count--;
  __builtin_prefetch(recycler->first, 1); /* it has been idle since the last collection */
  return record;
}

static inline void lt_recycler_put(lt_recycler *recycler, void *record, size_t size) {
  if (recycler->count == LT_RECYCLER_CAPACITY) {
    free(record);
    return;
  }
  *(void **)record = recycler->first;
  LT_POISON((void **)record + 1, size - sizeof(void *));
  recycler->first = record;
  recycler->count++;
}

static inline void lt_recycler_empty(lt_recycler *recycler, size_t size) {
  while (recycler->first) free(lt_recycler_take(recycler, size));
}

#endif
