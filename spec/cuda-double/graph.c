/* Graphs and their executable instances, which share one recording. */
#include "capture.h"

#include <stdlib.h>

typedef struct {
  resource resource;
  recording *nodes;
  ticket last_launch; /* the launches of one instance never overlap */
} graph;

static void *open_as(handle_kind kind, recording *nodes, context *owner) {
  graph *opened = heap_zeroed(sizeof *opened);
  opened->resource = ledger_add(RESOURCE_GRAPH, owner, 0);
  opened->nodes = nodes;
  return handle_open(kind, opened);
}

CUgraph graph_open(recording *nodes, context *owner) { return open_as(HANDLE_GRAPH, nodes, owner); }

static CUresult find_graph(handle_kind kind, void *handle, graph **found) {
  *found = handle_object(kind, handle);
  if (*found) return CUDA_SUCCESS;
  return VIOLATION(CUDA_ERROR_INVALID_VALUE, "%p is not a live %s", handle,
                   kind == HANDLE_GRAPH ? "graph" : "executable graph");
}

/* Launches that are still queued have their own copy of the work. */
static CUresult destroy(handle_kind kind, void *handle) {
  graph *ending;
  TRY(find_graph(kind, handle, &ending));
  recording_release(ending->nodes);
  ledger_remove(&ending->resource);
  handle_close(handle);
  free(ending);
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph handle) {
  ENTER(cuGraphDestroy);
  return destroy(HANDLE_GRAPH, handle);
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
  ENTER(cuGraphExecDestroy);
  return destroy(HANDLE_EXECUTABLE_GRAPH, handle);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *handle, CUgraph source_handle,
                                     unsigned long long flags) {
  ENTER(cuGraphInstantiateWithFlags);
  REQUIRE(handle != NULL);
  REQUIRE(flags == 0 || flags == CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
  graph *source;
  TRY(find_graph(HANDLE_GRAPH, source_handle, &source));
  TRY(context_check_owner(&source->resource, "graph", source_handle));
  *handle = open_as(HANDLE_EXECUTABLE_GRAPH, recording_retain(source->nodes), context_current());
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
  if (settings.skips_launches) return CUDA_SUCCESS;
  ENTER(cuGraphLaunch);
  graph *launched;
  stream *target;
  TRY(find_graph(HANDLE_EXECUTABLE_GRAPH, handle, &launched));
  TRY(context_check_owner(&launched->resource, "graph", handle));
  TRY(stream_find_for_work(stream_handle, &target));
  if (target->capture) return capture_fail(target->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  return recording_replay(launched->nodes, target, &launched->last_launch);
}
