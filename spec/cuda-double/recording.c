/* Captured work: nodes whose edges all point to earlier ones. A replay hands the same edges to the
 * queue, so branches run in any order that they allow. */
#include "capture.h"

#include <stdlib.h>
#include <string.h>

/* The block itself may be gone by the next replay, and another may have its address. */
typedef struct {
  uintptr_t address;
  uint64_t serial;
} remembered_block;

typedef struct {
  work job; /* without `run` for a mark */
  remembered_block *blocks;
  node_number after, also_after;
} node;

struct recording {
  size_t references;
  node *nodes; /* the first is a mark that stands for the start */
  size_t count, capacity;
  node_number last; /* follows all of the work */
};

recording *recording_new(void) {
  recording *created = heap_zeroed(sizeof *created);
  recording_add(created, NULL, 0, 0);
  return recording_retain(created);
}

recording *recording_retain(recording *shared) {
  shared->references++;
  return shared;
}

void recording_release(recording *shared) {
  if (--shared->references > 0) return;
  for (size_t i = 0; i < shared->count; i++) {
    node *next = &shared->nodes[i];
    if (next->job.users) --*next->job.users;
    free(next->job.arguments);
    free(next->blocks);
  }
  free(shared->nodes);
  free(shared);
}

node_number recording_add(recording *growing, const work *job, node_number after,
                          node_number also_after) {
  node added = {.after = after, .also_after = also_after};
  if (job) {
    added.job = *job;
    added.job.uses = NULL;
    added.blocks = heap_zeroed((job->use_count + 1) * sizeof *added.blocks);
    for (size_t i = 0; i < job->use_count; i++)
      added.blocks[i] = (remembered_block){job->uses[i]->address, job->uses[i]->serial};
    if (job->users) ++*job->users;
  }
  growing->nodes = heap_grow(growing->nodes, &growing->capacity, growing->count, sizeof added);
  growing->nodes[growing->count] = added;
  return growing->count++;
}

bool recording_end_at(recording *complete, node_number last) {
  complete->last = last;
  bool *is_awaited = heap_zeroed(complete->count * sizeof(bool)), is_joined = true;
  is_awaited[last] = true;
  for (size_t i = complete->count; i-- > 0;) {
    const node *next = &complete->nodes[i];
    if (is_awaited[i]) is_awaited[next->after] = is_awaited[next->also_after] = true;
    else if (next->job.run) is_joined = false;
  }
  free(is_awaited);
  return is_joined;
}

static block *recall(remembered_block wanted) {
  block *memory = block_overlapping(wanted.address, 1);
  return memory && memory->serial == wanted.serial && !memory->is_freed ? memory : NULL;
}

static CUresult check_memory(const node *checked) {
  for (size_t i = 0; i < checked->job.use_count; i++)
    if (!recall(checked->blocks[i]))
      return VIOLATION(CUDA_ERROR_INVALID_VALUE, "the graph uses %p, which is already freed",
                       (void *)checked->blocks[i].address);
  return CUDA_SUCCESS;
}

static ticket submit_copy(const node *original, stream *lane) {
  work job = original->job;
  block **uses = heap_zeroed((job.use_count + 1) * sizeof(block *));
  for (size_t i = 0; i < job.use_count; i++) uses[i] = recall(original->blocks[i]);
  job.uses = uses;
  job.arguments = memcpy(heap_zeroed(job.size), job.arguments, job.size);
  ticket queued = queue_submit(lane, &job);
  free(uses);
  return queued;
}

CUresult recording_replay(const recording *complete, stream *target, ticket *previous) {
  for (size_t i = 0; i < complete->count; i++) TRY(check_memory(&complete->nodes[i]));
  ticket *tickets = heap_zeroed(complete->count * sizeof *tickets);
  tickets[0] = queue_mark(target, *previous);
  for (size_t i = 1; i < complete->count; i++) {
    const node *next = &complete->nodes[i];
    stream lane = {.resource.owner = target->resource.owner,
                   .kind = STREAM_NON_BLOCKING,
                   .last = tickets[next->after]};
    tickets[i] =
        next->job.run ? submit_copy(next, &lane) : queue_mark(&lane, tickets[next->also_after]);
  }
  *previous = queue_mark(target, tickets[complete->last]);
  free(tickets);
  return CUDA_SUCCESS;
}
