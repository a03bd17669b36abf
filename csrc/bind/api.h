/* The functions that Lua sees, by the file that defines them. Each list ends with a NULL name.
 * Tensor methods are functions of the module too. */
#ifndef LTL_API_H
#define LTL_API_H

#include "bind/compat.h"

extern const luaL_Reg ltl_create_functions[], ltl_blob_functions[], ltl_lifetime_functions[],
    ltl_storage_functions[], ltl_runtime_functions[];

extern const luaL_Reg ltl_describe_methods[], ltl_access_methods[], ltl_view_methods[],
    ltl_convert_methods[], ltl_pointer_methods[], ltl_lifetime_methods[],
    ltl_storage_tensor_methods[];

extern const luaL_Reg ltl_elementwise_methods[], ltl_reduce_methods[], ltl_index_methods[],
    ltl_algebra_methods[], ltl_join_functions[];

extern const luaL_Reg ltl_file_functions[];

extern const luaL_Reg ltl_storage_methods[], ltl_stream_tensor_methods[];

extern const luaL_Reg ltl_dlpack_functions[], ltl_dlpack_methods[], ltl_capsule_methods[];
int ltl_to_dlpack(lua_State *L);
int ltl_free_capsule(lua_State *L);

/* These make up lt.cuda. */
extern const luaL_Reg ltl_cuda_functions[], ltl_stream_functions[], ltl_graph_functions[],
    ltl_kernel_functions[];

/* Names that start with two underscores are metamethods. */
extern const luaL_Reg ltl_stream_methods[], ltl_event_methods[], ltl_graph_methods[],
    ltl_kernel_methods[];

extern const luaL_Reg ltl_sandbox_functions[], ltl_tracking_functions[];

/* These make up lt.cuda.gl. */
extern const luaL_Reg ltl_gl_functions[], ltl_buffer_methods[], ltl_texture_methods[];

typedef struct ltl_operator {
  const char *event, *name;
  lua_CFunction function;
} ltl_operator;

extern const ltl_operator ltl_operators[];

/* Pushes what lua/luatensor/fast_ops.lua needs: each op's name and arity, and the bytes of a
 * pointer to the function that runs them. */
void ltl_push_ffi_ops(lua_State *L);

/* Metamethods. The upvalue after the usual ones of ltl_index is the table of methods. */
int ltl_index(lua_State *L);
int ltl_new_index(lua_State *L);
int ltl_length(lua_State *L);
int ltl_tensor_to_string(lua_State *L);
int ltl_storage_to_string(lua_State *L);
int ltl_free_tensor(lua_State *L);
int ltl_free_storage(lua_State *L);

/* Only Lua itself calls this one, so it trusts its argument. */
int ltl_finalize(lua_State *L);

/* Shared by tensors and storages. */
int ltl_keep(lua_State *L);
int ltl_is_valid(lua_State *L);
int ltl_storage_data_ptr(lua_State *L);

/* t:cuda(), which lt.cuda answers when it is called. */
int ltl_to_cuda(lua_State *L);

/* For lua/luatensor/format.lua: like get, but gives an integer element as its digits. */
int ltl_get_printable(lua_State *L);

/* Likewise: (number, digits after the point, is_scientific). LuaJIT's string.format rounds ties
 * another way than C's. */
int ltl_format_float(lua_State *L);

#endif
