/* lt.cuda.graph. The core holds the storages; memory that depends on Lua objects needs those too,
 * so a graph's user value maps each such link to its anchor, and counts as one of its handles. */
#include "bind/allocation.h"
#include "bind/anchor.h"
#include "bind/api.h"
#include "bind/arguments.h"
#include "bind/fuse.h"
#include "bind/object.h"
#include "bind/streams.h"

void ltl_graph_note(lua_State *L, int index, const ltl_handle *h) {
  ltl_link *link = h->link;
  if (!h->state->ctx.capture || !link->is_anchored) return;
  ltl_push_entry(L, h->state, LTL_CAPTURED, link);
  bool is_new = lua_isnil(L, -1);
  lua_pop(L, 1);
  if (!is_new) return;
  ltl_get_user_value(L, index);
  ltl_set_entry(L, h->state, LTL_CAPTURED, link);
  link->handles++;
}

/* Lets go of the links in the table at `links`, but for those whose storage `graph` holds. */
static void drop_links(lua_State *L, int links, const lt_graph *graph) {
  for (lua_pushnil(L); lua_next(L, links);) {
    ltl_link *link = (ltl_link *)(intptr_t)lua_tonumber(L, -2);
    if (graph && lt_graph_holds(graph, link->storage)) {
      lua_pop(L, 1);
      continue;
    }
    lua_pushvalue(L, -2);
    lua_pushnil(L);
    lua_rawset(L, links);
    link->handles--;
    ltl_anchor_settle(L, link);
  }
}

static void free_graph(lua_State *L, ltl_object *object, bool is_collected) {
  (void)is_collected;
  ltl_state *state = ltl_state_of(L);
  lt_graph_free(&state->ctx, object->value);
  if (state->is_closed) return;
  ltl_get_user_value(L, 1);
  drop_links(L, lua_gettop(L), NULL);
  ltl_anchors_poll(L, state);
}

enum { GRAPH = 1, LINKS, FRESH_LINKS, FUNCTION };

/* Newer objects are finalized first, and a graph must end its work before the owners of memory that
 * were made in the capture release that. */
static void move_to_new_object(lua_State *L, ltl_object *old) {
  ltl_object *object = ltl_push_object(L, LTL_GRAPH);
  lua_pushvalue(L, LINKS);
  ltl_set_user_value(L, lua_gettop(L) - 1);
  *object = *old;
  old->release = NULL;
  lua_replace(L, GRAPH);
}

static int l_graph(lua_State *L) {
  ltl_state *state = ltl_state_of(L);
  lt_context *ctx = &state->ctx;
  if (!ltl_is_callable(L, 1)) ltl_raise(L, "expected a function, got %s", ltl_describe(L, 1).chars);
  ltl_object *object = ltl_push_object(L, LTL_GRAPH);
  lua_insert(L, GRAPH);
  lua_newtable(L);
  lua_insert(L, LINKS);
  ltl_push_slot(L, state, LTL_CAPTURED);
  lua_insert(L, LINKS);
  lua_pushvalue(L, LINKS);
  ltl_set_user_value(L, GRAPH);
  ltl_flush(L, true);
  ltl_check_status(L, lt_graph_begin(ctx));
  object->value = ctx->capture;

  state->recordings++;
  bool has_run = lua_pcall(L, lua_gettop(L) - FUNCTION, LUA_MULTRET, 0) == 0;
  state->recordings--;
  lt_context failure;
  /* A fused call that has yielded meanwhile belongs to the graph so far. */
  lt_status flushed = lt_fusion_flush(ctx, true), status = lt_graph_end(ctx);
  if (status == LT_OK) status = flushed;
  if (status != LT_OK) failure = *ctx; /* deleters are about to run */
  object->release = free_graph;
  lua_checkstack(L, LUA_MINSTACK);
  lua_pushvalue(L, FRESH_LINKS);
  ltl_set_slot(L, state, LTL_CAPTURED);
  drop_links(L, LINKS, object->value);
  ltl_anchors_resume(L, state);
  if (has_run && status == LT_OK) {
    move_to_new_object(L, object);
    lua_remove(L, LINKS);
    lua_remove(L, LINKS);
    return lua_gettop(L);
  }
  int error = lua_gettop(L);
  object->release = NULL;
  free_graph(L, object, false);
  lua_settop(L, error);
  if (!has_run) ltl_throw(L);
  ltl_raise(L, "%s", failure.message);
}

static int l_replay(lua_State *L) {
  ltl_state *state = ltl_state_of(L);
  ltl_check_no_more(L, 1);
  lt_status status;
  LTL_RETRYING (L, status) {
    lt_graph *graph = ltl_check_object(L, 1, LTL_GRAPH)->value;
    ltl_select_streams(L, state);
    status = lt_graph_replay(&state->ctx, graph);
  }
  ltl_check_status(L, status);
  return 0;
}

const luaL_Reg ltl_graph_methods[] = {{"replay", l_replay}, {NULL, NULL}};
const luaL_Reg ltl_graph_functions[] = {{"graph", l_graph}, {NULL, NULL}};
