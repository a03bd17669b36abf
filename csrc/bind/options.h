/* The table of named options that ends a call. */
#ifndef LTL_OPTIONS_H
#define LTL_OPTIONS_H

#include "bind/arguments.h"

#define LTL_OPTIONS(X)                                                                             \
  X(address)                                                                                       \
  X(allocate)                                                                                      \
  X(allocator)                                                                                     \
  X(byte_offset)                                                                                   \
  X(byte_strides)                                                                                  \
  X(contiguous)                                                                                    \
  X(deallocate)                                                                                    \
  X(deleter) X(device) X(dtype) X(nbytes) X(non_blocking) X(offset) X(owner) X(pinned) X(readonly) \
      X(shape) X(strides) X(writable)

typedef enum ltl_option {
#define LTL_OPTION_ENUMERATOR(name) LTL_OPTION_##name,
  LTL_OPTIONS(LTL_OPTION_ENUMERATOR) LTL_OPTION_COUNT
} ltl_option;

#define LTL_ALLOW(name) (UINT32_C(1) << LTL_OPTION_##name)

/* Where each option's value lies on the stack, or 0 if it was not given. */
typedef union ltl_options {
  struct {
#define LTL_OPTION_FIELD(name) uint8_t name;
    LTL_OPTIONS(LTL_OPTION_FIELD)
  };
  uint8_t by_number[LTL_OPTION_COUNT];
} ltl_options;

/* Reads the table at `index`, and leaves its values on the stack. */
ltl_options ltl_read_options(lua_State *L, int index, uint32_t allowed);

/* Likewise for the last argument, which may be absent. */
static inline ltl_options ltl_check_options(lua_State *L, int index, uint32_t allowed) {
  if (lua_gettop(L) < index) return (ltl_options){{0}};
  ltl_check_no_more(L, index);
  lua_settop(L, index);
  return ltl_read_options(L, index, allowed);
}

/* Whether the value at `index` is a table whose first key is a name. */
bool ltl_is_options(lua_State *L, int index);

/* False if the option was not given. */
bool ltl_check_flag(lua_State *L, int index, const char *name);

/* Pushes the table for LTL_OPTION_NUMBERS. */
void ltl_push_option_numbers(lua_State *L);

#endif
