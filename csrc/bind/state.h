/* What the library keeps for one Lua state, and how it raises errors there.
 *
 * Nearly any Lua call that allocates can run a finalizer, and a finalizer can free, resize or
 * revoke any tensor. So every function here goes in this order: read the arguments, make the Lua
 * objects, look at the handles again, and call the core. */
#ifndef LTL_STATE_H
#define LTL_STATE_H

#include "bind/compat.h"
#include "core/context.h"
#include "core/list.h"

#include <stdatomic.h>

typedef enum ltl_class {
  LTL_STREAM,
  LTL_EVENT,
  LTL_GRAPH,
  LTL_KERNEL,
  LTL_FUSED_CALL,
  LTL_BUFFER,
  LTL_TEXTURE,
  LTL_CLASS_COUNT
} ltl_class;

/* Values that the library holds in the registry. */
typedef enum ltl_slot {
  LTL_TENSOR_METATABLE,
  LTL_STORAGE_METATABLE,
  LTL_HOLD_METATABLE,
  LTL_CAPSULE_METATABLE,
  LTL_ALLOCATOR_METATABLE,
  LTL_HELPERS,         /* the Lua functions that C calls */
  LTL_DTYPE_NUMBERS,   /* name -> lt_dtype */
  LTL_OPTION_NUMBERS,  /* name -> ltl_option */
  LTL_STORAGE_OBJECTS, /* storage -> its one object, weakly */
  LTL_SCOPES,          /* coroutine, weakly -> its innermost scope */
  LTL_ANCHORS,         /* weak set of the anchors that have not fired */
  LTL_REACHABLE,       /* fragile link -> its canary, weakly */
  LTL_LEASES,          /* link -> the handle that stands for users outside this state */
  LTL_ALLOCATIONS,     /* link -> what a Lua allocator returned */
  LTL_OUTGROWN_DIMS,   /* handle, weakly -> its shape and strides, after resize_ */
  LTL_POSTPONED,       /* anchors whose deleters would nest too deeply, or be captured */
  LTL_LATE_MEMORY,     /* set of the memory of tensors made after closing */
  LTL_STREAM_CHOICES,  /* coroutine, weakly -> what its innermost with_stream chose */
  LTL_CAPTURED,        /* link -> its anchor, for the graph that is being captured */
  LTL_FUSED_CALLS,     /* coroutine, weakly -> its innermost fused call */
  LTL_SPARE_CALL,      /* one that has ended, or false */
  LTL_HANDLE_MAKER,    /* this and the next: the steps of the C API that may raise */
  LTL_HANDLE_HOLDER,
  LTL_ERROR_HANDLER,
  LTL_CLASS_METATABLES,
  LTL_SLOT_COUNT = LTL_CLASS_METATABLES + LTL_CLASS_COUNT
} ltl_slot;

typedef struct ltl_pacer {
  int64_t live;  /* native bytes that handles of this state keep alive */
  int64_t floor; /* the least that `live` has been since the last cycle ended */
  int64_t debt;  /* bytes allocated since the last step */
  int handles;   /* made since the last step for them */
  bool is_off, is_collecting;
} ltl_pacer;

/* A userdata. It is finalized before the oldest objects of a closing state are, but Lua frees its
 * memory only after every finalizer has run. */
typedef struct ltl_state {
  /* lua/luatensor/fast_access.lua reads these two as one word. */
  int32_t is_closed;
  int32_t recordings; /* captures and fused calls, which must see every use of a handle */
  bool is_tracking;
  int slots[LTL_SLOT_COUNT];
  lt_list links;
  struct ltl_loans *loans;
  lt_recycler spare_links;
  ltl_pacer pacer;
  int scoped_coroutines, stream_choices, callback_depth, lookups;
  atomic_bool has_notices;
  lt_list notices; /* links that changed outside this state; guarded by LT_LOCK_WATCHERS */
  const void *last_c_deleter;
  const lua_State *main_thread; /* only to compare with; no other has its address for good */
  struct ltl_fusing *main_call; /* its entry in LTL_FUSED_CALLS */
  lt_context ctx;
} ltl_state;

/* Every function of the library has these upvalues. */
#define LTL_STATE_UPVALUE lua_upvalueindex(1)
#define LTL_NAME_UPVALUE lua_upvalueindex(2)
#define LTL_TENSOR_METATABLE_UPVALUE lua_upvalueindex(3)
#define LTL_EXTRA_UPVALUE lua_upvalueindex(4)

static inline ltl_state *ltl_state_of(lua_State *L) { return lua_touserdata(L, LTL_STATE_UPVALUE); }
static inline lt_context *ltl_context(lua_State *L) { return &ltl_state_of(L)->ctx; }

static inline void ltl_push_slot(lua_State *L, const ltl_state *state, ltl_slot slot) {
  lua_rawgeti(L, LUA_REGISTRYINDEX, state->slots[slot]);
}

/* The userdata at `index` if its metatable is the one in the slot, or NULL. */
void *ltl_to_userdata(lua_State *L, int index, ltl_slot metatable);

/* Pops a value into a slot. */
void ltl_set_slot(lua_State *L, const ltl_state *state, ltl_slot slot);

/* For the slots that are tables keyed by a C object: pushes the value, or pops one into it. */
void ltl_push_entry(lua_State *L, const ltl_state *state, ltl_slot slot, const void *object);
void ltl_set_entry(lua_State *L, const ltl_state *state, ltl_slot slot, const void *object);

/* Likewise for those keyed by the running coroutine. */
void ltl_push_for_coroutine(lua_State *L, const ltl_state *state, ltl_slot slot);
void ltl_set_for_coroutine(lua_State *L, const ltl_state *state, ltl_slot slot);

/* `mode` is as in `__mode`. */
void ltl_push_weak_table(lua_State *L, const char *mode);

void ltl_push_copy_of(lua_State *L, int table);

/* Pushes a function from lua/luatensor/. Gives false, with nothing pushed, if it is one that needs
 * the FFI and this Lua has none. */
bool ltl_push_helper(lua_State *L, const char *name);

/* Pushes "file:line: call: message". */
void ltl_push_error(lua_State *L, const char *format, ...) LT_PRINTF(2);

_Noreturn void ltl_throw(lua_State *L) __attribute__((cold));

#define ltl_raise(L, ...) (ltl_push_error(L, __VA_ARGS__), ltl_throw(L))

static inline void ltl_check_status(lua_State *L, lt_status status) {
  if (status != LT_OK) ltl_raise(L, "%s", ltl_context(L)->message);
}

/* For what could never be released once the state's own finalizer has run. */
static inline void ltl_check_open(lua_State *L, const ltl_state *state) {
  if (state->is_closed) ltl_raise(L, "the Lua state is closing");
}

#endif
