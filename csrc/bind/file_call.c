#include "bind/file_call.h"

#include "core/view.h"

#include <string.h>
#include <strings.h>

const char *ltl_check_path(lua_State *L) {
  size_t length = 0;
  const char *path =
      lua_type(L, LTL_PATH) == LUA_TSTRING ? lua_tolstring(L, LTL_PATH, &length) : "";
  if (length == 0) ltl_raise(L, "expected a path, got %s", ltl_describe(L, LTL_PATH).chars);
  if (strlen(path) < length) {
    ltl_raise(L, "the path has a zero byte after %s", ltl_describe(L, LTL_PATH).chars);
  }
  return path;
}

const char *ltl_check_format(lua_State *L, int index) {
  static const char *const formats[] = {"npy", "safetensors"};
  const char *dot = strrchr(lua_tostring(L, LTL_PATH), '.'), *name = dot ? dot + 1 : "";
  if (index) name = lua_type(L, index) == LUA_TSTRING ? lua_tostring(L, index) : "";
  for (int i = 0; i < LT_COUNT(formats); i++) {
    if (strcasecmp(name, formats[i]) == 0) return formats[i];
  }
  if (index) {
    ltl_raise(L, "format must be \"npy\" or \"safetensors\", got %s", ltl_describe(L, index).chars);
  }
  ltl_raise(L,
            "unknown extension: end the name in .npy or .safetensors, or give the format option");
}

void ltl_call_format(lua_State *L, const char *format, const char *function, int arguments) {
  int first = lua_gettop(L) - arguments + 1;
  ltl_push_helper(L, "use_file_format");
  lua_insert(L, first);
  lua_pushstring(L, format);
  lua_insert(L, first + 1);
  lua_pushstring(L, function);
  lua_insert(L, first + 2);
  if (lua_pcall(L, arguments + 2, 2, 0) == 0) return;
  if (lua_type(L, -1) == LUA_TSTRING) ltl_raise(L, "%s", lua_tostring(L, -1));
  ltl_throw(L);
}

bool ltl_try_file_work(lua_State *L, lua_CFunction work, void *job) {
  int top = lua_gettop(L);
  luaL_checkstack(L, top + LUA_MINSTACK, NULL);
  lua_pushvalue(L, LTL_STATE_UPVALUE);
  lua_pushvalue(L, LTL_PATH); /* as the name that its messages start with */
  lua_pushvalue(L, LTL_TENSOR_METATABLE_UPVALUE);
  lua_pushcclosure(L, work, 3);
  for (int index = 1; index <= top; index++) lua_pushvalue(L, index);
  lua_pushlightuserdata(L, job);
  return lua_pcall(L, top + 1, 2, 0) == 0;
}

void ltl_raise_file_error(lua_State *L) {
  if (lua_type(L, -1) == LUA_TSTRING) {
    ltl_push_error(L, "%s", ""); /* a path can be longer than a message */
    lua_insert(L, -2);
    lua_concat(L, 2);
  }
  ltl_throw(L);
}

bool ltl_read_entry(lua_State *L, int entry, lt_tensor *t) {
  int top = lua_gettop(L);
  lua_getfield(L, entry, "dtype");
  lua_getfield(L, entry, "shape");
  lua_getfield(L, entry, "is_fortran");
  lt_dims shape;
  ltl_check_dims(L, top + 2, "the shape", &shape);
  bool is_fortran = lua_toboolean(L, top + 3);
  *t = (lt_tensor){.dtype = ltl_check_dtype(L, top + 1)};
  lua_settop(L, top);
  int64_t sizes[LT_MAX_DIMS];
  for (int d = 0; d < shape.count; d++) sizes[d] = shape.at[is_fortran ? shape.count - 1 - d : d];
  ltl_check_status(L, lt_tensor_set_shape(ltl_context(L), t, shape.count, sizes));
  return is_fortran;
}

void ltl_reverse_dims(lt_tensor *t) {
  for (int d = 0; d < t->ndim / 2; d++) lt_view_transpose(t, d, t->ndim - 1 - d);
}
