/* luatensor for hosts that embed Lua, and for other Lua modules. The rules of luatensor.h apply.
 *
 * A function that takes a lua_State runs on the thread that is using that state, and not on a
 * suspended coroutine. It needs four free stack slots. It may run finalizers. If it gives a status
 * it never raises, even when Lua has no memory, and on failure it leaves the stack as it was. */
#ifndef LUATENSOR_LUA_H
#define LUATENSOR_LUA_H

#include "luatensor.h"

#ifdef __cplusplus
extern "C" {
#endif

#include <lauxlib.h>
#include <lua.h>

#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

/* Pushes the module, and lets `require "luatensor"` find it. Its Lua files are built in, so it
 * reads no file and needs only the base, string, table and math libraries. It may be repeated. */
lt_status luatensor_open(lua_State *L);

/* The state's own context, which the state closes. It is set to the current streams of the
 * coroutine `L`, so ask again once Lua has run. */
lt_status luatensor_get_context(lua_State *L, luatensor_context **out);

/* Pushes a tensor over the same memory. The caller still releases `t`; until it does the memory is
 * shared, which makes the script's element access slower. */
lt_status luatensor_push(lua_State *L, const luatensor_tensor *t);

/* Gives a handle to the tensor at `index`, if it meets the constraints. Either pointer may be NULL.
 * The handle lasts whatever the script does, and may go to another thread; memory that depends on a
 * Lua object is revoked when the state closes. Release it before raising an error. */
lt_status luatensor_check(lua_State *L, int index, const luatensor_constraints *constraints,
                          luatensor_tensor **out);

/* Names one loan, and no later one. 0 names none. */
typedef uint64_t luatensor_loan;

/* Pushes a tensor over the host's memory, at full speed for the script. The arguments are as for
 * luatensor_wrap. The loan lasts until it is revoked or the state closes. */
lt_status luatensor_lend(lua_State *L, const luatensor_layout *layout, void *data,
                         luatensor_deleter *deleter, void *user, luatensor_loan *out);

/* Ends a loan as luatensor_revoke would: whatever the script has kept raises from now on. If
 * `is_released` is false, the memory must stay valid until the deleter runs. Runs no Lua. */
lt_status luatensor_revoke_loan(lua_State *L, luatensor_loan loan, bool *is_released);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif

/* Every public function, without its prefix. The table below and the exported symbols are made from
 * this list. New names go at its end; any other change to it or to a struct needs a new ABI. */
#define LUATENSOR_ABI 1
/* clang-format off */
#define LUATENSOR_FUNCTIONS(X)                                                                     \
  X(version) X(message) X(open_context) X(close_context) X(set_stream) X(get_stream)               \
  X(set_allocator) X(set_parallel_for)                                                             \
  X(empty) X(zeros) X(wrap) X(view) X(narrow) X(release) X(revoke) X(describe) X(data)             \
  X(copy) X(fill) X(find_op) X(map) X(reduce) X(matmul)                                            \
  X(open) X(get_context) X(push) X(check) X(lend) X(revoke_loan)                                   \
  X(to_dlpack) X(to_legacy_dlpack) X(from_dlpack) X(from_legacy_dlpack)
/* clang-format on */

#ifdef __cplusplus
#define LUATENSOR_MEMBER(name) decltype(&luatensor_##name) name;
#else
#define LUATENSOR_MEMBER(name) __typeof__(luatensor_##name) *(name);
#endif

/* For a Lua module that does not link to luatensor: api->push is luatensor_push, and so on. */
typedef struct luatensor_api {
  uint32_t abi, size;
  LUATENSOR_FUNCTIONS(LUATENSOR_MEMBER)
} luatensor_api;

/* In the registry, a userdata that holds a pointer to the table. */
#define LUATENSOR_API_KEY "luatensor.api"

/* For a module's luaopen function. Requires luatensor if it is not open yet, and gives its table,
 * which lasts as long as the process. Raises if that fails, or if the table does not suit this
 * header. */
static inline const luatensor_api *luatensor_import(lua_State *L) {
  const luatensor_api *api, **slot;
  lua_getfield(L, LUA_REGISTRYINDEX, LUATENSOR_API_KEY);
  if (lua_isnil(L, -1)) {
    lua_pop(L, 1);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "luatensor");
    lua_call(L, 1, 0);
    lua_getfield(L, LUA_REGISTRYINDEX, LUATENSOR_API_KEY);
  }
  slot = (const luatensor_api **)lua_touserdata(L, -1);
  api = slot ? *slot : NULL;
  lua_pop(L, 1);
  if (api && api->abi == LUATENSOR_ABI && api->size >= sizeof *api) return api;
  luaL_error(L, "this module needs luatensor's C API %d with a table of %d bytes, not %d with %d",
             LUATENSOR_ABI, (int)sizeof *api, api ? (int)api->abi : 0, api ? (int)api->size : 0);
  return NULL;
}

#ifdef __cplusplus
}
#endif

#endif
