/* Userdata that own something other than tensor memory. Each class has `free`, `__close` and
 * `__gc`, which are one idempotent release. */
#ifndef LTL_OBJECT_H
#define LTL_OBJECT_H

#include "bind/state.h"
#include "core/streams.h"

typedef struct ltl_object ltl_object;
struct ltl_object {
  void *null_word; /* as in a handle */
  /* NULL unless it is live. It runs with the object at stack index 1. */
  void (*release)(lua_State *L, ltl_object *object, bool is_collected);
  union {
    void *value;
    lt_stream stream;
    lt_event event;
  };
};

/* Pushes an object that is not live until it is given a `release`. It has a user value. */
ltl_object *ltl_push_larger_object(lua_State *L, ltl_class class, size_t size);

static inline ltl_object *ltl_push_object(lua_State *L, ltl_class class) {
  return ltl_push_larger_object(L, class, sizeof(ltl_object));
}

/* The object of this class at `index`, live or not, or NULL. */
ltl_object *ltl_to_object(lua_State *L, int index, ltl_class class);

/* Raises unless it is a live one. */
ltl_object *ltl_check_object(lua_State *L, int index, ltl_class class);

/* "stream", "event" and so on. */
const char *ltl_class_name(ltl_class class);

/* These two expect the class in LTL_EXTRA_UPVALUE. Only Lua itself calls the second. */
int ltl_free_object(lua_State *L);
int ltl_finalize_object(lua_State *L);

#endif
