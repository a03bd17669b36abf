/* Finding the address in a Lua value: the source of from_blob, or what an allocator returned. */
#ifndef LTL_FOREIGN_H
#define LTL_FOREIGN_H

#include "bind/state.h"

typedef struct ltl_foreign {
  char *address;
  int64_t nbytes; /* or -1 if unknown */
  bool has_dtype, is_readonly;
  bool is_lua_owned; /* so that no C deleter may free it */
  bool is_object;    /* which must be kept alive */
  lt_dtype dtype;
} ltl_foreign;

/* Always pushes one value: on success what else must be kept alive, or nil; on failure the reason.
 */
bool ltl_find_address(lua_State *L, int index, ltl_foreign *out);

/* A pointer that is not to be read through, such as a stream. It may run Lua. */
void *ltl_check_opaque(lua_State *L, int index, const char *what);

typedef void (*ltl_c_deleter)(void *);

/* The C function at `index`, with its library kept loaded, or NULL for a Lua callable. Raises for
 * anything else. */
ltl_c_deleter ltl_check_deleter(lua_State *L, int index);

#endif
