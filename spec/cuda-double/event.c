/* Events: names for marks in the queue. */
#include "capture.h"

#include <stdlib.h>
#include <time.h>

typedef struct {
  resource resource;
  bool is_timed, is_recorded;
  /* The rest is of the latest record. */
  ticket mark;
  capture_point captured;
  struct timespec time; /* of the call: deferred work has no time of its own */
  unsigned polls;
} event;

static CUresult find_event(CUevent handle, event **found) {
  *found = handle_object(HANDLE_EVENT, handle);
  if (*found) return CUDA_SUCCESS;
  return VIOLATION(CUDA_ERROR_INVALID_HANDLE, "%p is not a live event", (void *)handle);
}

static CUresult find_to_await(CUevent handle, event **found) {
  TRY(find_event(handle, found));
  uint64_t capture_id = (*found)->captured.capture_id;
  if (!capture_id) return capture_check_unsafe_call();
  return capture_fail(capture_with_id(capture_id), CUDA_ERROR_CAPTURED_EVENT);
}

CUresult cuEventCreate(CUevent *handle, unsigned flags) {
  ENTER(cuEventCreate);
  REQUIRE(handle != NULL);
  REQUIRE(flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS));
  REQUIRE(!(flags & CU_EVENT_INTERPROCESS) || (flags & CU_EVENT_DISABLE_TIMING));
  event *created = heap_zeroed(sizeof *created);
  created->resource = ledger_add(RESOURCE_EVENT, context_current(), 0);
  created->is_timed = !(flags & CU_EVENT_DISABLE_TIMING);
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
  TRY(stream_find_usable(stream_handle, &target));
  if (recorded->resource.owner != target->resource.owner)
    return VIOLATION(CUDA_ERROR_INVALID_HANDLE, "event %p and its stream are of different contexts",
                     (void *)handle);
  *recorded = (event){recorded->resource, recorded->is_timed, .is_recorded = true};
  if (target->capture) recorded->captured = (capture_point){target->capture->id, target->last_node};
  else recorded->mark = queue_mark(target, 0);
  clock_gettime(CLOCK_MONOTONIC, &recorded->time);
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent handle) {
  ENTER(cuEventSynchronize);
  event *awaited;
  TRY(find_to_await(handle, &awaited));
  return queue_run(awaited->mark);
}

CUresult cuEventQuery(CUevent handle) {
  ENTER(cuEventQuery);
  event *asked;
  TRY(find_to_await(handle, &asked));
  return queue_poll(asked->mark, &asked->polls);
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags) {
  ENTER(cuStreamWaitEvent);
  REQUIRE(flags == CU_EVENT_WAIT_DEFAULT);
  event *awaited;
  stream *target;
  TRY(find_event(handle, &awaited));
  TRY(stream_find_usable(stream_handle, &target));
  if (awaited->captured.capture_id) return capture_wait(target, awaited->captured);
  if (!awaited->is_recorded) return CUDA_SUCCESS;
  if (target->capture) return capture_fail(target->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  queue_mark(target, awaited->mark);
  return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start_handle, CUevent end_handle) {
  ENTER(cuEventElapsedTime);
  REQUIRE(milliseconds != NULL);
  event *start, *end;
  TRY(find_to_await(start_handle, &start));
  TRY(find_to_await(end_handle, &end));
  if (!start->is_timed || !start->is_recorded || !end->is_timed || !end->is_recorded ||
      start->resource.owner != end->resource.owner)
    return CUDA_ERROR_INVALID_HANDLE;
  if (queue_is_pending(start->mark) || queue_is_pending(end->mark)) return CUDA_ERROR_NOT_READY;
  *milliseconds = (float)(end->time.tv_sec - start->time.tv_sec) * 1e3F +
                  (float)(end->time.tv_nsec - start->time.tv_nsec) / 1e6F;
  return CUDA_SUCCESS;
}
