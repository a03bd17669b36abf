/* What the host does without the driver. */
#include "foreign.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* map_pages(nbytes, ["readonly"]) -> zeroed pageable memory that shares its pages with nothing */
static int l_map_pages(lua_State *L) {
  int protection = is_mode(L, 2, "writable", "readonly") ? PROT_READ : PROT_READ | PROT_WRITE;
  void *pages = mmap(NULL, check_size(L, 1), protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return pages == MAP_FAILED ? luaL_error(L, "mmap failed") : push_pointer(L, pages);
}

/* unmap_pages(pointer, nbytes) */
static int l_unmap_pages(lua_State *L) {
  return munmap(check_pointer(L, 1), check_size(L, 2)) == 0 ? 0 : luaL_error(L, "munmap failed");
}

/* peek(pointer, nbytes) -> string, read by the CPU without waiting for anything */
static int l_peek(lua_State *L) {
  lua_pushlstring(L, check_pointer(L, 1), check_size(L, 2));
  return 1;
}

/* poke(pointer, string) */
static int l_poke(lua_State *L) {
  size_t size;
  const char *bytes = luaL_checklstring(L, 2, &size);
  memcpy(check_pointer(L, 1), bytes, size);
  return 0;
}

/* offset(pointer, nbytes) -> pointer */
static int l_offset(lua_State *L) {
  return push_pointer(L, (void *)(uintptr_t)(check_address(L, 1) + luaL_checkinteger(L, 2)));
}

/* address(pointer) -> number */
static int l_address(lua_State *L) { return push_integer(L, (int64_t)check_address(L, 1)); }

/* fork(fn) -> exit status of a child that runs fn and closes the state: 1 if fn raises, 128 + n
 * for signal n */
static int l_fork(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_settop(L, 1);
  fflush(NULL);
  pid_t child = fork();
  if (child == 0) {
    bool has_failed = lua_pcall(L, 0, 0, 0) != 0;
    if (has_failed)
      fprintf(stderr, "forked child: %s\n", lua_isstring(L, -1) ? lua_tostring(L, -1) : "error");
    lua_close(L);
    exit(has_failed);
  }
  int status;
  if (child < 0 || waitpid(child, &status, 0) < 0) return luaL_error(L, "cannot run a child");
  return push_integer(L, WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

static void *call_top(void *state) {
  return lua_pcall(state, 0, LUA_MULTRET, 0) == 0 ? NULL : state;
}

/* on_thread(fn) -> what fn gives on a new thread, which has this state to itself meanwhile */
static int l_on_thread(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_settop(L, 1);
  pthread_t thread;
  void *failure;
  if (pthread_create(&thread, NULL, call_top, L) != 0)
    return luaL_error(L, "cannot start a thread");
  pthread_join(thread, &failure);
  return failure ? lua_error(L) : lua_gettop(L);
}

typedef union {
  uint16_t uint16;
  int32_t int32;
  float float32;
  double float64;
} element;

enum { UINT16, INT32, FLOAT32, FLOAT64 };
static const char *const type_names[] = {"uint16", "int32", "float32", "float64", NULL};
static const size_t type_sizes[] = {2, 4, 4, 8};

/* pack("uint16" | "int32" | "float32" | "float64", number...) -> string */
static int l_pack(lua_State *L) {
  int type = luaL_checkoption(L, 1, NULL, type_names), top = lua_gettop(L);
  luaL_Buffer bytes;
  luaL_buffinit(L, &bytes);
  for (int i = 2; i <= top; i++) {
    element next = {.float64 = luaL_checknumber(L, i)};
    if (type == UINT16) next.uint16 = (uint16_t)next.float64;
    if (type == INT32) next.int32 = (int32_t)next.float64;
    if (type == FLOAT32) next.float32 = (float)next.float64;
    luaL_addlstring(&bytes, (const char *)&next, type_sizes[type]);
  }
  luaL_pushresult(&bytes);
  return 1;
}

/* unpack(type, string) -> list of numbers */
static int l_unpack(lua_State *L) {
  int type = luaL_checkoption(L, 1, NULL, type_names);
  size_t size;
  const char *bytes = luaL_checklstring(L, 2, &size);
  lua_newtable(L);
  for (size_t i = 0; i < size / type_sizes[type]; i++) {
    element next = {0};
    memcpy(&next, bytes + i * type_sizes[type], type_sizes[type]);
    if (type == UINT16 || type == INT32)
      lua_pushinteger(L, type == INT32 ? next.int32 : next.uint16);
    else lua_pushnumber(L, type == FLOAT32 ? next.float32 : next.float64);
    lua_rawseti(L, -2, (int)i + 1);
  }
  return 1;
}

const luaL_Reg host_functions[] = {
    FUNCTION(map_pages), FUNCTION(unmap_pages), FUNCTION(peek), FUNCTION(poke),
    FUNCTION(offset),    FUNCTION(address),     FUNCTION(fork), FUNCTION(on_thread),
    FUNCTION(pack),      FUNCTION(unpack),      {NULL, NULL},
};
