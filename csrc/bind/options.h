/* The table of named options that ends a call. */
#ifndef LTL_OPTIONS_H
#define LTL_OPTIONS_H

#include "bind/arguments.h"

/* clang-format off */
#define LTL_OPTIONS(X)                                                                             \
  X(allocate) X(allocator) X(alpha) X(atol) X(block) X(borrow) X(byte_offset) X(byte_strides)      \
  X(contiguous) X(copy) X(correction) X(deallocate) X(deleter) X(descending) X(device) X(dtype)    \
  X(equal_nan) X(format) X(grid) X(handle) X(keepdim) X(largest) X(legacy) X(memory_limit)         \
  X(metadata) X(mmap) X(nbytes) X(non_blocking) X(offset) X(out) X(owner) X(p) X(pinned)           \
  X(readonly) X(rtol) X(shape) X(shared) X(stream) X(strides) X(sync) X(writable)
/* clang-format on */

typedef enum ltl_option {
#define LTL_OPTION_ENUMERATOR(name) LTL_OPTION_##name,
  LTL_OPTIONS(LTL_OPTION_ENUMERATOR) LTL_OPTION_COUNT
} ltl_option;

#define LTL_ALLOW(name) (UINT64_C(1) << LTL_OPTION_##name)

/* Where each option's value lies on the stack, or 0 if it was not given. */
typedef union ltl_options {
  struct {
#define LTL_OPTION_FIELD(name) uint8_t name;
    LTL_OPTIONS(LTL_OPTION_FIELD)
  };
  uint8_t by_number[LTL_OPTION_COUNT];
} ltl_options;

/* Reads the table at `index`, and leaves its values on the stack. */
ltl_options ltl_read_options(lua_State *L, int index, uint64_t allowed);

/* Likewise for the last argument, which may be absent. */
static inline ltl_options ltl_check_options(lua_State *L, int index, uint64_t allowed) {
  if (lua_gettop(L) < index) return (ltl_options){{0}};
  ltl_check_no_more(L, index);
  lua_settop(L, index);
  return ltl_read_options(L, index, allowed);
}

/* Reads a dimension, which is the last if it is left out, and the options after it. */
ltl_options ltl_check_dim_and_options(lua_State *L, int index, int ndim, uint64_t allowed,
                                      int *dim);

/* Whether the value at `index` is a table whose first key is a name. */
bool ltl_is_options(lua_State *L, int index);

/* False if the option was not given. */
bool ltl_check_flag(lua_State *L, int index, const char *name);

/* Pushes the table for LTL_OPTION_NUMBERS. */
void ltl_push_option_numbers(lua_State *L);

#endif
