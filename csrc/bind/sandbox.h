/* lt.sandbox. A state is a sandbox once its context has a quota. */
#ifndef LTL_SANDBOX_H
#define LTL_SANDBOX_H

#include "bind/state.h"

/* Call on the finished module, before any script has it. Each function that a script can reach, and
 * that sandbox.c does not allow, becomes one that a sandbox refuses. Takes stack indices. */
void ltl_install_guards(lua_State *L, int state, int module, int methods);

#endif
