#include "bind/lua_allocator.h"

#include "bind/anchor.h"
#include "bind/foreign.h"
#include "bind/options.h"
#include "core/backend.h"

#include <inttypes.h>

typedef struct allocator {
  void *null_word;
  lt_device device;
} allocator;

/* In the allocator's user value. */
enum { ALLOCATE = 1, DEALLOCATE };

static lt_status take_offer(lt_context *ctx, void *user, int64_t nbytes, lt_block *out) {
  ltl_link *link = user;
  *out = (lt_block){.data = link->offered, .capacity = nbytes};
  return lt_gpu_check_address(ctx, link->offered_device, out->data, nbytes, &out->pin);
}

const lt_allocator ltl_offer_allocator = {.allocate = take_offer};

int ltl_new_allocator(lua_State *L) {
  ltl_options options =
      ltl_check_options(L, 1, LTL_ALLOW(allocate) | LTL_ALLOW(deallocate) | LTL_ALLOW(device));
  if (!options.allocate || !options.deallocate || !ltl_is_callable(L, options.allocate) ||
      !ltl_is_callable(L, options.deallocate)) {
    ltl_raise(L, "needs the Lua functions allocate(nbytes) and deallocate(ptr, nbytes)");
  }
  lt_device device = options.device ? ltl_check_device(L, options.device) : LT_CPU;
  *(allocator *)ltl_new_userdata(L, sizeof(allocator), true) = (allocator){NULL, device};
  lua_createtable(L, DEALLOCATE, 0);
  lua_pushvalue(L, options.allocate);
  lua_rawseti(L, -2, ALLOCATE);
  lua_pushvalue(L, options.deallocate);
  lua_rawseti(L, -2, DEALLOCATE);
  ltl_set_user_value(L, -2);
  ltl_push_slot(L, ltl_state_of(L), LTL_ALLOCATOR_METATABLE);
  lua_setmetatable(L, -2);
  return 1;
}

lt_device ltl_check_allocator(lua_State *L, int index) {
  const allocator *given = ltl_to_userdata(L, index, LTL_ALLOCATOR_METATABLE);
  if (given) return given->device;
  ltl_raise(L, "the allocator must come from lt.allocator, got %s", ltl_describe(L, index).chars);
}

static void push_function(lua_State *L, int allocator_index, int which) {
  ltl_get_user_value(L, allocator_index);
  lua_rawgeti(L, -1, which);
  lua_remove(L, -2);
}

static lt_status check_memory(lt_context *ctx, const ltl_foreign *found, int64_t nbytes,
                              int64_t alignment) {
  if (found->is_readonly) return lt_refuse(ctx, "allocate returned read-only memory");
  if (found->nbytes >= 0 && found->nbytes < nbytes) {
    return lt_refuse(ctx, "allocate returned %" PRId64 " bytes, but %" PRId64 " are needed",
                     found->nbytes, nbytes);
  }
  if ((uintptr_t)found->address % (uintptr_t)alignment == 0) return LT_OK;
  return lt_refuse(ctx, "allocate returned a misaligned address: it must be a multiple of %" PRId64,
                   alignment);
}

/* Takes the result of allocate from the top of the stack. */
static lt_status accept_result(lua_State *L, int anchor, int64_t nbytes, int64_t alignment,
                               void **address) {
  lt_context *ctx = ltl_context(L);
  int result = lua_gettop(L);
  ltl_foreign found = {0};
  if (lua_toboolean(L, result) && !ltl_find_address(L, result, &found)) {
    return lt_refuse(ctx, "allocate returned no memory: %s", lua_tostring(L, -1));
  }
  if (!found.address) {
    return lt_fail(ctx, LT_ERROR_MEMORY,
                   "out of memory: allocate gave nothing for %" PRId64 " bytes", nbytes);
  }
  lua_rawseti(L, anchor, LTL_ANCHOR_KEEPER);
  lua_rawseti(L, anchor, LTL_ANCHOR_SOURCE);
  ltl_push_integer(L, nbytes);
  lua_rawseti(L, anchor, LTL_ANCHOR_NBYTES);
  *address = found.address;
  if (check_memory(NULL, &found, nbytes, alignment) == LT_OK) return LT_OK;
  ltl_anchor_fire(L, ltl_state_of(L), anchor);
  return check_memory(ctx, &found, nbytes, alignment);
}

lt_status ltl_push_allocation(lua_State *L, int allocator_index, int64_t nbytes, int64_t alignment,
                              void **address) {
  luaL_checkstack(L, 3 * LUA_MINSTACK, NULL); /* so that nothing can raise once allocate has run */
  ltl_push_anchor(L, ltl_state_of(L), true);
  int anchor = lua_gettop(L);
  lua_pushvalue(L, allocator_index);
  lua_rawseti(L, anchor, LTL_ANCHOR_OWNER);
  push_function(L, allocator_index, DEALLOCATE);
  lua_rawseti(L, anchor, LTL_ANCHOR_CALLBACK);
  *address = NULL;
  if (nbytes == 0) return LT_OK;
  push_function(L, allocator_index, ALLOCATE);
  ltl_push_integer(L, nbytes);
  lt_status status;
  if (ltl_call_back(L, ltl_state_of(L), 1, 1) == 0) {
    status = accept_result(L, anchor, nbytes, alignment, address);
  } else {
    status = lt_refuse(ltl_context(L), "allocate failed: %s",
                       lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1)
                                                      : ltl_describe(L, anchor + 1).chars);
  }
  lua_settop(L, anchor);
  return status;
}

void ltl_hold_allocation(lua_State *L, ltl_link *link, int anchor) {
  lua_rawgeti(L, anchor, LTL_ANCHOR_SOURCE);
  ltl_set_entry(L, link->state, LTL_ALLOCATIONS, link);
}
