/* Events: names for marks in the queue. */
#include "double.h"

#include <stdlib.h>

typedef struct {
  resource resource;
  ticket mark; /* of the latest record */
  unsigned polls;
} event;

static CUresult find_event(CUevent handle, event **found) {
  *found = handle_object(HANDLE_EVENT, handle);
  if (*found) return CUDA_SUCCESS;
  return VIOLATION(CUDA_ERROR_INVALID_HANDLE, "%p is not a live event", (void *)handle);
}

CUresult cuEventCreate(CUevent *handle, unsigned flags) {
  ENTER(cuEventCreate);
  REQUIRE(handle != NULL);
  REQUIRE(flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS));
  REQUIRE(!(flags & CU_EVENT_INTERPROCESS) || (flags & CU_EVENT_DISABLE_TIMING));
  event *created = heap_zeroed(sizeof *created);
  created->resource = ledger_add(RESOURCE_EVENT, context_current(), 0);
  *handle = handle_open(HANDLE_EVENT, created);
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent handle) {
  ENTER(cuEventDestroy);
  event *ending;
  TRY(find_event(handle, &ending));
  ledger_remove(&ending->resource);
  handle_close(handle);
  free(ending);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
  ENTER(cuEventRecord);
  event *recorded;
  stream *target;
  TRY(find_event(handle, &recorded));
  TRY(stream_find(stream_handle, &target));
  if (recorded->resource.owner != target->resource.owner)
    return VIOLATION(CUDA_ERROR_INVALID_HANDLE, "event %p and its stream are of different contexts",
                     (void *)handle);
  recorded->mark = queue_mark(target, 0);
  recorded->polls = 0;
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent handle) {
  ENTER(cuEventSynchronize);
  event *awaited;
  TRY(find_event(handle, &awaited));
  queue_run(awaited->mark);
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent handle) {
  ENTER(cuEventQuery);
  event *asked;
  TRY(find_event(handle, &asked));
  return queue_poll(asked->mark, &asked->polls);
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags) {
  ENTER(cuStreamWaitEvent);
  REQUIRE(flags == CU_EVENT_WAIT_DEFAULT);
  event *awaited;
  stream *target;
  TRY(find_event(handle, &awaited));
  TRY(stream_find(stream_handle, &target));
  queue_mark(target, awaited->mark);
  return CUDA_SUCCESS;
}
