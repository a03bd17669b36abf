/* Streams. Their work lives in the queue, so it outlasts them. */
#include "double.h"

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

CUresult stream_find_for_work(CUstream handle, stream **found) {
  TRY(stream_find(handle, found));
  if ((*found)->resource.owner == context_current()) return CUDA_SUCCESS;
  return VIOLATION(CUDA_ERROR_INVALID_CONTEXT, "stream %p belongs to another context",
                   (void *)handle);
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
  ledger_remove(&ending->resource);
  handle_close(handle);
  free(ending);
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream handle) {
  ENTER(cuStreamSynchronize);
  stream *awaited;
  TRY(stream_find(handle, &awaited));
  queue_run(queue_tail(awaited));
  awaited->polls = 0;
  return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream handle) {
  ENTER(cuStreamQuery);
  stream *asked;
  TRY(stream_find(handle, &asked));
  return queue_poll(queue_tail(asked), &asked->polls);
}
