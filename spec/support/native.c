/* Plays the host for the specs: C memory, C deleters, other Lua states, threads and fork. */
#include "functions.h"

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#if !defined(_WIN32)
#include <sys/wait.h>
#include <unistd.h>
#endif

#define STATE "native.State"
#define SECONDS_BEFORE_A_CHILD_HANGS 10

int luaopen_native(lua_State *L);

static void *check_pointer(lua_State *L, int index) {
  luaL_checktype(L, index, LUA_TLIGHTUSERDATA);
  return lua_touserdata(L, index);
}

/* malloc(nbytes or contents) */
static int l_malloc(lua_State *L) {
  size_t nbytes = 0;
  const char *contents = lua_type(L, 1) == LUA_TSTRING ? lua_tolstring(L, 1, &nbytes) : NULL;
  if (!contents) nbytes = (size_t)luaL_checkinteger(L, 1);
  void *memory = malloc(nbytes);
  if (!memory) return 0;
  if (contents) memcpy(memory, contents, nbytes);
  else memset(memory, 0xA5, nbytes); /* so that nothing is zero by luck */
  lua_pushlightuserdata(L, memory);
  return 1;
}

static int l_free(lua_State *L) {
  free(check_pointer(L, 1));
  return 0;
}

/* read(pointer, nbytes) */
static int l_read(lua_State *L) {
  lua_pushlstring(L, check_pointer(L, 1), (size_t)luaL_checkinteger(L, 2));
  return 1;
}

/* write(pointer, contents) */
static int l_write(lua_State *L) {
  size_t nbytes;
  const char *contents = luaL_checklstring(L, 2, &nbytes);
  memcpy(check_pointer(L, 1), contents, nbytes);
  return 0;
}

static int l_address(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)(uintptr_t)check_pointer(L, 1));
  return 1;
}

/* offset(pointer, nbytes) */
static int l_offset(lua_State *L) {
  uintptr_t address = (uintptr_t)check_pointer(L, 1) + (uintptr_t)luaL_checkinteger(L, 2);
  lua_pushlightuserdata(L, (void *)address);
  return 1;
}

static atomic_int free_count;
static void *_Atomic last_freed;

static void counting_free(void *memory) {
  last_freed = memory;
  free_count++;
  free(memory); /* NOLINT(clang-analyzer-unix.Malloc): the address is only compared */
}

/* Gives how often counting_free has run since the last call, and its last argument. */
static int l_take_frees(lua_State *L) {
  lua_pushinteger(L, atomic_exchange(&free_count, 0));
  lua_pushlightuserdata(L, last_freed);
  return 2;
}

/* As helpers.finalizer, for states that load no test library. */
static int l_finalizer(lua_State *L) {
  lua_newuserdata(L, 1);
  lua_newtable(L);
  lua_pushvalue(L, 1);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  return 1;
}

/* Notes let a closing state say what happened. One thread at a time may use them. */
static char notes[4096];

static int l_note(lua_State *L) {
  size_t length, used = strlen(notes);
  const char *text = luaL_checklstring(L, 1, &length);
  if (used + length + 2 > sizeof notes) return luaL_error(L, "too many notes");
  if (used > 0) notes[used++] = '\n';
  memcpy(notes + used, text, length + 1);
  return 0;
}

static int l_take_notes(lua_State *L) {
  lua_pushstring(L, notes);
  notes[0] = '\0';
  return 1;
}

/* fork(fn) runs fn in a child, and gives whether it returned true there. */
static int l_fork(lua_State *L) {
#if defined(_WIN32)
  return luaL_error(L, "Windows has no fork");
#else
  lua_settop(L, 1);
  pid_t child = fork();
  if (child == 0) {
    alarm(SECONDS_BEFORE_A_CHILD_HANGS);
    _exit(lua_pcall(L, 0, 1, 0) == 0 && lua_toboolean(L, -1) ? 0 : 1);
  }
  int status = 0;
  lua_pushboolean(L, child > 0 && waitpid(child, &status, 0) == child && status == 0);
  return 1;
#endif
}

typedef struct ration {
  lua_Alloc allocate;
  void *user;
  lua_Integer left, refusals;
} ration;

static void *allocate_rationed(void *user, void *block, size_t old_size, size_t size) {
  ration *r = user;
  bool grows = size > (block ? old_size : 0);
  if (grows && r->left-- <= 0 && r->refusals-- > 0) return NULL;
  return r->allocate(r->user, block, old_size, size);
}

/* pcall_rationed(count, fn, times = all) is pcall(fn), with Lua refused memory so many times after
 * `count` allocations. A third result says whether it came to that. */
static int l_pcall_rationed(lua_State *L) {
  ration r = {.left = luaL_checkinteger(L, 1), .refusals = luaL_optinteger(L, 3, INT32_MAX)};
  lua_settop(L, 2);
  r.allocate = lua_getallocf(L, &r.user);
  lua_setallocf(L, allocate_rationed, &r);
  int status = lua_pcall(L, 0, 1, 0);
  lua_setallocf(L, r.allocate, r.user);
  lua_pushboolean(L, status == 0);
  lua_insert(L, -2);
  lua_pushboolean(L, r.left < 0);
  return 3;
}

typedef struct state {
  lua_State *L;
  pthread_t thread;
  bool is_running;
  int status;
} state;

/* What cannot cross between states arrives as the name of its type. */
static void copy_values(lua_State *from, int first, lua_State *to) {
  for (int i = first; i <= lua_gettop(from); i++) {
    size_t length;
    switch (lua_type(from, i)) {
    case LUA_TNIL: lua_pushnil(to); break;
    case LUA_TBOOLEAN: lua_pushboolean(to, lua_toboolean(from, i)); break;
    case LUA_TNUMBER: lua_pushnumber(to, lua_tonumber(from, i)); break;
    case LUA_TLIGHTUSERDATA: lua_pushlightuserdata(to, lua_touserdata(from, i)); break;
    case LUA_TSTRING: {
      const char *text = lua_tolstring(from, i, &length);
      lua_pushlstring(to, text, length);
      break;
    }
    default: lua_pushstring(to, luaL_typename(from, i));
    }
  }
}

static state *load_call(lua_State *L) {
  state *other = luaL_checkudata(L, 1, STATE);
  luaL_argcheck(L, other->L && !other->is_running, 1, "closed or running");
  const char *source = luaL_checkstring(L, 2);
  lua_settop(other->L, 0);
  if (luaL_loadbuffer(other->L, source, strlen(source), "=state") != 0) {
    luaL_error(L, "%s", lua_tostring(other->L, -1));
  }
  copy_values(L, 3, other->L);
  return other;
}

static void *call(void *argument) {
  state *other = argument;
  other->status = lua_pcall(other->L, lua_gettop(other->L) - 1, LUA_MULTRET, 0);
  return NULL;
}

static int push_results(lua_State *L, const state *other) {
  copy_values(other->L, 1, L);
  return other->status == 0 ? lua_gettop(other->L) : lua_error(L);
}

/* state:run(source, ...) gives the chunk's results, or raises its error. */
static int l_run(lua_State *L) {
  state *other = load_call(L);
  call(other);
  return push_results(L, other);
}

/* state:start(source, ...) runs it on a new thread, and state:join() ends as run does. */
static int l_start(lua_State *L) {
  state *other = load_call(L);
  if (pthread_create(&other->thread, NULL, call, other) != 0) return luaL_error(L, "no thread");
  other->is_running = true;
  lua_settop(L, 1);
  return 1;
}

static void wait_for(state *other) {
  if (other->is_running) pthread_join(other->thread, NULL);
  other->is_running = false;
}

static int l_join(lua_State *L) {
  state *other = luaL_checkudata(L, 1, STATE);
  luaL_argcheck(L, other->is_running, 1, "not running");
  wait_for(other);
  return push_results(L, other);
}

static int l_close(lua_State *L) {
  state *other = luaL_checkudata(L, 1, STATE);
  wait_for(other);
  if (other->L) lua_close(other->L);
  other->L = NULL;
  return 0;
}

/* state() is a new Lua state with the globals `native` and `lt`; state("bare") leaves out `lt`. */
static int l_state(lua_State *L) {
  static const luaL_Reg methods[] = {{"run", l_run},     {"start", l_start}, {"join", l_join},
                                     {"close", l_close}, {"__gc", l_close},  {NULL, NULL}};
  bool is_bare = lua_toboolean(L, 1);
  state *other = lua_newuserdata(L, sizeof *other);
  *other = (state){.L = luaL_newstate()};
  if (!other->L) return luaL_error(L, "no state");
  if (luaL_newmetatable(L, STATE)) {
    set_functions(L, methods);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
  }
  lua_setmetatable(L, -2);
  luaL_openlibs(other->L);
  luaopen_native(other->L);
  lua_setglobal(other->L, "native");
  if (!is_bare && luaL_dostring(other->L, "lt = require 'luatensor'")) {
    return luaL_error(L, "%s", lua_tostring(other->L, -1));
  }
  return 1;
}

/* run(source, ...) runs it in a new state, and closes that. */
static int l_run_apart(lua_State *L) {
  lua_pushcfunction(L, l_state);
  lua_call(L, 0, 1);
  lua_insert(L, 1);
  state *other = load_call(L);
  call(other);
  int count = lua_gettop(other->L);
  copy_values(other->L, 1, L);
  l_close(L);
  return other->status == 0 ? count : lua_error(L);
}

static void set_pointer(lua_State *L, const char *name, uintptr_t address) {
  lua_pushlightuserdata(L, (void *)address);
  lua_setfield(L, -2, name);
}

int luaopen_native(lua_State *L) {
  static const luaL_Reg functions[] = {{"malloc", l_malloc},
                                       {"free", l_free},
                                       {"read", l_read},
                                       {"write", l_write},
                                       {"address", l_address},
                                       {"offset", l_offset},
                                       {"take_frees", l_take_frees},
                                       {"finalizer", l_finalizer},
                                       {"note", l_note},
                                       {"take_notes", l_take_notes},
                                       {"fork", l_fork},
                                       {"pcall_rationed", l_pcall_rationed},
                                       {"state", l_state},
                                       {"run", l_run_apart},
                                       {NULL, NULL}};
  static const char constant[] = "abcdefgh"; /* in a read-only mapping, so a write is a crash */
  lua_newtable(L);
  set_functions(L, functions);
  set_pointer(L, "null", 0);
  set_pointer(L, "constant", (uintptr_t)constant);
  set_pointer(L, "counting_free", (uintptr_t)counting_free);
  return 1;
}
