/* Memory that depends on Lua objects: a source, an owner, a deleter or an allocator.
 *
 * They sit in a table, the anchor, which is the user value of every handle on the link. The
 * registry does not hold it, so a deleter that refers to its own tensor is collected with it. While
 * the storage has users outside this state, the registry holds one more handle, the lease. So when
 * a link's last handle goes, the memory has no user left, or the state is closing; either way it
 * ends.
 */
#ifndef LTL_ANCHOR_H
#define LTL_ANCHOR_H

#include "bind/handle.h"

enum {
  LTL_ANCHOR_CALLBACK = 1, /* the deleter, or deallocate */
  LTL_ANCHOR_SOURCE,       /* its first argument */
  LTL_ANCHOR_NBYTES,       /* its second, for deallocate */
  LTL_ANCHOR_OWNER,        /* or the allocator */
  LTL_ANCHOR_KEEPER,       /* what else the source's bytes need alive */
  LTL_ANCHOR_SIZE = LTL_ANCHOR_KEEPER
};

/* Pushes an empty anchor, in which every field can be set without allocating. */
void ltl_push_anchor(lua_State *L);

/* Gives the anchor to the first handle of a link. Its callback, if it has one by then, runs at the
 * latest when the state closes. */
void ltl_anchor_install(lua_State *L, const ltl_state *state, int anchor, int handle);

/* Pops the anchor of `link`. Runs the callback if the memory has ended, and discards the link if no
 * handle is left. Never raises. */
void ltl_anchor_settle(lua_State *L, ltl_link *link);

/* Runs and empties the anchor at `anchor`. An error goes to the error handler. */
void ltl_anchor_fire(lua_State *L, ltl_state *state, int anchor);

/* Call before giving out a reference to the storage of the handle at `index`, and settle if that
 * then fails. */
void ltl_anchor_lease(lua_State *L, int index, const ltl_handle *h);

/* Acts on what users outside this state have done. */
void ltl_anchors_take_notices(lua_State *L, ltl_state *state);

static inline void ltl_anchors_poll(lua_State *L, ltl_state *state) {
  if (state->has_notices) ltl_anchors_take_notices(L, state);
}

/* Ends the memory of handles that a closing state will never finalize. */
void ltl_anchors_close(lua_State *L, ltl_state *state);

/* lua_pcall for the user's callbacks, which run outside the caller's scope. */
int ltl_call_back(lua_State *L, ltl_state *state, int arguments, int results);

#endif
