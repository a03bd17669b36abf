/* The modules of lua/luatensor/. The Makefile writes their definition. */
#ifndef LTL_LUA_FILES_H
#define LTL_LUA_FILES_H

typedef struct ltl_lua_file {
  const char *module, *chunk_name, *text;
} ltl_lua_file;

/* It ends with a NULL module. Each text takes `require` and `package` as its arguments. */
extern const ltl_lua_file ltl_lua_files[];

#endif
