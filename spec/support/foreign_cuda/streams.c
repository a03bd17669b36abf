/* Streams and events. */
#include "foreign.h"

/* create_stream(["non_blocking"]) -> stream */
static int l_create_stream(lua_State *L) {
  unsigned flags = is_mode(L, 1, "blocking", "non_blocking") ? CU_STREAM_NON_BLOCKING : 0;
  CUstream stream;
  CALL_IN_CONTEXT(L, cuStreamCreate, &stream, flags);
  return push_pointer(L, stream);
}

static int l_destroy_stream(lua_State *L) {
  CUstream stream = check_pointer(L, 1);
  CALL_IN_CONTEXT(L, cuStreamDestroy, stream);
  return 0;
}

static int l_synchronize_stream(lua_State *L) {
  CUstream stream = opt_pointer(L, 1);
  CALL_IN_CONTEXT(L, cuStreamSynchronize, stream);
  return 0;
}

/* query_stream([stream]) -> whether it is idle */
static int l_query_stream(lua_State *L) {
  CUstream stream = opt_pointer(L, 1);
  bool is_borrowed = borrow_context(L, 0, 0);
  CUresult result = give_context_back(is_borrowed, driver.cuStreamQuery(stream));
  return push_readiness(L, "cuStreamQuery", result);
}

/* stream_context([stream]) -> context */
static int l_stream_context(lua_State *L) {
  CUcontext owner;
  CALL(L, cuStreamGetCtx, opt_pointer(L, 1), &owner);
  return push_pointer(L, owner);
}

/* create_event(["timed"]) -> event */
static int l_create_event(lua_State *L) {
  unsigned flags = is_mode(L, 1, "untimed", "timed") ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING;
  CUevent event;
  CALL_IN_CONTEXT(L, cuEventCreate, &event, flags);
  return push_pointer(L, event);
}

static int l_destroy_event(lua_State *L) {
  CUevent event = check_pointer(L, 1);
  CALL_IN_CONTEXT(L, cuEventDestroy, event);
  return 0;
}

/* record_event(event, [stream]) */
static int l_record_event(lua_State *L) {
  CUevent event = check_pointer(L, 1);
  CUstream stream = opt_pointer(L, 2);
  CALL_IN_CONTEXT(L, cuEventRecord, event, stream);
  return 0;
}

/* wait_event(event, [stream]) makes the stream wait, not the caller */
static int l_wait_event(lua_State *L) {
  CUevent event = check_pointer(L, 1);
  CUstream stream = opt_pointer(L, 2);
  CALL_IN_CONTEXT(L, cuStreamWaitEvent, stream, event, 0);
  return 0;
}

static int l_synchronize_event(lua_State *L) {
  CUevent event = check_pointer(L, 1);
  CALL_IN_CONTEXT(L, cuEventSynchronize, event);
  return 0;
}

/* query_event(event) -> whether it is complete */
static int l_query_event(lua_State *L) {
  CUevent event = check_pointer(L, 1);
  need_driver(L);
  return push_readiness(L, "cuEventQuery", driver.cuEventQuery(event));
}

/* elapsed_ms(start, stop) -> milliseconds */
static int l_elapsed_ms(lua_State *L) {
  CUevent start = check_pointer(L, 1), stop = check_pointer(L, 2);
  float milliseconds;
  CALL_IN_CONTEXT(L, cuEventElapsedTime, &milliseconds, start, stop);
  lua_pushnumber(L, milliseconds);
  return 1;
}

const luaL_Reg stream_functions[] = {
    FUNCTION(create_stream),
    FUNCTION(destroy_stream),
    FUNCTION(synchronize_stream),
    FUNCTION(query_stream),
    FUNCTION(stream_context),
    FUNCTION(create_event),
    FUNCTION(destroy_event),
    FUNCTION(record_event),
    FUNCTION(wait_event),
    FUNCTION(synchronize_event),
    FUNCTION(query_event),
    FUNCTION(elapsed_ms),
    {NULL, NULL},
};
