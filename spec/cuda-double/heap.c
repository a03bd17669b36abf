/* Allocation for the stand-in's own bookkeeping. */
#include "double.h"

#include <stdio.h>
#include <stdlib.h>

/* Reporting this as OUT_OF_MEMORY would pass for an answer of the simulated device. */
static void *or_abort(void *memory) {
  if (memory) return memory;
  fputs("cuda-double: the stand-in itself is out of memory\n", stderr);
  abort();
}

void *heap_zeroed(size_t size) { return or_abort(calloc(1, size)); }

void *heap_grow(void *array, size_t *capacity, size_t count, size_t element_size) {
  if (count < *capacity) return array;
  *capacity = count ? 2 * count : 4;
  return or_abort(realloc(array, *capacity * element_size));
}
