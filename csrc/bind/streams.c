/* Streams and events, and which stream is current. */
#include "bind/streams.h"

#include "bind/allocation.h"
#include "bind/api.h"
#include "bind/foreign.h"
#include "bind/fuse.h"
#include "bind/object.h"
#include "core/backend.h"

/* A choice is a table: what one call of with_stream has made current. */
enum { NAMES = 1, CHOSEN, OUTER };

static void push_choice(lua_State *L, const ltl_state *state) {
  ltl_push_for_coroutine(L, state, LTL_STREAM_CHOICES);
}

void ltl_copy_streams(lua_State *L, ltl_state *state) {
  lt_context *ctx = &state->ctx;
  push_choice(L, state);
  if (lua_istable(L, -1)) {
    lua_rawgeti(L, -1, NAMES);
    memcpy(ctx->streams, lua_touserdata(L, -1), sizeof ctx->streams);
    lua_pop(L, 1);
  } else {
    memcpy(ctx->streams, ctx->host_streams, sizeof ctx->streams);
  }
  lua_pop(L, 1);
}

static lt_stream check_stream(lua_State *L, int index) {
  return ltl_check_object(L, index, LTL_STREAM)->stream;
}

int ltl_enter_stream(lua_State *L) {
  ltl_state *state = ltl_state_of(L);
  lua_settop(L, 1);
  lua_createtable(L, OUTER, 0);
  lt_stream *names = ltl_new_userdata(L, sizeof state->ctx.streams, false);
  lua_rawseti(L, 2, NAMES);
  ltl_flush(L, false);
  lt_stream stream = check_stream(L, 1);
  ltl_check_status(L, lt_stream_check(&state->ctx, stream));
  ltl_copy_streams(L, state);
  memcpy(names, state->ctx.streams, sizeof state->ctx.streams);
  names[lt_stream_device(stream)] = stream;
  lua_pushvalue(L, 1);
  lua_rawseti(L, 2, CHOSEN);
  push_choice(L, state);
  lua_rawseti(L, 2, OUTER);
  lua_pushvalue(L, 2);
  ltl_set_for_coroutine(L, state, LTL_STREAM_CHOICES);
  state->stream_choices++;
  return 1;
}

/* Runs the fused work that waits, on the streams of a choice that has ended. */
static lt_status flush_on_choice(lua_State *L, ltl_state *state, int choice) {
  lua_rawgeti(L, choice, NAMES);
  memcpy(state->ctx.streams, lua_touserdata(L, -1), sizeof state->ctx.streams);
  lt_status status = lt_fusion_flush(&state->ctx, false);
  ltl_copy_streams(L, state);
  lua_rawgeti(L, choice, CHOSEN);
  lt_stream_leave(((const ltl_object *)lua_touserdata(L, -1))->stream);
  lua_pop(L, 2);
  return status;
}

int ltl_leave_stream(lua_State *L) {
  ltl_state *state = ltl_state_of(L);
  /* The choice ends first, since making room can raise. */
  lua_rawgeti(L, 1, OUTER);
  ltl_set_for_coroutine(L, state, LTL_STREAM_CHOICES);
  state->stream_choices--;
  lt_status status;
  LTL_RETRYING (L, status) {
    status = flush_on_choice(L, state, 1);
  }
  if (!lua_toboolean(L, 2)) ltl_throw(L);
  ltl_check_status(L, status);
  return lua_gettop(L) - 2;
}

static void close_stream(lua_State *L, ltl_object *object, bool is_collected) {
  (void)L;
  lt_stream_close(object->stream, !is_collected);
}

static void leave_open(lua_State *L, ltl_object *object, bool is_collected) {
  (void)L, (void)object, (void)is_collected;
}

static int l_stream(lua_State *L) {
  lt_context *ctx = ltl_context(L);
  ltl_options options = ltl_check_options(L, 1, LTL_ALLOW(device) | LTL_ALLOW(handle));
  lt_device device = options.device ? ltl_check_gpu(L, options.device) : 0;
  void *handle = options.handle ? ltl_check_opaque(L, options.handle, "the handle") : NULL;
  ltl_object *object = ltl_push_object(L, LTL_STREAM);
  lt_status status;
  LTL_RETRYING (L, status) {
    status = options.handle ? lt_stream_borrow(ctx, device, handle, &object->stream)
                            : lt_stream_create(ctx, device, &object->stream);
  }
  ltl_check_status(L, status);
  object->release = close_stream;
  return 1;
}

static lt_stream find_current(lua_State *L, lt_device device) {
  lt_stream current;
  ltl_select_streams(L, ltl_state_of(L));
  ltl_check_status(L, lt_stream_current(ltl_context(L), device, &current));
  return current;
}

static int l_current_stream(lua_State *L) {
  ltl_check_no_more(L, 1);
  lt_stream current = find_current(L, ltl_check_gpu(L, 1));
  for (push_choice(L, ltl_state_of(L)); lua_istable(L, -1); lua_remove(L, -2)) {
    lua_rawgeti(L, -1, CHOSEN);
    if (((const ltl_object *)lua_touserdata(L, -1))->stream == current) return 1;
    lua_pop(L, 1);
    lua_rawgeti(L, -1, OUTER);
  }
  ltl_object *object = ltl_push_object(L, LTL_STREAM);
  object->stream = current;
  object->release = leave_open;
  return 1;
}

static int reach_stream(lua_State *L, bool blocks) {
  bool is_done;
  ltl_check_no_more(L, 1);
  ltl_flush(L, false);
  ltl_check_status(L,
                   lt_stream_reach(ltl_context(L), check_stream(L, 1), blocks ? NULL : &is_done));
  if (!blocks) lua_pushboolean(L, is_done);
  return !blocks;
}

static int l_synchronize_stream(lua_State *L) { return reach_stream(L, true); }
static int l_query_stream(lua_State *L) { return reach_stream(L, false); }

static int l_wait(lua_State *L) {
  lt_context *ctx = ltl_context(L);
  ltl_flush(L, false);
  lt_stream stream = check_stream(L, 1);
  ltl_check_no_more(L, 2);
  if (ltl_to_object(L, 2, LTL_EVENT)) {
    ltl_check_status(
        L, lt_stream_follow_event(ctx, stream, &ltl_check_object(L, 2, LTL_EVENT)->event));
  } else if (ltl_to_object(L, 2, LTL_STREAM)) {
    ltl_check_status(L, lt_stream_follow(ctx, stream, check_stream(L, 2)));
  } else {
    ltl_raise(L, "expected a stream or an event, got %s", ltl_describe(L, 2).chars);
  }
  lua_settop(L, 1);
  return 1;
}

static int l_handle(lua_State *L) {
  void *handle;
  ltl_check_no_more(L, 1);
  ltl_check_status(L, lt_stream_handle(ltl_context(L), check_stream(L, 1), &handle));
  lua_pushlightuserdata(L, handle);
  return 1;
}

static int l_device(lua_State *L) {
  ltl_check_no_more(L, 1);
  lua_pushstring(L, lt_device_text(lt_stream_device(check_stream(L, 1))).chars);
  return 1;
}

static int l_are_same(lua_State *L) {
  const ltl_object *a = ltl_to_object(L, 1, LTL_STREAM), *b = ltl_to_object(L, 2, LTL_STREAM);
  lua_pushboolean(L, a && b && a->stream == b->stream);
  return 1;
}

const luaL_Reg ltl_stream_methods[] = {{"synchronize", l_synchronize_stream},
                                       {"query", l_query_stream},
                                       {"wait", l_wait},
                                       {"handle", l_handle},
                                       {"device", l_device},
                                       {"__eq", l_are_same},
                                       {NULL, NULL}};

static void clear_event(lua_State *L, ltl_object *object, bool is_collected) {
  (void)L, (void)is_collected;
  lt_event_clear(&object->event);
}

static int l_event(lua_State *L) {
  ltl_check_no_more(L, 0);
  ltl_check_status(L, lt_gpu_count(ltl_context(L), &(int){0}));
  ltl_push_object(L, LTL_EVENT)->release = clear_event;
  return 1;
}

static lt_event *check_event(lua_State *L, int index) {
  return &ltl_check_object(L, index, LTL_EVENT)->event;
}

/* The stream that with_stream chose last, on whichever device. */
static lt_stream innermost_stream(lua_State *L) {
  push_choice(L, ltl_state_of(L));
  if (lua_istable(L, -1)) {
    lua_rawgeti(L, -1, CHOSEN);
    return check_stream(L, lua_gettop(L));
  }
  lt_context *ctx = ltl_context(L);
  lt_stream usual = ctx->host_streams[0];
  if (!usual) ltl_check_status(L, lt_stream_borrow(ctx, 0, NULL, &usual));
  return usual;
}

static int l_record(lua_State *L) {
  ltl_flush(L, false);
  lt_event *event = check_event(L, 1);
  ltl_check_no_more(L, 2);
  lt_stream stream = lua_isnoneornil(L, 2) ? innermost_stream(L) : check_stream(L, 2);
  ltl_check_status(L, lt_event_record(ltl_context(L), event, stream));
  lua_settop(L, 1);
  return 1;
}

static int reach_event(lua_State *L, bool blocks) {
  bool is_done;
  ltl_check_no_more(L, 1);
  ltl_check_status(L, lt_event_reach(ltl_context(L), check_event(L, 1), blocks ? NULL : &is_done));
  if (!blocks) lua_pushboolean(L, is_done);
  return !blocks;
}

static int l_synchronize_event(lua_State *L) { return reach_event(L, true); }
static int l_query_event(lua_State *L) { return reach_event(L, false); }

static int l_elapsed_ms(lua_State *L) {
  const lt_event *start = check_event(L, 1), *stop = check_event(L, 2);
  double milliseconds;
  ltl_check_no_more(L, 2);
  ltl_check_status(L, lt_event_elapsed(ltl_context(L), start, stop, &milliseconds));
  lua_pushnumber(L, milliseconds);
  return 1;
}

const luaL_Reg ltl_event_methods[] = {{"record", l_record},
                                      {"query", l_query_event},
                                      {"synchronize", l_synchronize_event},
                                      {"elapsed_ms", l_elapsed_ms},
                                      {NULL, NULL}};

const luaL_Reg ltl_stream_functions[] = {
    {"stream", l_stream}, {"current_stream", l_current_stream}, {"event", l_event}, {NULL, NULL}};

static int l_is_ready(lua_State *L) {
  ltl_check_no_more(L, 1);
  const ltl_handle *h = ltl_check(L, 1, LTL_TENSOR);
  ltl_catch_up(L, h, false);
  lt_context *ctx = &h->state->ctx;
  lt_storage *storage = h->link->storage;
  bool is_ready = true;
  ltl_check_status(L, lt_storage_enter_to_read(ctx, storage, h->end));
  bool has_work = storage->uses.latest || storage->uses.wanting;
  lt_status status = has_work ? lt_uses_poll(ctx, &storage->uses, &is_ready) : LT_OK;
  lt_storage_leave(storage);
  ltl_check_status(L, status);
  lua_pushboolean(L, is_ready);
  return 1;
}

static int l_record_stream(lua_State *L) {
  ltl_check_no_more(L, 2);
  const ltl_handle *h = ltl_check(L, 1, LTL_TENSOR);
  ltl_catch_up(L, h, true);
  lt_stream stream = check_stream(L, 2);
  lt_context *ctx = &h->state->ctx;
  lt_storage *storage = h->link->storage;
  ltl_check_status(L, lt_storage_enter(ctx, storage, h->end));
  lt_status status = lt_uses_expose(ctx, storage, stream);
  lt_storage_leave(storage);
  ltl_check_status(L, status);
  lua_settop(L, 1);
  return 1;
}

const luaL_Reg ltl_stream_tensor_methods[] = {
    {"is_ready", l_is_ready}, {"record_stream", l_record_stream}, {NULL, NULL}};
