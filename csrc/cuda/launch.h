/* Queues kernels on the caller's current stream, after the work on the memory that they use. */
#ifndef LT_LAUNCH_H
#define LT_LAUNCH_H

#include "cuda/kernel.h"
#include "cuda/queue.h"

typedef struct lt_launch {
  unsigned grid[3], block[3], shared_bytes;
  void **parameters;
  const lt_access *accesses;
  int access_count;
} lt_launch;

lt_status lt_launch_kernel(lt_context *ctx, lt_kernel *kernel, const lt_launch *launch);

/* Runs one of our own kernels in blocks of LT_BLOCK_THREADS. It has one parameter. The accesses end
 * with one that has no storage, and the first one names the device. */
lt_status lt_launch_generated(lt_context *ctx, const lt_kernel_key *key, int64_t blocks_across,
                              int64_t blocks_down, void *arguments, const lt_access *accesses);

/* The head of such a kernel, whose parameter is `a`, of the type `arguments`. */
void lt_write_entry_point(FILE *source, lt_recipe *recipe);

/* A function template in cuda/kernels/FILE.cuh, with integers for its template arguments. It takes
 * one struct, NAME_arguments, from cuda/kernels/arguments.h. Both strings are literals. */
typedef struct lt_routine {
  const char *file, *name;
  int64_t count, at[3];
} lt_routine;

/* Runs it likewise, on a row of at least `threads` threads. */
lt_status lt_launch_routine(lt_context *ctx, const lt_routine *routine, int64_t threads,
                            void *arguments, const lt_access *accesses);

#define LT_ACCESSES(...) ((const lt_access[]){__VA_ARGS__, {NULL, false}})

#endif
