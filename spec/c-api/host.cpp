// Both headers in C++, by direct calls and through the table.
#include <luatensor_lua.h>

#include <lua.hpp>

int main() {
  float numbers[] = {1, 2, 3};
  const int64_t shape[] = {3};
  const luatensor_layout layout = {LT_FLOAT32, 1, shape, nullptr, LUATENSOR_CPU, true};
  luatensor_loan loan;
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  if (luatensor_open(L) || luaL_loadstring(L, "print((...):sum())")) return 1;
  if (luatensor_import(L)->lend(L, &layout, numbers, [](void *) {}, nullptr, &loan)) return 1;
  lua_call(L, 1, 0);
  lua_close(L);
}
