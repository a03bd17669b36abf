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
  LTL_ANCHOR_CANARY,       /* see ltl_anchor_mark_fragile */
  LTL_ANCHOR_SIZE = LTL_ANCHOR_CANARY
};

/* Pushes an empty anchor, in which every field can be set without allocating. Its callback, if it
 * gets one, runs at the latest when the state closes. */
void ltl_push_anchor(lua_State *L, const ltl_state *state, bool gets_callback);

/* Gives the anchor to the first handle of a link. */
void ltl_anchor_install(lua_State *L, int anchor, int handle);

/* For a source or owner that may have a finalizer. Once a collection has found it unreachable, that
 * finalizer will run, even if an earlier one makes a new view. Such a view is `revived`, and is
 * revoked when the older handles have gone. */
void ltl_anchor_mark_fragile(lua_State *L, int anchor, ltl_link *link);

/* Gives the new handle on top of the stack the anchor of the one at `parent`. */
void ltl_anchor_inherit(lua_State *L, ltl_handle *h, int parent);

/* Pops the anchor of `link`. Runs the callback if the memory has ended, and discards the link if no
 * handle is left. Never raises. */
void ltl_anchor_settle(lua_State *L, ltl_link *link);

/* Runs and empties the anchor at `anchor`. An error goes to the error handler. */
void ltl_anchor_fire(lua_State *L, ltl_state *state, int anchor);

/* Fires those that were put off. */
void ltl_anchors_resume(lua_State *L, ltl_state *state);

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
