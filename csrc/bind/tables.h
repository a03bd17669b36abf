/* Nested Lua tables to tensors and back. */
#ifndef LTL_TABLES_H
#define LTL_TABLES_H

#include "bind/allocation.h"

/* The dtype that the nested table or scalar at `index` has by default. */
lt_dtype ltl_default_dtype(lua_State *L, int index);

/* Pushes a tensor with the values of the nested table or scalar at `index`. */
ltl_handle *ltl_push_from_nested(lua_State *L, int index, const ltl_placement *placement,
                                 lt_tensor *t);

/* Pushes `nbytes` that Lua owns, aligned for any dtype. */
char *ltl_push_scratch(lua_State *L, int64_t nbytes);

/* Pushes scratch with the packed elements of the tensor at `index`, whose layout is put in `t`. */
const char *ltl_push_packed(lua_State *L, int index, lt_tensor *t);

int ltl_to_table(lua_State *L);

#endif
