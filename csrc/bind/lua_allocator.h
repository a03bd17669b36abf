/* Allocators written in Lua. The core must never run Lua, so `allocate` is called first, and the
 * core is then handed its result as though it had asked. */
#ifndef LTL_LUA_ALLOCATOR_H
#define LTL_LUA_ALLOCATOR_H

#include "bind/handle.h"

/* Its `user` is a link, and it gives the link's `offered`. */
extern const lt_allocator ltl_offer_allocator;

/* lt.allocator */
int ltl_new_allocator(lua_State *L);

/* Raises unless there is an allocator at `index`. */
lt_device ltl_check_allocator(lua_State *L, int index);

/* Asks the allocator at `allocator` for memory, and pushes an anchor that deallocates it when
 * fired. After a failure that anchor is harmless, and nothing is left allocated. */
lt_status ltl_push_allocation(lua_State *L, int allocator, int64_t nbytes, int64_t alignment,
                              void **address);

/* Keeps what the anchor at `anchor` was allocated alive until the link's memory ends. The anchor
 * alone would let a finalizer of it run before that of an older tensor. */
void ltl_hold_allocation(lua_State *L, ltl_link *link, int anchor);

#endif
