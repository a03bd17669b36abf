/* Eight threads open states, pass tensors of every kind of ownership among them, revoke them under
 * each other's operations, and close the states in any order. */
#include "state.h"

#include <pthread.h>

enum { THREADS = 8, STATES_EACH = 10, STEPS = 60, BOXES = 12, LENGTH = 64 };

/* Whatever is put in a box is taken by the next thread to come by. */
static luatensor_tensor *_Atomic handles[BOXES];
static char *_Atomic tokens[BOXES];
static lua_State *_Atomic states[BOXES / 4];
static atomic_int buffers_made, buffers_freed, sums, refusals;

static const char script[] =
    "local new_buffer, free_buffer = ...\n"
    "local kept = {}\n"
    "local function read(t)\n"
    "  kept[math.random(8)] = t:narrow(1, 1, 1)\n"
    "  assert((t + 1):sum() == 2 * t:numel())\n"
    "  if math.random(4) == 1 then t:storage():revoke() end\n"
    "  if math.random(2) == 1 then t:free() end\n"
    "end\n"
    "function use(t)\n"
    "  local succeeded, message = pcall(function()\n"
    "    read(type(t) == 'string' and lt.from_shared(t) or t)\n"
    "  end)\n"
    "  assert(succeeded or message:find 'revoked', message)\n"
    "  return succeeded\n"
    "end\n"
    "function make(kind)\n"
    "  if kind == 0 then return lt.ones(64) end\n"
    "  if kind == 1 then return lt.ones(300000) end\n"
    "  return lt.from_blob(new_buffer(), {64}, {dtype = 'float32', deleter = free_buffer})\n"
    "end\n"
    "function share(t) return t:share() end";

static float *new_buffer(void) {
  float *buffer = malloc(LENGTH * sizeof *buffer);
  for (int i = 0; i < LENGTH; i++) buffer[i] = 1;
  buffers_made++;
  return buffer;
}

static void free_buffer(void *buffer) {
  buffers_freed++;
  free(buffer);
}

static int new_buffer_for_lua(lua_State *L) {
  lua_pushlightuserdata(L, new_buffer());
  return 1;
}

static int free_buffer_for_lua(lua_State *L) {
  free_buffer(lua_touserdata(L, 1));
  return 0;
}

/* Replaces the value on top with the result of a global function. */
static void call(lua_State *L, const char *name) {
  lua_getglobal(L, name);
  lua_insert(L, -2);
  if (lua_pcall(L, 1, 1, 0) == 0) return;
  fprintf(stderr, "%s\n", lua_tostring(L, -1));
  _Exit(1);
}

static lua_State *open_state(void) {
  lua_State *L = new_state();
  CHECK(luaL_loadstring(L, script) == 0);
  lua_pushcfunction(L, new_buffer_for_lua);
  lua_pushcfunction(L, free_buffer_for_lua);
  lua_call(L, 2, 0);
  return L;
}

static void use(lua_State *L) {
  call(L, "use");
  count_call(lua_toboolean(L, -1) ? &sums : &refusals);
}

static void use_token(lua_State *L, char *token) {
  if (!token) return;
  lua_pushstring(L, token);
  free(token);
  use(L);
}

static void use_handle(lua_State *L, luatensor_tensor *t) {
  if (t && luatensor_push(L, t) == LT_OK) use(L);
  else CHECK(!t || strstr(luatensor_message(), "revoked"));
  luatensor_release(NULL, t);
}

static void step(lua_State *L, unsigned *seed) {
  int kind = rand_r(seed) % 5, box = rand_r(seed) % BOXES;
  luatensor_context *ctx;
  luatensor_tensor *t;
  luatensor_loan loan = 0;
  OK(luatensor_get_context(L, &ctx));
  float *buffer = kind >= 3 ? new_buffer() : NULL;
  if (kind == 3) {
    OK(luatensor_lend(L, FLOATS(LENGTH), buffer, free_buffer, buffer, &loan));
  } else if (kind == 4) {
    OK(luatensor_wrap(ctx, FLOATS(LENGTH), buffer, free_buffer, buffer, &t));
    OK(luatensor_push(L, t));
    luatensor_release(ctx, t);
  } else {
    lua_pushinteger(L, kind);
    call(L, "make");
  }
  OK(luatensor_check(L, -1, NULL, &t));
  call(L, "share");
  use_token(L, atomic_exchange(&tokens[box], strdup(lua_tostring(L, -1))));
  use_handle(L, atomic_exchange(&handles[(box + kind) % BOXES], t));
  /* The rest of the loans end with their state. */
  if (loan && box % 2) OK(luatensor_revoke_loan(L, loan, &(bool){0}));
  if (box == 0) lua_gc(L, LUA_GCCOLLECT, 0);
  lua_settop(L, 0);
}

static void *work(void *number) {
  unsigned seed = (unsigned)(uintptr_t)number;
  for (int round = 0; round < STATES_EACH; round++) {
    lua_State *L = open_state();
    for (int i = 0; i < STEPS; i++) step(L, &seed);
    if (round % 2) L = atomic_exchange(&states[rand_r(&seed) % (BOXES / 4)], L);
    if (L) lua_close(L);
  }
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];
  OK(luatensor_set_parallel_for(NULL, NULL, 3));
  for (int i = 0; i < THREADS; i++) {
    CHECK(pthread_create(&threads[i], NULL, work, (void *)(uintptr_t)(i + 1)) == 0);
  }
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < BOXES / 4; i++) {
    if (states[i]) lua_close(states[i]);
  }
  lua_State *L = open_state();
  for (int box = 0; box < BOXES; box++) {
    use_token(L, tokens[box]);
    use_handle(L, handles[box]);
    lua_settop(L, 0);
  }
  lua_close(L);
  L = new_state();
  run(L, "local stats = lt.memory_stats() assert(stats.storages == 0 and stats.allocated == 0)");
  lua_close(L);
  CHECK(buffers_made == buffers_freed && buffers_made > 1000 && sums > 1000 && refusals > 100);
  return 0;
}
