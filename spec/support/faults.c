/* Fails and counts what the module takes from the C library and the system. make/faults.mk links
 * the module's objects again, with --wrap for each function that has a wrapper here. */
#include <lauxlib.h>
#include <lua.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int luaopen_faults(lua_State *L);

static atomic_long requests, first_refused, refusals, blocks, pages, files;

static bool refuses(void) {
  long place = requests++ - first_refused;
  if (place < 0 || place >= refusals) return false;
  errno = ENOMEM;
  return true;
}

static void *counted(void *block) {
  blocks += block != NULL;
  return block;
}

static long pages_in(size_t nbytes) { return ((long)nbytes + getpagesize() - 1) / getpagesize(); }

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
void *__wrap_malloc(size_t size) { return refuses() ? NULL : counted(malloc(size)); }

void *__wrap_calloc(size_t count, size_t size) {
  return refuses() ? NULL : counted(calloc(count, size));
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
  return refuses() ? NULL : counted(aligned_alloc(alignment, size));
}

void *__wrap_realloc(void *block, size_t size) {
  if (!block) return __wrap_malloc(size);
  return refuses() ? NULL : realloc(block, size);
}

char *__wrap_strndup(const char *text, size_t most) {
  return refuses() ? NULL : counted(strndup(text, most));
}

void __wrap_free(void *block) {
  blocks -= block != NULL;
  free(block);
}

/* It is counted for its buffer, which the caller frees. */
FILE *__wrap_open_memstream(char **buffer, size_t *size) {
  return refuses() ? NULL : counted(open_memstream(buffer, size));
}

void *__wrap_tsearch(const void *key, void **root, int (*compare)(const void *, const void *)) {
  return !tfind(key, root, compare) && refuses() ? NULL : tsearch(key, root, compare);
}

DIR *__wrap_opendir(const char *path) { return refuses() ? NULL : opendir(path); }

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument) {
  return refuses() ? EAGAIN : pthread_create(thread, attributes, run, argument);
}

void *__wrap_mmap(void *at, size_t nbytes, int protection, int flags, int file, off_t offset) {
  void *data = refuses() ? MAP_FAILED : mmap(at, nbytes, protection, flags, file, offset);
  if (data != MAP_FAILED) pages += pages_in(nbytes);
  return data;
}

int __wrap_munmap(void *data, size_t nbytes) {
  pages -= pages_in(nbytes);
  return munmap(data, nbytes);
}

int __wrap_open(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  int file = refuses() ? -1 : open(path, flags, mode);
  files += file >= 0;
  return file;
}

int __wrap_close(int file) {
  files--;
  return close(file);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* pcall(skip, fn, times) is native.pcall_rationed, for the functions above. */
static int l_pcall(lua_State *L) {
  first_refused = (long)luaL_checkinteger(L, 1);
  requests = 0;
  refusals = (long)luaL_checkinteger(L, 3);
  lua_settop(L, 2);
  int status = lua_pcall(L, 0, 1, 0);
  refusals = 0;
  lua_pushboolean(L, status == 0);
  lua_insert(L, -2);
  lua_pushboolean(L, requests > first_refused);
  return 3;
}

static int l_held(lua_State *L) {
  lua_pushfstring(L, "%d blocks, %d pages, %d files", (int)blocks, (int)pages, (int)files);
  return 1;
}

int luaopen_faults(lua_State *L) {
  lua_newtable(L);
  lua_pushcfunction(L, l_pcall);
  lua_setfield(L, -2, "pcall");
  lua_pushcfunction(L, l_held);
  lua_setfield(L, -2, "held");
  return 1;
}
