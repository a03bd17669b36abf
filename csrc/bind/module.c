/* Opening the library in a Lua state, and closing it. */
#include "bind/anchor.h"
#include "bind/api.h"
#include "bind/fuse.h"
#include "bind/host_api.h"
#include "bind/object.h"
#include "bind/options.h"
#include "bind/sandbox.h"
#include "bind/scope.h"
#include "bind/streams.h"

#include <ctype.h>

#define REGISTRY_KEY "luatensor " LT_VERSION

/* Where things lie on the stack while the library is being opened. */
enum { SETUP = 1, STATE, TENSOR_METATABLE, METHODS, MODULE };

static void push_upvalues(lua_State *L, const char *name) {
  lua_pushvalue(L, STATE);
  lua_pushstring(L, name);
  lua_pushvalue(L, TENSOR_METATABLE);
}

/* Sets a field of the table on top. Messages call the function `name`. */
static void set_named(lua_State *L, const char *field, const char *name, lua_CFunction function) {
  push_upvalues(L, name);
  lua_pushcclosure(L, function, 3);
  lua_setfield(L, -2, field);
}

static void set_functions(lua_State *L, const luaL_Reg *const *lists) {
  for (; *lists; lists++) {
    for (const luaL_Reg *entry = *lists; entry->name; entry++) {
      set_named(L, entry->name, entry->name, entry->func);
    }
  }
}

static int push_own_name(lua_State *L) {
  lua_pushvalue(L, LTL_NAME_UPVALUE);
  return 1;
}

/* Finishes the metatable on top. Scripts get a copy, so none can take a finalizer away. */
static void protect_metatable(lua_State *L, const char *name, lua_CFunction free_function) {
  lua_pushstring(L, name);
  lua_setfield(L, -2, "__name");
  lua_getfield(L, -1, "__tostring");
  bool shows_address = lua_isnil(L, -1); /* as Lua's own tostring does */
  lua_pop(L, 1);
  if (shows_address) set_named(L, "__tostring", name, push_own_name);
  if (free_function) {
    set_named(L, "__close", "free", free_function);
    set_named(L, "__gc", "free", free_function);
  }
  ltl_push_copy_of(L, lua_gettop(L));
  lua_setfield(L, -2, "__metatable");
  if (free_function) set_named(L, "__gc", "free", ltl_finalize);
}

static int close_state(lua_State *L) {
  ltl_state *state = ltl_state_of(L);
  if (state->is_closed) return 0;
  ltl_fused_calls_close(L, state);
  state->is_closed = true;
  ltl_anchors_close(L, state);
  ltl_loans_close(state);
  ltl_release_all_links(state);
  lt_context_close(&state->ctx);
  return 0;
}

static void create_slots(lua_State *L, ltl_state *state) {
  for (ltl_slot slot = 0; slot < LTL_SLOT_COUNT; slot++) {
    if (slot == LTL_ERROR_HANDLER || slot == LTL_SPARE_CALL) lua_pushboolean(L, false);
    else if (slot == LTL_OPTION_NUMBERS) ltl_push_option_numbers(L);
    else if (slot == LTL_STORAGE_OBJECTS || slot == LTL_REACHABLE) ltl_push_weak_table(L, "v");
    else if (slot == LTL_SCOPES || slot == LTL_ANCHORS || slot == LTL_OUTGROWN_DIMS ||
             slot == LTL_STREAM_CHOICES || slot == LTL_FUSED_CALLS)
      ltl_push_weak_table(L, "k");
    else lua_newtable(L);
    state->slots[slot] = luaL_ref(L, LUA_REGISTRYINDEX);
  }
  ltl_push_slot(L, state, LTL_DTYPE_NUMBERS);
  for (lt_dtype dtype = 0; dtype < LT_DTYPE_COUNT; dtype++) {
    lua_pushinteger(L, dtype);
    lua_setfield(L, -2, lt_dtype_name(dtype));
  }
  lua_pop(L, 1);
}

static ltl_state *push_state(lua_State *L) {
  ltl_state *state = ltl_new_userdata(L, sizeof *state, false);
  *state = (ltl_state){0};
  /* If memory ran out while Lua 5.1 or 5.2 grew the registry, some references read as free until a
   * new key makes it finish, and then return. That must come before they are handed out again. */
  lua_newtable(L);
  lua_pushboolean(L, true);
  lua_rawset(L, LUA_REGISTRYINDEX);
  create_slots(L, state);
  ltl_push_slot(L, state, LTL_TENSOR_METATABLE);
  lua_newtable(L);
  set_named(L, "__gc", "close", close_state);
  lua_setmetatable(L, STATE);
  lt_context_open(&state->ctx);
  if (!ltl_choose_seal_secret()) luaL_error(L, "luatensor: the system gave no random bytes");
  return state;
}

static void fill_tensor_metatable(lua_State *L) {
  lua_pushvalue(L, TENSOR_METATABLE);
  push_upvalues(L, "index");
  lua_pushvalue(L, METHODS);
  lua_pushcclosure(L, ltl_index, 4);
  lua_setfield(L, -2, "__index");
  set_named(L, "__newindex", "index", ltl_new_index);
  set_named(L, "__len", "length", ltl_length);
  set_named(L, "__tostring", "tostring", ltl_tensor_to_string);
  set_named(L, "__dlpack", "to_dlpack", ltl_to_dlpack);
  for (const ltl_operator *entry = ltl_operators; entry->event; entry++) {
    set_named(L, entry->event, entry->name, entry->function);
  }
  protect_metatable(L, "luatensor.Tensor", ltl_free_tensor);
  lua_pop(L, 1);
}

static void fill_other_metatables(lua_State *L, const ltl_state *state) {
  ltl_push_slot(L, state, LTL_STORAGE_METATABLE);
  lua_newtable(L);
  set_functions(L, (const luaL_Reg *[]){ltl_storage_methods, NULL});
  lua_setfield(L, -2, "__index");
  set_named(L, "__tostring", "tostring", ltl_storage_to_string);
  protect_metatable(L, "luatensor.Storage", ltl_free_storage);

  ltl_push_slot(L, state, LTL_CAPSULE_METATABLE);
  lua_newtable(L);
  set_functions(L, (const luaL_Reg *[]){ltl_capsule_methods, NULL});
  lua_setfield(L, -2, "__index");
  protect_metatable(L, "luatensor.Capsule", ltl_free_capsule);

  ltl_push_slot(L, state, LTL_ALLOCATOR_METATABLE);
  protect_metatable(L, "luatensor.Allocator", NULL);

  ltl_push_slot(L, state, LTL_HOLD_METATABLE); /* scripts never see a hold */
  set_named(L, "__gc", "free", ltl_finalize);
  set_named(L, "__call", "free", ltl_finalize); /* as the finalizer of an FFI pointer */
  lua_pop(L, 4);
}

static void set_release(lua_State *L, const char *field, ltl_class class, lua_CFunction function) {
  push_upvalues(L, "free");
  lua_pushinteger(L, class);
  lua_pushcclosure(L, function, 4);
  lua_setfield(L, -2, field);
}

static void fill_class(lua_State *L, const ltl_state *state, ltl_class class,
                       const luaL_Reg *entries) {
  const char *name = ltl_class_name(class);
  ltl_push_slot(L, state, LTL_CLASS_METATABLES + class);
  lua_newtable(L);
  set_release(L, "free", class, ltl_free_object);
  for (; entries->name; entries++) {
    bool is_event = entries->name[0] == '_';
    lua_pushvalue(L, is_event ? -2 : -1);
    set_named(L, entries->name, is_event ? name : entries->name, entries->func);
    lua_pop(L, 1);
  }
  lua_setfield(L, -2, "__index");
  set_release(L, "__close", class, ltl_free_object);
  lua_pushfstring(L, "luatensor.%c%s", toupper(name[0]), name + 1);
  lua_insert(L, -2);
  protect_metatable(L, lua_tostring(L, -2), NULL);
  set_release(L, "__gc", class, ltl_finalize_object);
  lua_pop(L, 2);
}

static int call_cuda_table(lua_State *L) {
  if (lua_gettop(L) > 0) lua_remove(L, 1);
  return ltl_to_cuda(L);
}

static void push_module(lua_State *L) {
  ltl_push_copy_of(L, METHODS);
  set_functions(L, (const luaL_Reg *[]){ltl_create_functions, ltl_blob_functions,
                                        ltl_lifetime_functions, ltl_storage_functions,
                                        ltl_runtime_functions, ltl_join_functions,
                                        ltl_sandbox_functions, ltl_tracking_functions,
                                        ltl_file_functions, ltl_dlpack_functions, NULL});
  lua_newtable(L);
  set_functions(L, (const luaL_Reg *[]){ltl_cuda_functions, ltl_stream_functions,
                                        ltl_graph_functions, ltl_kernel_functions, NULL});
  lua_newtable(L);
  set_functions(L, (const luaL_Reg *[]){ltl_gl_functions, NULL});
  lua_setfield(L, -2, "gl");
  lua_newtable(L);
  set_named(L, "__call", "cuda", call_cuda_table);
  lua_setmetatable(L, -2);
  lua_setfield(L, MODULE, "cuda");
}

static void set_value(lua_State *L, const char *field, int index) {
  lua_pushvalue(L, index);
  lua_setfield(L, -2, field);
}

/* What only lua/luatensor/ may hold. Its type is declared in init.lua. */
static void push_internals(lua_State *L, const ltl_state *state) {
  lua_newtable(L);
  set_value(L, "metatable", TENSOR_METATABLE);
  set_value(L, "methods", METHODS);
  ltl_push_slot(L, state, LTL_HELPERS);
  lua_setfield(L, -2, "helpers");
  ltl_push_slot(L, state, LTL_DTYPE_NUMBERS);
  lua_setfield(L, -2, "dtype_numbers");
  ltl_push_ffi_ops(L);
  lua_setfield(L, -2, "ops");
  set_named(L, "open_scope", "scope", ltl_open_scope);
  set_named(L, "close_scope", "scope", ltl_close_scope);
  set_named(L, "enter_stream", "with_stream", ltl_enter_stream);
  set_named(L, "leave_stream", "with_stream", ltl_leave_stream);
  set_named(L, "new_memo", "fuse", ltl_new_memo);
  set_named(L, "begin_fusion", "fuse", ltl_begin_fusion);
  set_named(L, "end_fusion", "fuse", ltl_end_fusion);
  set_named(L, "format_float", "tostring", ltl_format_float);
  set_named(L, "get_printable", "tostring", ltl_get_printable);
}

static void set_slot_function(lua_State *L, ltl_slot slot, lua_CFunction function) {
  push_upvalues(L, "luatensor");
  lua_pushcclosure(L, function, 3);
  ltl_set_slot(L, lua_touserdata(L, STATE), slot);
}

/* open(setup) builds the module once for each state, and has setup(module, internals) finish it. */
static int open_library(lua_State *L) {
  luaL_checktype(L, SETUP, LUA_TFUNCTION);
  lua_settop(L, SETUP);
  lua_getfield(L, LUA_REGISTRYINDEX, REGISTRY_KEY);
  if (!lua_isnil(L, -1)) return 1;
  lua_pop(L, 1);

  const ltl_state *state = push_state(L);
  lua_newtable(L);
  set_functions(L,
                (const luaL_Reg *[]){ltl_describe_methods, ltl_access_methods, ltl_view_methods,
                                     ltl_convert_methods, ltl_pointer_methods, ltl_lifetime_methods,
                                     ltl_storage_tensor_methods, ltl_elementwise_methods,
                                     ltl_reduce_methods, ltl_index_methods, ltl_algebra_methods,
                                     ltl_stream_tensor_methods, ltl_dlpack_methods, NULL});
  fill_tensor_metatable(L);
  fill_other_metatables(L, state);
  fill_class(L, state, LTL_STREAM, ltl_stream_methods);
  fill_class(L, state, LTL_EVENT, ltl_event_methods);
  fill_class(L, state, LTL_GRAPH, ltl_graph_methods);
  fill_class(L, state, LTL_KERNEL, ltl_kernel_methods);
  fill_class(L, state, LTL_FUSED_CALL, &(luaL_Reg){NULL, NULL});
  fill_class(L, state, LTL_BUFFER, ltl_buffer_methods);
  fill_class(L, state, LTL_TEXTURE, ltl_texture_methods);
  push_module(L);
  lua_pushvalue(L, SETUP);
  lua_pushvalue(L, MODULE);
  push_internals(L, state);
  lua_call(L, 2, 0);
  ltl_install_guards(L, STATE, MODULE, METHODS);
  set_slot_function(L, LTL_HANDLE_MAKER, ltl_make_handle);
  set_slot_function(L, LTL_HANDLE_HOLDER, ltl_hold_handle);
  lua_pushvalue(L, STATE);
  ltl_publish_api(L);
  lua_pushvalue(L, MODULE);
  lua_setfield(L, LUA_REGISTRYINDEX, REGISTRY_KEY);
  return 1;
}

__attribute__((visibility("default"))) int luaopen_luatensor_core(lua_State *L) {
  lua_pushcfunction(L, open_library);
  return 1;
}
