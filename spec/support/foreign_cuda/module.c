/* The module's table. */
#include "foreign.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

static const luaL_Reg *const groups[] = {driver_functions,
                                         context_functions,
                                         memory_functions,
                                         work_functions,
                                         stream_functions,
                                         graph_functions,
                                         compiler_functions,
                                         kernel_functions,
                                         blas_functions,
                                         host_functions,
                                         NULL};

/* `double` is made on first use, which loads the library but does not call cuInit. */
static int index_module(lua_State *L) {
  if (lua_type(L, 2) != LUA_TSTRING || strcmp(lua_tostring(L, 2), "double") != 0) return 0;
  if (!is_double()) return 0;
  push_control_table(L);
  lua_pushvalue(L, -1);
  lua_setfield(L, 1, "double");
  return 1;
}

__attribute__((visibility("default"))) int luaopen_foreign_cuda(lua_State *L) {
  /* fork closes the state from inside this module, which must not be unloaded under it. */
  Dl_info self;
  if (dladdr(&driver, &self)) dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  lua_newtable(L);
  for (const luaL_Reg *const *group = groups; *group; group++) set_functions(L, *group);
  lua_pushlightuserdata(L, (void *)(uintptr_t)delete_device_memory);
  lua_setfield(L, -2, "deleter");
  set_integer(L, "PAGE_SIZE", (size_t)sysconf(_SC_PAGESIZE));
  lua_newtable(L);
  lua_pushcfunction(L, index_module);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);
  return 1;
}
