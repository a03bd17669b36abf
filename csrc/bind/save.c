/* lt.save. A module of lua/luatensor/ makes the header, and says what follows it. */
#include "bind/allocation.h"
#include "bind/file_call.h"
#include "core/tensor_file.h"

enum { VALUE = LTL_PATH + 1, OPTIONS };

typedef struct saving {
  ltl_options options;
  bool syncs;
} saving;

/* Pushes a table with what a format needs to know of the tensor at `index`. */
static void push_entry(lua_State *L, int index) {
  lt_tensor t;
  ltl_check_tensor(L, index, &t);
  lua_createtable(L, 0, 6);
  lua_pushvalue(L, index);
  lua_setfield(L, -2, "tensor");
  lua_pushstring(L, lt_dtype_name(t.dtype));
  lua_setfield(L, -2, "dtype");
  ltl_push_dims(L, t.ndim, t.shape);
  lua_setfield(L, -2, "shape");
  bool is_row_major = lt_tensor_is_contiguous(&t);
  ltl_reverse_dims(&t);
  lua_pushboolean(L, !is_row_major && lt_tensor_is_contiguous(&t));
  lua_setfield(L, -2, "is_fortran");
}

/* Pushes a list of entries for a tensor, or for a table of them by name. */
static void push_entries(lua_State *L) {
  int list = lua_gettop(L) + 1, copy = list + 1, key = copy + 1, value = key + 1;
  lua_newtable(L);
  if (!lua_istable(L, VALUE)) {
    push_entry(L, VALUE);
    lua_rawseti(L, list, 1);
    return;
  }
  ltl_push_copy_of(L, VALUE); /* which no finalizer can change */
  lua_pushnil(L);
  for (int count = 1; lua_next(L, copy); count++) {
    if (lua_type(L, key) != LUA_TSTRING) {
      ltl_raise(L, "tensors must all be named, but the table has the key %s",
                ltl_describe(L, key).chars);
    }
    const ltl_handle *h = ltl_to_handle(L, value, LTL_TENSOR);
    if (!h) {
      ltl_raise(L, "expected a tensor for %s, got %s", ltl_describe(L, key).chars,
                ltl_describe(L, value).chars);
    }
    if (!ltl_is_live(h)) ltl_raise(L, "the tensor %s was freed", ltl_describe(L, key).chars);
    push_entry(L, value);
    lua_pushvalue(L, key);
    lua_setfield(L, -2, "name");
    lua_rawseti(L, list, count);
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
}

/* Gives the entry's tensor with its dimensions in the file's order. */
static const ltl_handle *check_entry(lua_State *L, int entry, lt_tensor *t) {
  lt_tensor promised;
  bool is_fortran = ltl_read_entry(L, entry, &promised);
  lua_getfield(L, entry, "tensor");
  const ltl_handle *h = ltl_check_tensor(L, lua_gettop(L), t);
  if (is_fortran) ltl_reverse_dims(t);
  if (!lt_tensor_same_shape(t, &promised)) ltl_raise(L, "a tensor was resized during the call");
  return h;
}

static void write_entries(lua_State *L, lt_bytes header, int list, bool syncs) {
  int count = (int)ltl_rawlen(L, list);
  lt_tensor *tensors = lua_newuserdata(L, (size_t)count * sizeof *tensors);
  const void **handles = lua_newuserdata(L, (size_t)count * sizeof *handles);
  int entry = lua_gettop(L) + 1;
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, list, i + 1);
    handles[i] = check_entry(L, entry, &tensors[i]);
    lua_settop(L, entry - 1);
  }
  lt_file_contents contents = {header, tensors, count};
  lt_status status;
  LTL_RETRYING (L, status) {
    for (int i = 0; i < count; i++) ltl_check_usable(L, handles[i]);
    status = lt_file_save(ltl_context(L), lua_tostring(L, LTL_PATH), &contents, syncs);
  }
  ltl_check_status(L, status);
}

static int save(lua_State *L) {
  const saving *job = lua_touserdata(L, -1);
  const char *format = ltl_check_format(L, job->options.format);
  int header = lua_gettop(L) + 1, list = header + 1;
  push_entries(L);
  lua_pushboolean(L, lua_istable(L, VALUE));
  if (job->options.metadata) lua_pushvalue(L, job->options.metadata);
  else lua_pushnil(L);
  ltl_call_format(L, format, "encode", 3);
  lt_bytes bytes = {(char *)lua_tostring(L, header), ltl_rawlen(L, header)};
  write_entries(L, bytes, list, job->syncs);
  return 0;
}

int ltl_save(lua_State *L) {
  ltl_check_path(L);
  if (!lua_istable(L, VALUE) && !ltl_to_handle(L, VALUE, LTL_TENSOR)) {
    ltl_raise(L, "expected a tensor or a table of them, got %s", ltl_describe(L, VALUE).chars);
  }
  uint64_t allowed = LTL_ALLOW(format) | LTL_ALLOW(metadata) | LTL_ALLOW(sync);
  saving job = {ltl_check_options(L, OPTIONS, allowed)};
  job.syncs = ltl_check_flag(L, job.options.sync, "sync");
  if (!ltl_try_file_work(L, save, &job)) ltl_raise_file_error(L);
  return 0;
}
