/* t[i] needs __index to be a function, which makes t:method() two calls instead of one. So a tensor
 * whose methods are in heavy use gets a metatable of its own, where __index is a table of them with
 * the function behind it. Sampling finds such tensors, and finds when brackets have taken over. */
#ifndef LTL_METHOD_CACHE_H
#define LTL_METHOD_CACHE_H

#include "bind/state.h"

/* Ends an __index call for a string key. */
int ltl_look_up_method(lua_State *L);

/* Whether the metatable on top of the stack is some tensor's own. */
bool ltl_is_own_metatable(lua_State *L);

#endif
