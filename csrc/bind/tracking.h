/* The leak report: which line of Lua made each storage. */
#ifndef LTL_TRACKING_H
#define LTL_TRACKING_H

#include "bind/handle.h"

void ltl_note_site(lua_State *L, const ltl_handle *h);

/* Call on the first handle of a storage that has just been made. Runs no Lua. */
static inline void ltl_track(lua_State *L, const ltl_handle *h) {
  if (h->state->is_tracking) ltl_note_site(L, h);
}

#endif
