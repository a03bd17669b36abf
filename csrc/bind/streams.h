/* The current streams belong to a coroutine, and the core knows only the state. So they are copied
 * into its context whenever a call meets memory that the GPU may use. */
#ifndef LTL_STREAMS_H
#define LTL_STREAMS_H

#include "bind/state.h"

void ltl_copy_streams(lua_State *L, ltl_state *state);

/* Runs no Lua. */
static inline void ltl_select_streams(lua_State *L, ltl_state *state) {
  if (state->stream_choices > 0) ltl_copy_streams(L, state);
}

/* enter_stream(s) gives a choice. leave_stream(choice, pcall(...)) gives the results or raises. */
int ltl_enter_stream(lua_State *L);
int ltl_leave_stream(lua_State *L);

#endif
