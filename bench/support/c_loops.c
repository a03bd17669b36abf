/* Loops over the C API. Each function takes a count, then the tensors to work on. */
#include <luatensor_lua.h>

static const luatensor_api *lt;

static void check(lua_State *L, lt_status status) {
  if (status != LT_OK) luaL_error(L, "%s", lt->message());
}

typedef struct inputs {
  luatensor_context *ctx;
  luatensor_op add, sum;
  luatensor_tensor *a, *b;
} inputs;

typedef lt_status step(const inputs *in, luatensor_tensor **out);

static int repeat(lua_State *L, step *run) {
  inputs in;
  check(L, lt->get_context(L, &in.ctx));
  check(L, lt->find_op("add", &in.add));
  check(L, lt->find_op("sum", &in.sum));
  check(L, lt->check(L, 2, NULL, &in.a));
  check(L, lt->check(L, 3, NULL, &in.b));
  /* The handles are then the only users, as a host's own would be. */
  for (int i = 2; i <= 3; i++) {
    lua_getfield(L, i, "free");
    lua_pushvalue(L, i);
    lua_call(L, 1, 0);
  }
  for (lua_Integer count = lua_tointeger(L, 1); count > 0; count--) {
    luatensor_tensor *out = NULL;
    check(L, run(&in, &out));
    lt->release(in.ctx, out);
  }
  lt->release(in.ctx, in.a);
  lt->release(in.ctx, in.b);
  return 0;
}

#define OPERANDS (luatensor_operand[]){{in->a}, {in->b}}, 2
#define LOOPS(X)                                                                                   \
  X(zeros, lt->zeros(in->ctx, &(luatensor_layout){LT_FLOAT32, 2, (int64_t[]){4, 4}}, out))         \
  X(narrow, lt->narrow(in->ctx, in->a, 0, 1, 3, out))                                              \
  X(add_in_place, ((void)out, lt->map(in->ctx, in->add, OPERANDS, in->a, NULL)))                   \
  X(add, lt->map(in->ctx, in->add, OPERANDS, NULL, out))                                           \
  X(sum, lt->reduce(in->ctx, in->sum, in->a, 0, NULL, out))                                        \
  X(matmul, lt->matmul(in->ctx, in->a, in->b, NULL, out))

#define DEFINE_LOOP(name, call)                                                                    \
  static lt_status name##_once(const inputs *in, luatensor_tensor **out) { return call; }          \
  static int l_##name(lua_State *L) { return repeat(L, name##_once); }
LOOPS(DEFINE_LOOP)

/* It includes the collection of each tensor. */
static int l_lend_and_revoke(lua_State *L) {
  static float buffer[1000][4];
  const luatensor_layout layout = {LT_FLOAT32, 2, (int64_t[]){1000, 4}};
  for (lua_Integer count = lua_tointeger(L, 1); count > 0; count--) {
    luatensor_loan loan;
    bool is_released;
    check(L, lt->lend(L, &layout, buffer, NULL, NULL, &loan));
    lua_pop(L, 1);
    check(L, lt->revoke_loan(L, loan, &is_released));
  }
  return 0;
}

int luaopen_c_loops(lua_State *L) {
  lt = luatensor_import(L);
  lua_newtable(L);
#define SET_LOOP(name, call)                                                                       \
  lua_pushcfunction(L, l_##name);                                                                  \
  lua_setfield(L, -2, #name);
  LOOPS(SET_LOOP)
  SET_LOOP(lend_and_revoke, )
  return 1;
}
