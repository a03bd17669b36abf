/* A game loop that lends its particles to a script for the length of each frame. With luatensor
 * installed:
 *
 *   cc engine.c $(pkg-config --cflags --libs luatensor) -o engine && ./engine script.lua */
#include <luatensor_lua.h>

#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PARTICLES = 1000, FRAMES = 60 };

typedef struct particle {
  float position[2], velocity[2];
} particle;

/* The engine and each loan that has not let go are its users. This engine has one thread and its
 * script shares nothing, so the count need not be atomic. */
typedef struct buffer {
  int users;
  particle particles[PARTICLES];
} buffer;

static void fail(const char *message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void check(lt_status status) {
  if (status != LT_OK) fail(luatensor_message());
}

static buffer *new_buffer(const buffer *model) {
  buffer *b = calloc(1, sizeof *b);
  if (!b) fail("out of memory");
  if (model) memcpy(b->particles, model->particles, sizeof b->particles);
  b->users = 1;
  return b;
}

static void drop_buffer(void *user) {
  buffer *b = user;
  if (--b->users == 0) free(b);
}

/* Gives the buffer that the engine goes on with. */
static buffer *run_frame(lua_State *L, int frame, buffer *b) {
  const int64_t shape[] = {PARTICLES, 4};
  const luatensor_layout layout = {.dtype = LT_FLOAT32, .ndim = 2, .shape = shape};
  luatensor_loan loan;
  lua_getglobal(L, "update");
  check(luatensor_lend(L, &layout, b->particles, drop_buffer, b, &loan));
  b->users++;
  lua_pushnumber(L, 1.0 / FRAMES);
  if (lua_pcall(L, 2, 0, 0) != 0) {
    printf("frame %d: the script failed, and the game goes on: %s\n", frame, lua_tostring(L, -1));
    lua_pop(L, 1);
  }

  bool is_released;
  check(luatensor_revoke_loan(L, loan, &is_released));
  if (is_released) return b;
  /* Tensors can be revoked, but a raw FFI pointer cannot. The script may keep that memory. */
  printf("frame %d: the script holds a pointer, so the engine moves to a new buffer\n", frame);
  buffer *fresh = new_buffer(b);
  drop_buffer(b);
  return fresh;
}

int main(int argc, char **argv) {
  if (argc != 2) fail("usage: engine SCRIPT");
  lua_State *L = luaL_newstate();
  if (!L) fail("out of memory");
  luaL_openlibs(L);
  check(luatensor_open(L));
  lua_pop(L, 1);
  if (luaL_dofile(L, argv[1]) != 0) fail(lua_tostring(L, -1));

  buffer *b = new_buffer(NULL);
  for (int i = 0; i < PARTICLES; i++) b->particles[i].velocity[0] = (float)i;
  for (int frame = 1; frame <= FRAMES; frame++) b = run_frame(L, frame, b);
  const float *last = b->particles[PARTICLES - 1].position;
  printf("after %d frames the last particle is at (%.1f, %.2f)\n", FRAMES, last[0], last[1]);

  lua_close(L);
  drop_buffer(b);
  return 0;
}
