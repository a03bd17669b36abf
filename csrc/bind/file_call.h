/* What lt.save, lt.load and lt.from_file share. Each reads its arguments and then does its work in
 * a protected call, so that any error names the file and leaves nothing open. */
#ifndef LTL_FILE_CALL_H
#define LTL_FILE_CALL_H

#include "bind/options.h"

#define LTL_PATH 1 /* its stack index */

const char *ltl_check_path(lua_State *L);

/* The name of the module in lua/luatensor/ for the option at `index`, or else for the path. */
const char *ltl_check_format(lua_State *L, int index);

/* Replaces the `arguments` values on top with the two results of a function of that module. */
void ltl_call_format(lua_State *L, const char *format, const char *function, int arguments);

/* Calls `work` on a copy of the stack, with `job` on top as a light userdata, and pushes two
 * results. Gives false, with the error pushed instead, if it raises. */
bool ltl_try_file_work(lua_State *L, lua_CFunction work, void *job);

/* Raises that error at the caller's line. */
_Noreturn void ltl_raise_file_error(lua_State *L);

/* Reads a luatensor.FileEntry into a contiguous layout, with the dimensions in the file's order.
 * Gives whether that is the reverse of the tensor's. */
bool ltl_read_entry(lua_State *L, int entry, lt_tensor *t);

void ltl_reverse_dims(lt_tensor *t);

int ltl_save(lua_State *L);

#endif
