/* luatensor_lua.h, in a host that links to the static library. */
#include "state.h"

static void opens_with_no_files_and_no_package_library(void) {
  lua_State *L = new_state();
  OK(luatensor_open(L));
  lua_setglobal(L, "again");
  run(L, "assert(require 'luatensor' == lt and again == lt)\n"
         "assert(tostring(lt.ones(2)) == 'tensor([1, 1], shape=(2), dtype=float32)')\n"
         "local path = os.tmpname() os.remove(path) path = path .. '.npy'\n"
         "lt.save(path, lt.ones(3)) assert(lt.load(path):sum() == 3) os.remove(path)");
  lua_close(L);

  static const luaL_Reg libraries[] = {{"_G", luaopen_base},
                                       {"string", luaopen_string},
                                       {"table", luaopen_table},
                                       {"math", luaopen_math}};
  L = luaL_newstate();
  FAILS(LT_ERROR_STATE, luatensor_open(L), "attempt to");
  FAILS(LT_ERROR_STATE, luatensor_check(L, 1, NULL, NULL), "not open");
  CHECK(lua_gettop(L) == 0);
  for (int i = 0; i < 4; i++) {
    lua_pushcfunction(L, libraries[i].func);
    lua_call(L, 0, 1);
    lua_setglobal(L, libraries[i].name);
  }
  OK(luatensor_open(L));
  lua_setglobal(L, "lt");
  run(L, "assert(not require and tostring(lt.scope(lt.ones, 2) + 1):find '2, 2')");
  lua_close(L);
}

static void pushes_tensors_that_outlive_either_side(void) {
  lua_State *L = new_state();
  luatensor_context *ctx;
  luatensor_tensor *t;
  float numbers[3] = {1, 2, 3};
  atomic_int deletions = 0;
  OK(luatensor_get_context(L, &ctx));
  REFUSED(luatensor_close_context(ctx), "belongs to a Lua state");
  OK(luatensor_wrap(ctx, FLOATS(3), numbers, count_call, &deletions, &t));
  OK(luatensor_push(L, t));
  luatensor_release(ctx, t);
  lua_setglobal(L, "t");
  run(L, "t:mul_(2) return t:narrow(1, 2, 2)");
  OK(luatensor_check(L, -1, NULL, &t));
  lua_close(L);

  OK(luatensor_open_context(&ctx));
  CHECK(deletions == 0 && floats_of(ctx, t) == &numbers[1] && numbers[2] == 6);
  L = new_state();
  OK(luatensor_push(L, t));
  lua_setglobal(L, "t");
  bool is_released;
  OK(luatensor_revoke(ctx, t, &is_released));
  CHECK(is_released && deletions == 1);
  run(L, "raises('revoked', t.get, t, 1)");
  FAILS(LT_ERROR_STATE, luatensor_push(L, t), "revoked");
  luatensor_release(ctx, t);
  OK(luatensor_close_context(ctx));
  lua_close(L);
}

#define WANT(...) (&(luatensor_constraints){__VA_ARGS__})

static void checks_arguments(void) {
  lua_State *L = new_state();
  luatensor_tensor *t;
  run(L, "local freed = lt.ones(1) freed:free()\n"
         "return lt.ones(3, 5):t(), lt.from_blob('ab', {2}, {dtype = 'uint8'}), freed, io.stdout");
  uint64_t floats = LUATENSOR_ONLY(LT_FLOAT32) | LUATENSOR_ONLY(LT_FLOAT64);
  OK(luatensor_check(L, 1, WANT(floats, LUATENSOR_ONLY(LUATENSOR_CPU), 2, DIMS(-1, 3)), NULL));
  REFUSED(luatensor_check(L, 2, WANT(floats), &t), "expected dtype float32 or float64, got uint8");
  REFUSED(luatensor_check(L, 1, WANT(.ndim = 2, DIMS(-1, 4)), &t), "shape (-1, 4), got (5, 3)");
  REFUSED(luatensor_check(L, 1, WANT(.ndim = 3), &t), "expected 3 dimensions, got shape (5, 3)");
  REFUSED(luatensor_check(L, 1, WANT(.ndim = 99, DIMS(1)), &t), "got 99");
  REFUSED(luatensor_check(L, 1, WANT(.devices = LUATENSOR_ANY_GPU), &t), "device cuda, got cpu");
  REFUSED(luatensor_check(L, 1, WANT(.devices = LUATENSOR_ONLY(LUATENSOR_CUDA(1))), &t), "cuda:1");
  REFUSED(luatensor_check(L, -4, WANT(.is_contiguous = true), &t), "strides (1, 5)");
  FAILS(LT_ERROR_STATE, luatensor_check(L, 2, WANT(.is_writable = true), &t), "read-only");
  FAILS(LT_ERROR_STATE, luatensor_check(L, -2, NULL, &t), "the tensor was freed");
  REFUSED(luatensor_check(L, 4, NULL, &t), "expected a tensor, got");
  REFUSED(luatensor_check(L, 5, NULL, &t), "expected a tensor, got nil");
  REFUSED(luatensor_check(NULL, 1, NULL, &t), "L is NULL");
  REFUSED(luatensor_push(L, NULL), "t is NULL");
  CHECK(lua_gettop(L) == 4 && t == NULL);
  lua_close(L);
}

static void keeps_what_it_checked(void) {
  lua_State *L = new_state();
  luatensor_context *ctx;
  luatensor_tensor *t;
  static float numbers[2];
  OK(luatensor_open_context(&ctx));
  run(L, "t = lt.ones(4) return t");
  OK(luatensor_check(L, -1, NULL, &t));
  const float *ones = floats_of(ctx, t);
  run(L, "raises('cannot be resized', t.resize_, t, 1000)\n"
         "assert(t:storage():revoke() == false) t:free() collectgarbage()");
  CHECK(ones[3] == 1);
  luatensor_release(ctx, t);

  lua_pushlightuserdata(L, numbers);
  lua_setglobal(L, "address");
  const char *borrowed = "t = lt.from_blob(address, {2}, {dtype = 'float32',\n"
                         "  deleter = function() is_deleted = true end}) return t";
  run(L, borrowed);
  OK(luatensor_check(L, -1, NULL, &t));
  run(L, "t:free() collectgarbage() assert(not is_deleted)");
  OK(luatensor_fill(ctx, t, 7));
  luatensor_release(ctx, t);
  run(L, "lt.poll() assert(is_deleted)");

  run(L, borrowed);
  OK(luatensor_check(L, -1, NULL, &t));
  lua_close(L);
  FAILS(LT_ERROR_STATE, luatensor_fill(ctx, t, 8), "revoked");
  CHECK(numbers[1] == 7);
  luatensor_release(ctx, t);
  OK(luatensor_close_context(ctx));
}

static luatensor_loan lend_as(lua_State *L, const char *name, float *data, atomic_int *deletions) {
  luatensor_loan loan;
  OK(luatensor_lend(L, FLOATS(4), data, count_call, deletions, &loan));
  lua_setglobal(L, name);
  return loan;
}

static void lends_and_revokes(void) {
  lua_State *L = new_state(), *other = new_state();
  float *data = calloc(4, sizeof *data), spare[4];
  atomic_int deletions = 0;
  bool is_released;
  luatensor_loan loan = lend_as(L, "t", data, &deletions), loans[50];
  run(L, "for i = 1, 1000 do t[2] = t[2] + 1 end view = t:narrow(1, 1, 2) return t:share()");
  lua_pushstring(other, lua_tostring(L, -1));
  lua_setglobal(other, "token");
  run(other, "t = lt.from_shared(token) assert(t[2] == 1000)");
  lend_as(other, "own", spare, &deletions);
  REFUSED(luatensor_revoke_loan(other, loan, &is_released), "not one of this state's");
  OK(luatensor_revoke_loan(L, loan, &is_released));
  CHECK(is_released && deletions == 1 && data[1] == 1000);
  free(data);
  run(L, "raises('revoked', t.get, t, 1) raises('revoked', view.fill_, view, 0)");
  run(other, "raises('revoked', t.sum, t) return own:share()");
  for (int i = 0; i < 50; i++) loans[i] = lend_as(L, "t", spare, &deletions);
  REFUSED(luatensor_revoke_loan(L, loan, &is_released), "already revoked");
  REFUSED(luatensor_revoke_loan(L, 0, &is_released), "loan 0");
  run(L, "t:storage():revoke() t = nil collectgarbage() collectgarbage()");
  CHECK(deletions == 2);
  for (int i = 0; i < 50; i++) OK(luatensor_revoke_loan(L, loans[i * 7 % 50], &is_released));
  CHECK(deletions == 51);

  lua_pushstring(L, lua_tostring(other, -1));
  lua_setglobal(L, "token");
  run(L, "t = lt.from_shared(token)");
  lua_close(other);
  CHECK(deletions == 52);
  run(L, "raises('revoked', t.sum, t)");

  int top = lua_gettop(L);
  REFUSED(luatensor_lend(L, FLOATS(4), NULL, count_call, &deletions, &loan), "address is NULL");
  CHECK(lua_gettop(L) == top && loan == 0);
  run(L, "local waiting = coroutine.create(function() coroutine.yield() end)\n"
         "coroutine.resume(waiting) return waiting");
  FAILS(LT_ERROR_STATE, luatensor_lend(lua_tothread(L, -1), FLOATS(4), spare, NULL, NULL, &loan),
        "suspended");

  loan = lend_as(L, "t", spare, &deletions);
  run(L, "pointer = jit and t:data_ptr 'cdata' return pointer ~= nil");
  OK(luatensor_revoke_loan(L, loan, &is_released));
  CHECK(is_released == !lua_toboolean(L, -1) && deletions == 52 + is_released);
  run(L, "pointer = nil collectgarbage() collectgarbage()");
  CHECK(deletions == 53);
  lua_close(L);
}

/* Gives the sum of a tensor twice: through a context of its own, and through the state's. */
static int sum_twice(lua_State *L) {
  luatensor_context *contexts[2];
  luatensor_tensor *t, *sum;
  OK(luatensor_open_context(&contexts[0]));
  OK(luatensor_get_context(L, &contexts[1]));
  OK(luatensor_check(L, 1, NULL, &t));
  for (int i = 0; i < 2; i++) {
    OK(luatensor_reduce(contexts[i], op_named("sum"), t, 0, NULL, &sum));
    lua_pushnumber(L, *floats_of(contexts[i], sum));
    luatensor_release(contexts[i], sum);
  }
  luatensor_release(NULL, t);
  OK(luatensor_close_context(contexts[0]));
  return 2;
}

/* Lends a large buffer to a function, and gives its last element as the revoke leaves it. */
static int lend_to(lua_State *L) {
  static float buffer[50000];
  luatensor_loan loan;
  OK(luatensor_lend(L, FLOATS(50000), buffer, NULL, NULL, &loan));
  lua_call(L, 1, 0);
  OK(luatensor_revoke_loan(L, loan, &(bool){0}));
  lua_pushnumber(L, buffer[49999]);
  return 1;
}

static void sees_what_a_fused_function_has_recorded(void) {
  lua_State *L = new_state();
  lua_register(L, "sum_twice", sum_twice);
  lua_register(L, "lend_to", lend_to);
  run(L, "lt.fuse(function(t)\n"
         "  assert(table.concat({sum_twice(t * 2 + 1)}, ' '):find '^150000%.?0? 150000')\n"
         "  assert(sum_twice(t:add_(1)) == 100000)\n"
         "  assert(lend_to(function(lent) lent:add_(t * 3) end) == 6)\n"
         "end)(lt.ones(50000))");
  lua_close(L);
}

static void lends_to_a_sandbox(void) {
  lua_State *L = new_state();
  lua_register(L, "lend_to", lend_to);
  run(L,
      "lt.sandbox {memory_limit = 4096}\n"
      "assert(lend_to(function(t) raises('sandbox', t.data_ptr, t) kept = t:fill_(3) end) == 3)\n"
      "raises('revoked', kept.sum, kept)");
  lua_close(L);
}

static int lend_while_closing(lua_State *L) {
  static float numbers[4];
  luatensor_loan loan;
  FAILS(LT_ERROR_STATE, luatensor_lend(L, FLOATS(4), numbers, NULL, NULL, &loan), "closing");
  count_call(lua_touserdata(L, lua_upvalueindex(1)));
  return 0;
}

static void refuses_a_closing_state(void) {
  lua_State *L = luaL_newstate();
  atomic_int calls = 0;
  lua_newuserdata(L, 1);
  lua_newtable(L);
  lua_pushlightuserdata(L, &calls);
  lua_pushcclosure(L, lend_while_closing, 1);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_close(prepare_state(L));
  CHECK(calls == 1);
}

static int import_table(lua_State *L) {
  CHECK(luatensor_import(L)->push == luatensor_push);
  return 0;
}

static void imports_only_a_table_that_suits(void) {
  lua_State *L = new_state();
  lua_register(L, "import", import_table);
  run(L, "import()");
  luatensor_api older = *luatensor_import(L);
  *(const luatensor_api **)lua_newuserdata(L, sizeof(void *)) = &older;
  lua_setfield(L, LUA_REGISTRYINDEX, LUATENSOR_API_KEY);
  older.size += 8;
  run(L, "import()");
  older.size -= 16;
  run(L, "raises('needs luatensor\\'s C API', import)");
  older.size += 8;
  older.abi = 99;
  run(L, "raises('not 99', import)");
  lua_close(L);
}

int main(void) {
  opens_with_no_files_and_no_package_library();
  pushes_tensors_that_outlive_either_side();
  checks_arguments();
  keeps_what_it_checked();
  lends_and_revokes();
  sees_what_a_fused_function_has_recorded();
  lends_to_a_sandbox();
  refuses_a_closing_state();
  imports_only_a_table_that_suits();
  return 0;
}
