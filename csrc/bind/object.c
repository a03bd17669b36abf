#include "bind/object.h"

#include "bind/arguments.h"

const char *ltl_class_name(ltl_class class) {
  static const char *const names[] = {"stream", "event",  "graph",  "kernel",
                                      "fusion", "buffer", "texture"};
  return names[class];
}

ltl_object *ltl_push_larger_object(lua_State *L, ltl_class class, size_t size) {
  const ltl_state *state = ltl_state_of(L);
  ltl_check_open(L, state);
  ltl_object *object = ltl_new_userdata(L, size, true);
  *object = (ltl_object){NULL, NULL, .event = {NULL}};
  ltl_push_slot(L, state, LTL_CLASS_METATABLES + class);
  lua_setmetatable(L, -2);
  return object;
}

ltl_object *ltl_to_object(lua_State *L, int index, ltl_class class) {
  return ltl_to_userdata(L, index, LTL_CLASS_METATABLES + class);
}

static ltl_object *check_class(lua_State *L, int index, ltl_class class) {
  ltl_object *object = ltl_to_object(L, index, class);
  if (object) return object;
  ltl_raise(L, "expected a%s %s, got %s", class == LTL_EVENT ? "n" : "", ltl_class_name(class),
            ltl_describe(L, index).chars);
}

ltl_object *ltl_check_object(lua_State *L, int index, ltl_class class) {
  ltl_object *object = check_class(L, index, class);
  if (!object->release) ltl_raise(L, "the %s was freed", ltl_class_name(class));
  return object;
}

static int release(lua_State *L, bool is_collected) {
  ltl_object *object = check_class(L, 1, (ltl_class)lua_tointeger(L, LTL_EXTRA_UPVALUE));
  void (*let_go)(lua_State *, ltl_object *, bool) = object->release;
  object->release = NULL;
  if (let_go) let_go(L, object, is_collected);
  return 0;
}

int ltl_free_object(lua_State *L) { return release(L, false); }
int ltl_finalize_object(lua_State *L) { return release(L, true); }
