/* The captures in progress, and what they forbid. */
#include "capture.h"

#include <stdlib.h>

static capture *captures;
static uint64_t last_id;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static const context *owner_of(const capture *active) { return active->streams[0]->resource.owner; }

CUresult capture_fail(capture *broken, CUresult code) {
  if (broken) broken->is_invalidated = true;
  return code;
}

capture *capture_with_id(uint64_t id) {
  capture *active = captures;
  while (active && active->id != id) active = active->next;
  return active;
}

/* The legacy stream would have to wait for a blocking stream whose work does not run. */
static bool blocks(const capture *active, const stream *used) {
  if (used->kind != STREAM_LEGACY || owner_of(active) != used->resource.owner) return false;
  for (size_t i = 0; i < active->stream_count; i++)
    if (active->streams[i]->kind == STREAM_BLOCKING) return true;
  return false;
}

CUresult capture_check_stream_use(const stream *used) {
  if (used->capture && used->capture->is_invalidated) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  CUresult result = CUDA_SUCCESS;
  for (capture *active = captures; active; active = active->next)
    if (blocks(active, used)) result = capture_fail(active, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  return result;
}

CUresult capture_check_context_wait(const context *awaited) {
  CUresult result = CUDA_SUCCESS;
  for (capture *active = captures; active; active = active->next)
    if (owner_of(active) == awaited)
      result = capture_fail(active, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  return result;
}

static bool restricts_this_thread(const capture *active) {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return false;
  if (active->thread_id == context_thread_id())
    return active->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
  return thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
         active->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult capture_check_unsafe_call(void) {
  CUresult result = CUDA_SUCCESS;
  for (capture *active = captures; active; active = active->next)
    if (restricts_this_thread(active))
      result = capture_fail(active, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  return result;
}

CUresult capture_check_stalling_call(void) {
  CUresult result = capture_check_unsafe_call();
  for (const capture *active = captures; active; active = active->next)
    if (active->thread_id == context_thread_id())
      return VIOLATION(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "this thread is capturing a stream");
  return result;
}

static void draw_in(capture *active, stream *added) {
  active->streams =
      heap_grow(active->streams, &active->stream_capacity, active->stream_count, sizeof(stream *));
  active->streams[active->stream_count++] = added;
  added->capture = active;
  added->last_node = 0;
}

CUresult capture_wait(stream *target, capture_point awaited) {
  capture *active = capture_with_id(awaited.capture_id);
  if (!active) return capture_fail(target->capture, CUDA_ERROR_CAPTURED_EVENT);
  if (active->is_invalidated) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  if (target->kind == STREAM_LEGACY)
    return capture_fail(active, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (target->capture && target->capture != active)
    return capture_fail(active, capture_fail(target->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE));
  if (target->resource.owner != owner_of(active))
    return VIOLATION(CUDA_ERROR_NOT_SUPPORTED, "a capture across contexts is not modelled");
  if (!target->capture) draw_in(active, target);
  target->last_node = recording_add(active->nodes, NULL, target->last_node, awaited.node);
  return CUDA_SUCCESS;
}

static void end_capture(capture *ending) {
  capture **link = &captures;
  while (*link != ending) link = &(*link)->next;
  *link = ending->next;
  for (size_t i = 0; i < ending->stream_count; i++) ending->streams[i]->capture = NULL;
  recording_release(ending->nodes);
  free(ending->streams);
  free(ending);
}

void capture_abandon_all(void) {
  while (captures) end_capture(captures);
}

static bool is_mode(CUstreamCaptureMode mode) {
  return mode == CU_STREAM_CAPTURE_MODE_GLOBAL || mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL ||
         mode == CU_STREAM_CAPTURE_MODE_RELAXED;
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  ENTER(cuStreamBeginCapture);
  REQUIRE(is_mode(mode));
  stream *origin;
  TRY(stream_find(handle, &origin));
  TRY(context_check_owner(&origin->resource, "stream", handle));
  if (origin->kind == STREAM_LEGACY) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (origin->capture) return CUDA_ERROR_ILLEGAL_STATE;
  capture *begun = heap_zeroed(sizeof *begun);
  *begun =
      (capture){++last_id, context_thread_id(), mode, .nodes = recording_new(), .next = captures};
  captures = begun;
  draw_in(begun, origin);
  return CUDA_SUCCESS;
}

static CUresult check_complete(capture *ending) {
  if (ending->mode != CU_STREAM_CAPTURE_MODE_RELAXED && ending->thread_id != context_thread_id())
    return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
  if (ending->is_invalidated) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  bool is_joined = recording_end_at(ending->nodes, ending->streams[0]->last_node);
  return is_joined ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
  ADMIT_ENTRY(ENTRY_cuStreamEndCapture);
  REQUIRE(graph != NULL);
  *graph = NULL;
  stream *origin = handle_object(HANDLE_STREAM, handle);
  /* An injected failure ends the capture too, as real ones do. */
  if (admission == CUDA_SUCCESS) TRY(stream_find(handle, &origin));
  else if (!origin || !origin->capture) return admission;
  capture *ending = origin->capture;
  if (!ending) return CUDA_ERROR_ILLEGAL_STATE;
  if (ending->streams[0] != origin)
    return capture_fail(ending, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  CUresult result = admission == CUDA_SUCCESS ? check_complete(ending) : admission;
  if (result == CUDA_SUCCESS)
    *graph = graph_open(recording_retain(ending->nodes), origin->resource.owner);
  end_capture(ending);
  return result;
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status) {
  ENTER(cuStreamIsCapturing);
  REQUIRE(status != NULL);
  stream *asked;
  TRY(stream_find(handle, &asked));
  for (const capture *active = captures; active; active = active->next)
    if (blocks(active, asked)) return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  if (!asked->capture) *status = CU_STREAM_CAPTURE_STATUS_NONE;
  else if (asked->capture->is_invalidated) *status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
  else *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  ENTER(cuThreadExchangeStreamCaptureMode);
  REQUIRE(mode != NULL && is_mode(*mode));
  CUstreamCaptureMode previous = thread_mode;
  thread_mode = *mode;
  *mode = previous;
  return CUDA_SUCCESS;
}
