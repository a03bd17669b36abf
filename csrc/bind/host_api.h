/* What the functions of luatensor_lua.h share. They are called from a host's code, so they have
 * none of our upvalues and must not raise. Each does what needs Lua in a protected call, and takes
 * ownership of things only after that. */
#ifndef LTL_HOST_API_H
#define LTL_HOST_API_H

#include "api/api.h"
#include "bind/handle.h"
#include "luatensor_lua.h"

/* Pops the state's userdata, and lets hosts and other modules find it. */
void ltl_publish_api(lua_State *L);

/* The functions for LTL_HANDLE_MAKER and LTL_HANDLE_HOLDER. */
int ltl_make_handle(lua_State *L);
int ltl_hold_handle(lua_State *L);

/* The rest report a failure as that of the public `function`. */
lt_status ltl_find_state(lua_State *L, const char *function, ltl_state **out);

/* Refuses a coroutine on which nothing can be called. */
lt_status ltl_check_running(lua_State *L, const char *function);

/* For what lua_pcall gave. Pops the error, if there is one. */
lt_status ltl_report_call(lua_State *L, const char *function, int result);

/* Pushes a tensor's handle with no link, and gives a link with no storage. `nbytes` is how much
 * memory the collector may come to be responsible for. */
lt_status ltl_push_blank(lua_State *L, const char *function, ltl_state *state, int ndim,
                         int64_t nbytes, ltl_link **out);

/* Finishes both. The link takes over a reference to the storage of `t`. */
void ltl_fill_blank(lua_State *L, ltl_link *link, const lt_tensor *t, int64_t nbytes);

/* Revokes what a closing state has on loan. */
void ltl_loans_close(ltl_state *state);

#endif
