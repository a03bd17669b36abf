/* A scope is a table with weak keys, from each handle made in it to its place in their order. Weak,
 * so that a long loop inside one still loses its garbage. */
#ifndef LTL_SCOPE_H
#define LTL_SCOPE_H

#include "bind/state.h"

/* Whether a scope of the running coroutine owns the handle on top of the stack. */
bool ltl_scope_owns(lua_State *L, const ltl_state *state);

/* Gives the handle on top of the stack to the running coroutine's scope, if it has one. */
void ltl_scope_adopt(lua_State *L, ltl_state *state);

/* Pushes the running coroutine's scope or nil, and leaves it with none until it is resumed. Neither
 * allocates. */
void ltl_scope_suspend(lua_State *L, const ltl_state *state);
void ltl_scope_resume(lua_State *L, const ltl_state *state, int scope);

/* Pushes the set of what is among the values from `first` to `last`, or in tables reached from
 * them. */
void ltl_push_reached(lua_State *L, int first, int last);

/* open_scope() gives a scope. close_scope(scope, pcall(...)) gives the results or raises. */
int ltl_open_scope(lua_State *L);
int ltl_close_scope(lua_State *L);

#endif
