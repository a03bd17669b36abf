/* Kernel launches. They wait in the queue like any work, and then run in the PTX interpreter. */
#include "capture.h"
#include "module.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A kernel sees device memory in pieces, so that only those it touches need their poison. No
 * access straddles two, since accesses are aligned. */
enum { WINDOW_SIZE = 1 << 20 };

typedef struct {
  const ptx_kernel *kernel;
  CUdevice device;
  ptx_launch launch;
  alignas(max_align_t) unsigned char parameters[];
} queued_launch;

static bool find_window(void *user, uint64_t address, ptx_window *found) {
  const queued_launch *job = user;
  block *memory = block_overlapping(address, 1);
  if (!memory || memory->is_freed) return false;
  if (memory->resource.kind != RESOURCE_DEVICE_MEMORY) {
    *found = (ptx_window){memory->address, memory->resource.size, (unsigned char *)memory->address,
                          !memory->is_read_only};
    return true;
  }
  if (memory->resource.owner->device != job->device) return false;
  size_t offset = (address - memory->address) / WINDOW_SIZE * WINDOW_SIZE;
  size_t rest = memory->resource.size - offset, size = rest < WINDOW_SIZE ? rest : WINDOW_SIZE;
  uintptr_t start = memory->address + offset;
  *found = (ptx_window){start, size, device_memory_bytes(memory, start, size), true};
  return true;
}

static void run_launch(void *arguments) {
  queued_launch *job = arguments;
  job->launch.parameters = job->parameters;
  job->launch.user = job;
  char message[PTX_MESSAGE_SIZE];
  ptx_status status = ptx_run(job->kernel, &job->launch, message);
  if (status == PTX_OK) return;
  fprintf(stderr, "cuda-double: kernel fault %d: %s\n", (int)status, message);
  injection_start_lasting_error((CUresult)status);
}

static bool is_within_limits(const ptx_launch *launch, const function *called) {
  static const unsigned max_grid[] = {MAX_GRID_X, MAX_GRID_YZ, MAX_GRID_YZ};
  static const unsigned max_block[] = {MAX_THREADS, MAX_THREADS, MAX_BLOCK_Z};
  for (int axis = 0; axis < 3; axis++) {
    if (launch->grid[axis] == 0 || launch->grid[axis] > max_grid[axis]) return false;
    if (launch->block[axis] == 0 || launch->block[axis] > max_block[axis]) return false;
  }
  return launch->block[0] * launch->block[1] * launch->block[2] <= function_max_threads(called) &&
         launch->dynamic_shared_bytes <= called->max_dynamic_shared;
}

static CUresult copy_packed(unsigned char *to, const ptx_facts *facts, void **extra) {
  const void *buffer = NULL;
  const size_t *size = NULL;
  for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    REQUIRE(extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER || extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = extra[1];
    else size = extra[1];
  }
  REQUIRE(buffer != NULL && size != NULL);
  if (*size != facts->parameter_bytes)
    return VIOLATION(CUDA_ERROR_INVALID_VALUE, "%s takes %zu bytes of arguments, not %zu",
                     facts->name, facts->parameter_bytes, *size);
  memcpy(to, buffer, *size);
  return CUDA_SUCCESS;
}

static CUresult copy_arguments(unsigned char *to, const ptx_facts *facts, void **arguments,
                               void **extra) {
  REQUIRE(arguments == NULL || extra == NULL);
  if (extra) return copy_packed(to, facts, extra);
  for (size_t i = 0; i < facts->parameter_count; i++) {
    REQUIRE(arguments != NULL && arguments[i] != NULL);
    memcpy(to + facts->parameters[i].offset, arguments[i], facts->parameters[i].size);
  }
  return CUDA_SUCCESS;
}

/* Types are lost by now, so every word that points into a live block counts as a pointer. */
static size_t find_uses(const unsigned char *parameters, size_t word_count, block **uses) {
  size_t count = 0;
  for (size_t i = 0; i < word_count; i++) {
    uintptr_t word;
    memcpy(&word, parameters + i * sizeof word, sizeof word);
    block *memory = block_overlapping(word, 1);
    if (memory && !memory->is_freed) uses[count++] = memory;
  }
  return count;
}

static CUresult submit(const function *called, const ptx_launch *launch, stream *target,
                       void **arguments, void **extra) {
  const ptx_facts *facts = ptx_kernel_facts(called->kernel);
  size_t size = sizeof(queued_launch) + facts->parameter_bytes;
  queued_launch *job = heap_zeroed(size);
  job->kernel = called->kernel;
  job->device = context_current()->device;
  job->launch = *launch;
  CUresult result = copy_arguments(job->parameters, facts, arguments, extra);
  if (result != CUDA_SUCCESS) {
    free(job);
    return result;
  }
  size_t word_count = facts->parameter_bytes / sizeof(uintptr_t);
  block **uses = heap_zeroed((word_count + 1) * sizeof(block *));
  stream_submit(target, &(work){.run = run_launch,
                                .arguments = job,
                                .size = size,
                                .uses = uses,
                                .use_count = find_uses(job->parameters, word_count, uses),
                                .users = &called->home->users});
  free(uses);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream_handle, void **arguments, void **extra) {
  if (settings.skips_launches) return CUDA_SUCCESS;
  ENTER(cuLaunchKernel);
  function *called;
  stream *target;
  TRY(function_find(handle, &called));
  TRY(stream_find_for_work(stream_handle, &target));
  ptx_launch launch = {.grid = {grid_x, grid_y, grid_z},
                       .block = {block_x, block_y, block_z},
                       .dynamic_shared_bytes = shared_bytes,
                       .find_window = find_window};
  /* Not a violation: a script chooses these. */
  if (!is_within_limits(&launch, called)) return CUDA_ERROR_INVALID_VALUE;
  return submit(called, &launch, target, arguments, extra);
}
