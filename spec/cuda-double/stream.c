/* Streams. Their work lives in the queue, so it outlasts them. */
#include "capture.h"

#include <stdlib.h>

static CUresult find_created(CUstream handle, stream **found) {
  *found = handle_object(HANDLE_STREAM, handle);
  if (*found) return CUDA_SUCCESS;
  return VIOLATION(CUDA_ERROR_INVALID_HANDLE, "%p is not a live stream", (void *)handle);
}

CUresult stream_find(CUstream handle, stream **found) {
  if (!handle || handle == CU_STREAM_LEGACY) *found = &context_current()->legacy_stream;
  else if (handle == CU_STREAM_PER_THREAD) *found = context_thread_stream(context_current());
  else return find_created(handle, found);
  return CUDA_SUCCESS;
}

CUresult stream_find_usable(CUstream handle, stream **found) {
  TRY(stream_find(handle, found));
  return capture_check_stream_use(*found);
}

CUresult stream_find_for_work(CUstream handle, stream **found) {
  TRY(stream_find_usable(handle, found));
  return context_check_owner(&(*found)->resource, "stream", handle);
}

static CUresult find_to_await(CUstream handle, stream **found) {
  TRY(stream_find_usable(handle, found));
  if (!(*found)->capture) return capture_check_unsafe_call();
  return capture_fail((*found)->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void stream_submit(stream *target, const work *job) {
  if (!target->capture) queue_submit(target, job);
  else target->last_node = recording_add(target->capture->nodes, job, target->last_node, 0);
}

CUresult cuStreamCreate(CUstream *handle, unsigned flags) {
  ENTER(cuStreamCreate);
  REQUIRE(handle != NULL);
  REQUIRE(flags == CU_STREAM_DEFAULT || flags == CU_STREAM_NON_BLOCKING);
  stream *created = heap_zeroed(sizeof *created);
  created->resource = ledger_add(RESOURCE_STREAM, context_current(), 0);
  created->kind = flags == CU_STREAM_NON_BLOCKING ? STREAM_NON_BLOCKING : STREAM_BLOCKING;
  *handle = handle_open(HANDLE_STREAM, created);
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream handle) {
  ENTER(cuStreamDestroy);
  stream *ending;
  TRY(find_created(handle, &ending));
  if (ending->capture)
    return VIOLATION(CUDA_ERROR_ILLEGAL_STATE, "stream %p is still capturing", (void *)handle);
  ledger_remove(&ending->resource);
  handle_close(handle);
  free(ending);
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream handle) {
  ENTER(cuStreamSynchronize);
  stream *awaited;
  TRY(find_to_await(handle, &awaited));
  awaited->polls = 0;
  return queue_run(queue_tail(awaited));
}

CUresult cuStreamQuery(CUstream handle) {
  ENTER(cuStreamQuery);
  stream *asked;
  TRY(find_to_await(handle, &asked));
  return queue_poll(queue_tail(asked), &asked->polls);
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext *owner) {
  ENTER(cuStreamGetCtx);
  REQUIRE(owner != NULL);
  stream *asked = handle_object(HANDLE_STREAM, handle);
  context *current;
  /* Only the built-in streams need a current context. */
  if (!asked) TRY(context_find_current(&current));
  TRY(stream_find(handle, &asked));
  *owner = asked->resource.owner->handle;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetFlags(CUstream handle, unsigned *flags) {
  ENTER(cuStreamGetFlags);
  REQUIRE(flags != NULL);
  stream *asked;
  TRY(stream_find(handle, &asked));
  *flags = asked->kind == STREAM_NON_BLOCKING ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT;
  return CUDA_SUCCESS;
}
