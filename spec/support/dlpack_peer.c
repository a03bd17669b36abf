/* Plays another framework: reads, makes and deletes DLPack structs, well formed or not. */
#include "../../csrc/api/dlpack_abi.h"
#include "functions.h"

#include <lauxlib.h>
#include <lua.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#define MOST_DIMS 32

int luaopen_dlpack_peer(lua_State *L);

static void set_number(lua_State *L, const char *name, lua_Integer value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, name);
}

static void set_list(lua_State *L, const char *name, const int64_t *values, int count) {
  if (!values) return;
  lua_newtable(L);
  for (int i = 0; i < count; i++) {
    lua_pushinteger(L, (lua_Integer)values[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, name);
}

/* read(pointer, is_legacy) gives the fields, under the names that make takes. */
static int l_read(lua_State *L) {
  const DLManagedTensorVersioned *versioned = lua_touserdata(L, 1);
  bool is_legacy = lua_toboolean(L, 2);
  const DLTensor *t = is_legacy ? lua_touserdata(L, 1) : &versioned->dl_tensor;
  lua_newtable(L);
  if (!is_legacy) set_number(L, "major", versioned->version.major);
  if (!is_legacy) set_number(L, "minor", versioned->version.minor);
  if (!is_legacy) set_number(L, "flags", (lua_Integer)versioned->flags);
  lua_pushlightuserdata(L, t->data);
  lua_setfield(L, -2, "data");
  set_number(L, "device_type", t->device.device_type);
  set_number(L, "device_id", t->device.device_id);
  set_number(L, "code", t->dtype.code);
  set_number(L, "bits", t->dtype.bits);
  set_number(L, "lanes", t->dtype.lanes);
  set_number(L, "byte_offset", (lua_Integer)t->byte_offset);
  set_list(L, "shape", t->shape, t->ndim);
  set_list(L, "strides", t->strides, t->ndim);
  return 1;
}

static void *delete_legacy(void *pointer) {
  ((DLManagedTensor *)pointer)->deleter(pointer);
  return NULL;
}

static void *delete_versioned(void *pointer) {
  ((DLManagedTensorVersioned *)pointer)->deleter(pointer);
  return NULL;
}

/* delete(pointer, is_legacy) */
static int l_delete(lua_State *L) {
  (lua_toboolean(L, 2) ? delete_legacy : delete_versioned)(lua_touserdata(L, 1));
  return 0;
}

static int l_delete_on_thread(lua_State *L) {
  pthread_t thread;
  void *(*run)(void *) = lua_toboolean(L, 2) ? delete_legacy : delete_versioned;
  if (pthread_create(&thread, NULL, run, lua_touserdata(L, 1))) return luaL_error(L, "no thread");
  pthread_join(thread, NULL);
  return 0;
}

typedef struct made {
  union {
    DLManagedTensorVersioned versioned;
    DLManagedTensor legacy;
  };
  int64_t shape[MOST_DIMS], strides[MOST_DIMS];
  void (*release)(void *data);
  void *data;
} made;

static atomic_int deletions;

static void release(made *m) {
  deletions++;
  if (m->release) m->release(m->data);
  free(m);
}

static void release_legacy(DLManagedTensor *self) { release(self->manager_ctx); }
static void release_versioned(DLManagedTensorVersioned *self) { release(self->manager_ctx); }

/* Gives how many structs from make have been deleted since the last call. */
static int l_take_deletions(lua_State *L) {
  lua_pushinteger(L, atomic_exchange(&deletions, 0));
  return 1;
}

static int64_t get_number(lua_State *L, const char *name, int64_t otherwise) {
  lua_getfield(L, 1, name);
  int64_t value = lua_isnil(L, -1) ? otherwise : (int64_t)lua_tonumber(L, -1);
  lua_pop(L, 1);
  return value;
}

static void *get_pointer(lua_State *L, const char *name) {
  lua_getfield(L, 1, name);
  void *pointer = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return pointer;
}

/* Gives its length, or -1 if there is none. */
static int get_list(lua_State *L, const char *name, int64_t *out) {
  lua_getfield(L, 1, name);
  int count = lua_istable(L, -1) ? 0 : -1;
  for (; count >= 0 && count < MOST_DIMS; count++) {
    lua_rawgeti(L, -1, count + 1);
    bool has_ended = lua_isnil(L, -1);
    out[count] = (int64_t)lua_tonumber(L, -1);
    lua_pop(L, 1);
    if (has_ended) break;
  }
  lua_pop(L, 1);
  return count;
}

/* make(fields, is_legacy) is by default a 0-d uint8 on the CPU. Its deleter, unless `deleter` is 0,
 * passes `data` to the C function `release`. Without one the struct is for free(). */
static int l_make(lua_State *L) {
  made *m = calloc(1, sizeof *m);
  if (!m) return luaL_error(L, "no memory");
  int ndim = get_list(L, "shape", m->shape);
  DLTensor t = {.data = get_pointer(L, "data"),
                .device = {(DLDeviceType)get_number(L, "device_type", kDLCPU),
                           (int)get_number(L, "device_id", 0)},
                .ndim = (int)get_number(L, "ndim", ndim < 0 ? 0 : ndim),
                .dtype = {(uint8_t)get_number(L, "code", kDLUInt),
                          (uint8_t)get_number(L, "bits", 8), (uint16_t)get_number(L, "lanes", 1)},
                .shape = ndim < 0 ? NULL : m->shape,
                .strides = get_list(L, "strides", m->strides) < 0 ? NULL : m->strides,
                .byte_offset = (uint64_t)get_number(L, "byte_offset", 0)};
  bool has_deleter = get_number(L, "deleter", 1);
  m->data = t.data;
  m->release = (void (*)(void *))(uintptr_t)get_pointer(L, "release");
  if (lua_toboolean(L, 2)) {
    m->legacy = (DLManagedTensor){t, m, has_deleter ? release_legacy : NULL};
  } else {
    DLPackVersion version = {(uint32_t)get_number(L, "major", 1),
                             (uint32_t)get_number(L, "minor", 0)};
    m->versioned = (DLManagedTensorVersioned){version, m, has_deleter ? release_versioned : NULL,
                                              (uint64_t)get_number(L, "flags", 0), t};
  }
  lua_pushlightuserdata(L, m);
  return 1;
}

int luaopen_dlpack_peer(lua_State *L) {
  static const luaL_Reg functions[] = {{"read", l_read},
                                       {"make", l_make},
                                       {"delete", l_delete},
                                       {"delete_on_thread", l_delete_on_thread},
                                       {"take_deletions", l_take_deletions},
                                       {NULL, NULL}};
  lua_newtable(L);
  set_functions(L, functions);
  return 1;
}
