#include "cuda/launch.h"

#include "cuda/graph.h"
#include "cuda/kernels/arguments.h"

#include <inttypes.h>

static lt_status enqueue(lt_context *ctx, lt_queue *queue, lt_kernel *kernel, const lt_launch *l) {
  /* Reads come first, since one may be refused and a write changes what is wanting. */
  const lt_access *end = l->accesses + l->access_count;
  for (const lt_access *access = l->accesses; access < end; access++) {
    if (!access->writes) LT_TRY(lt_queue_access(ctx, queue, *access));
  }
  for (const lt_access *access = l->accesses; access < end; access++) {
    if (access->writes) LT_TRY(lt_queue_access(ctx, queue, *access));
  }
  if (queue->graph) LT_TRY(lt_graph_hold_kernel(ctx, queue->graph, kernel));
  return LT_CU(ctx, LaunchKernel, kernel->function, l->grid[0], l->grid[1], l->grid[2], l->block[0],
               l->block[1], l->block[2], l->shared_bytes, queue->stream, l->parameters, NULL);
}

lt_status lt_launch_kernel(lt_context *ctx, lt_kernel *kernel, const lt_launch *launch) {
  lt_queue *queue;
  LT_TRY(lt_queue_begin(ctx, kernel->device, &queue));
  lt_status status = enqueue(ctx, queue, kernel, launch);
  lt_queue_end();
  return status;
}

lt_status lt_launch_generated(lt_context *ctx, const lt_kernel_key *key, int64_t blocks_across,
                              int64_t blocks_down, void *arguments, const lt_access *accesses) {
  if (blocks_across > INT32_MAX) {
    return lt_refuse(ctx, "the work needs %" PRId64 " blocks of threads, and a GPU runs 2^31 - 1",
                     blocks_across);
  }
  lt_launch launch = {{(unsigned)blocks_across, (unsigned)blocks_down, 1},
                      {LT_BLOCK_THREADS, 1, 1},
                      .parameters = &arguments,
                      .accesses = accesses,
                      .access_count = 1};
  while (accesses[launch.access_count].storage) launch.access_count++;
  lt_kernel *kernel;
  LT_TRY(lt_kernel_get(ctx, lt_storage_device(accesses[0].storage), key, &kernel));
  lt_status status = lt_launch_kernel(ctx, kernel, &launch);
  lt_kernel_release(kernel);
  return status;
}

void lt_write_entry_point(FILE *source, lt_recipe *recipe) {
  recipe->is_generated = true;
  fputs("extern \"C\" __global__ __launch_bounds__(LT_BLOCK_THREADS)\n"
        "void lt_kernel(const __grid_constant__ arguments a)",
        source);
}

static void write_routine(const void *bytes, FILE *source, lt_recipe *recipe) {
  const lt_routine *routine = bytes;
  fprintf(source, "#include \"cuda/kernels/%s.cuh\"\ntypedef %s_arguments arguments;\n",
          routine->file, routine->name);
  lt_write_entry_point(source, recipe);
  fprintf(source, " { %s", routine->name);
  for (int i = 0; i < routine->count; i++) {
    fprintf(source, "%s%" PRId64, i == 0 ? "<" : ", ", routine->at[i]);
  }
  fprintf(source, "%s(a); }\n", routine->count > 0 ? ">" : "");
}

lt_status lt_launch_routine(lt_context *ctx, const lt_routine *routine, int64_t threads,
                            void *arguments, const lt_access *accesses) {
  return lt_launch_generated(ctx, &(lt_kernel_key){routine, sizeof *routine, write_routine},
                             lt_ceil_div(threads, LT_BLOCK_THREADS), 1, arguments, accesses);
}
