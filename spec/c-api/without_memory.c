/* Lua runs out of memory at each step of a call, which must neither raise nor leak. */
#include "state.h"

/* Refuses every growth once `left` of them have passed. */
typedef struct ration {
  lua_Alloc allocate;
  void *user;
  int left;
} ration;

static void *allocate_within(void *user, void *block, size_t before, size_t after) {
  ration *r = user;
  if (after > (block ? before : 0) && r->left >= 0) {
    if (r->left == 0) return NULL;
    r->left--;
  }
  return r->allocate(r->user, block, before, after);
}

static void start_ration(lua_State *L, ration *r, int left) {
  r->allocate = lua_getallocf(L, &r->user);
  r->left = left;
  lua_setallocf(L, allocate_within, r);
}

/* Gives whether the call succeeded. */
static bool end_ration(lua_State *L, const ration *r, lt_status status, int top) {
  lua_setallocf(L, r->allocate, r->user);
  if (status == LT_OK) return true;
  CHECK(status == LT_ERROR_MEMORY && strstr(luatensor_message(), "memory"));
  CHECK(lua_gettop(L) == top);
  return false;
}

static void opens_or_fails_cleanly_without_memory(void) {
  bool is_open = false;
  for (int left = 0; !is_open; left += 1 + left / 32) {
    lua_State *L = luaL_newstate();
    ration r;
    luaL_openlibs(L);
    start_ration(L, &r, left);
    is_open = end_ration(L, &r, luatensor_open(L), 0);
    CHECK(!is_open || left > 100);
    OK(luatensor_open(L));
    run(L, "assert(require('luatensor').ones(3):sum() == 3)");
    lua_close(L);
  }
}

enum { PUSH, LEND, CHECK_ANCHORED, CALLS };

static void calls_or_fails_cleanly_without_memory(int call) {
  bool succeeded = false;
  for (int left = 0; !succeeded; left++) {
    lua_State *L = new_state();
    luatensor_context *ctx;
    luatensor_tensor *t, *checked = NULL;
    luatensor_loan loan;
    float numbers[4];
    atomic_int wrapped = 0, lent = 0;
    ration r;
    OK(luatensor_get_context(L, &ctx));
    OK(luatensor_wrap(ctx, FLOATS(4), numbers, count_call, &wrapped, &t));
    run(L, "t = lt.from_blob('ab', {2}, {dtype = 'uint8'}) return t");
    start_ration(L, &r, left);
    lt_status status = call == PUSH ? luatensor_push(L, t)
                       : call == LEND
                           ? luatensor_lend(L, FLOATS(4), numbers, count_call, &lent, &loan)
                           : luatensor_check(L, 1, NULL, &checked);
    succeeded = end_ration(L, &r, status, 1);
    CHECK(!succeeded || left > 0);
    luatensor_release(ctx, t);
    luatensor_release(ctx, checked);
    CHECK(wrapped == !(succeeded && call == PUSH));
    run(L, "t:free() lt.poll() return lt.memory_stats().storages");
    CHECK(lua_tointeger(L, -1) == (succeeded && call != CHECK_ANCHORED));
    lua_close(L);
    CHECK(wrapped == 1 && lent == (succeeded && call == LEND));
  }
}

int main(void) {
  opens_or_fails_cleanly_without_memory();
  for (int call = 0; call < CALLS; call++) calls_or_fails_cleanly_without_memory(call);
  return 0;
}
