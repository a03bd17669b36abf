/* The C API as a Lua module, through the function table. Every device is cuda:0. */
#include "functions.h"

#include <luatensor_lua.h>

#define GPU LUATENSOR_CUDA(0)

static const luatensor_api *lt;

static void check(lua_State *L, lt_status status) {
  if (status != LT_OK) luaL_error(L, "%s", lt->message());
}

static luatensor_context *context_of(lua_State *L) {
  luatensor_context *ctx;
  check(L, lt->get_context(L, &ctx));
  return ctx;
}

/* set_stream(stream | nil) */
static int l_set_stream(lua_State *L) {
  check(L, lt->set_stream(context_of(L), GPU, lua_touserdata(L, 1)));
  return 0;
}

static int l_get_stream(lua_State *L) {
  void *stream;
  check(L, lt->get_stream(context_of(L), GPU, &stream));
  lua_pushlightuserdata(L, stream);
  return 1;
}

/* lend(pointer, nbytes) -> uint8 tensor, loan */
static int l_lend(lua_State *L) {
  int64_t nbytes = luaL_checkinteger(L, 2);
  luatensor_layout layout = {LT_UINT8, 1, &nbytes, .device = GPU};
  luatensor_loan loan;
  check(L, lt->lend(L, &layout, lua_touserdata(L, 1), NULL, NULL, &loan));
  lua_pushnumber(L, (lua_Number)loan);
  return 2;
}

/* revoke_loan(loan) -> is_released */
static int l_revoke_loan(lua_State *L) {
  bool is_released;
  check(L, lt->revoke_loan(L, (luatensor_loan)luaL_checknumber(L, 1), &is_released));
  lua_pushboolean(L, is_released);
  return 1;
}

/* negate(t, [wants_address]) works in place, and gives the address if it is wanted. */
static int l_negate(lua_State *L) {
  luatensor_context *ctx = context_of(L);
  luatensor_tensor *t = NULL;
  luatensor_op neg;
  void *data = NULL;
  bool has_failed = lt->find_op("neg", &neg) || lt->check(L, 1, NULL, &t) ||
                    lt->map(ctx, neg, &(luatensor_operand){t}, 1, t, NULL) ||
                    (lua_toboolean(L, 2) && lt->data(ctx, t, &data));
  lt->release(ctx, t);
  check(L, (lt_status)has_failed);
  lua_pushlightuserdata(L, data);
  return 1;
}

static struct {
  char *next, *end;
  int live;
} arena;

static void *allocate(void *user, size_t nbytes, size_t alignment) {
  (void)user, (void)alignment; /* the arena starts aligned, and sizes are multiples of that */
  if (nbytes > (size_t)(arena.end - arena.next)) return NULL;
  arena.live++;
  arena.next += nbytes;
  return arena.next - nbytes;
}

static void deallocate(void *user, void *data, size_t nbytes) {
  (void)user, (void)data, (void)nbytes;
  arena.live--;
}

/* set_arena(pointer, nbytes) makes that the allocator, and set_arena() restores the library's. */
static int l_set_arena(lua_State *L) {
  arena.next = lua_touserdata(L, 1);
  arena.end = arena.next ? arena.next + luaL_checkinteger(L, 2) : NULL;
  check(L,
        lt->set_allocator(GPU, arena.next ? &(luatensor_allocator){allocate, deallocate} : NULL));
  return 0;
}

static int l_arena_blocks(lua_State *L) {
  lua_pushinteger(L, arena.live);
  return 1;
}

int luaopen_c_api(lua_State *L) {
  static const luaL_Reg functions[] = {{"set_stream", l_set_stream},
                                       {"get_stream", l_get_stream},
                                       {"lend", l_lend},
                                       {"revoke_loan", l_revoke_loan},
                                       {"negate", l_negate},
                                       {"set_arena", l_set_arena},
                                       {"arena_blocks", l_arena_blocks},
                                       {NULL, NULL}};
  lt = luatensor_import(L);
  lua_newtable(L);
  set_functions(L, functions);
  return 1;
}
