/* Stream capture and graphs. */
#include "foreign.h"

/* In the order of CUstreamCaptureMode. */
static const char *const modes[] = {"global", "thread_local", "relaxed", NULL};

/* begin_capture(stream, ["global" | "thread_local" | "relaxed"]) */
static int l_begin_capture(lua_State *L) {
  CUstream stream = check_pointer(L, 1);
  CUstreamCaptureMode mode = (CUstreamCaptureMode)luaL_checkoption(L, 2, "global", modes);
  CALL_IN_CONTEXT(L, cuStreamBeginCapture, stream, mode);
  return 0;
}

/* end_capture(stream) -> graph */
static int l_end_capture(lua_State *L) {
  CUstream stream = check_pointer(L, 1);
  CUgraph graph;
  CALL_IN_CONTEXT(L, cuStreamEndCapture, stream, &graph);
  return push_pointer(L, graph);
}

/* capture_status([stream]) -> "none" | "active" | "invalidated" */
static int l_capture_status(lua_State *L) {
  static const char *const statuses[] = {"none", "active", "invalidated"};
  CUstream stream = opt_pointer(L, 1);
  CUstreamCaptureStatus status;
  CALL_IN_CONTEXT(L, cuStreamIsCapturing, stream, &status);
  lua_pushstring(L, statuses[status]);
  return 1;
}

/* exchange_capture_mode(mode) -> the mode that this thread had */
static int l_exchange_capture_mode(lua_State *L) {
  CUstreamCaptureMode mode = (CUstreamCaptureMode)luaL_checkoption(L, 1, NULL, modes);
  CALL(L, cuThreadExchangeStreamCaptureMode, &mode);
  lua_pushstring(L, modes[mode]);
  return 1;
}

static int l_destroy_graph(lua_State *L) {
  CUgraph graph = check_pointer(L, 1);
  CALL_IN_CONTEXT(L, cuGraphDestroy, graph);
  return 0;
}

/* instantiate(graph) -> instance */
static int l_instantiate(lua_State *L) {
  CUgraph graph = check_pointer(L, 1);
  CUgraphExec instance;
  CALL_IN_CONTEXT(L, cuGraphInstantiateWithFlags, &instance, graph, 0);
  return push_pointer(L, instance);
}

/* launch_instance(instance, [stream]) */
static int l_launch_instance(lua_State *L) {
  CUgraphExec instance = check_pointer(L, 1);
  CUstream stream = opt_pointer(L, 2);
  CALL_IN_CONTEXT(L, cuGraphLaunch, instance, stream);
  return 0;
}

static int l_destroy_instance(lua_State *L) {
  CUgraphExec instance = check_pointer(L, 1);
  CALL_IN_CONTEXT(L, cuGraphExecDestroy, instance);
  return 0;
}

const luaL_Reg graph_functions[] = {
    FUNCTION(begin_capture),         FUNCTION(end_capture),      FUNCTION(capture_status),
    FUNCTION(exchange_capture_mode), FUNCTION(destroy_graph),    FUNCTION(instantiate),
    FUNCTION(launch_instance),       FUNCTION(destroy_instance), {NULL, NULL},
};
