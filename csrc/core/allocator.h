/* Where a storage's memory comes from. */
#ifndef LT_ALLOCATOR_H
#define LT_ALLOCATOR_H

#include "core/context.h"

/* A point in one GPU queue: the work before it may still be running. 0 stands for no work. */
typedef uint64_t lt_fence;

typedef enum lt_pin {
  LT_PIN_NONE,
  LT_PIN_OS,    /* locked in RAM, but transfers are staged */
  LT_PIN_DRIVER /* the GPU reads and writes it directly */
} lt_pin;

typedef struct lt_block {
  char *data;
  int64_t capacity;
  lt_fence fence; /* the last GPU work that uses it */
  lt_pin pin;
  bool is_zeroed;
  struct lt_pool *pool; /* set for scratch memory only */
} lt_block;

typedef struct lt_allocator {
  /* Gives at least `nbytes`, which is positive. */
  lt_status (*allocate)(lt_context *ctx, void *user, int64_t nbytes, lt_block *out);
  /* Runs on any thread. NULL if the owner watches the storage and frees the block by itself. */
  void (*release)(void *user, const lt_block *block);
  /* Whether `release` takes a block that the GPU still uses. Otherwise the storage waits first. */
  bool takes_fences;
} lt_allocator;

/* An allocator at work on one device. */
typedef struct lt_source {
  const lt_allocator *allocator;
  void *user;
  lt_device device;
} lt_source;

#endif
