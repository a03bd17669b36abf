/* clone, contiguous, to, cuda, cpu and pinning. */
#include "bind/convert.h"

#include "bind/api.h"
#include "bind/fuse.h"
#include "core/backend.h"
#include "core/copy.h"
#include "core/host_memory.h"

lt_status ltl_copy(lua_State *L, const ltl_handle *target_handle, const lt_tensor *target,
                   const ltl_handle *source_handle, const lt_tensor *source, bool non_blocking) {
  lt_context *ctx = &target_handle->state->ctx;
  lt_status status;
  LTL_RETRYING (L, status) {
    if (!ltl_is_live(target_handle) || !ltl_is_live(source_handle)) {
      return lt_fail(ctx, LT_ERROR_STATE, "the tensor was freed");
    }
    bool records = ltl_is_fusing(L, target_handle->state) && lt_tensor_numel(target) > 0 &&
                   lt_tensor_device(target) == lt_tensor_device(source);
    status =
        records ? lt_fusion_copy(ctx, target, source) : lt_copy(ctx, target, source, non_blocking);
  }
  return status;
}

ltl_handle *ltl_push_copy(lua_State *L, const ltl_handle *h, const lt_tensor *source,
                          const ltl_placement *placement, bool non_blocking) {
  lt_tensor copy;
  ltl_placement where = *placement;
  where.may_be_deferred = ltl_is_live(h) && where.device == lt_tensor_device(source);
  ltl_handle *result = ltl_push_new_tensor(L, &where, source->ndim, source->shape, false, &copy);
  ltl_check_result(L, lua_gettop(L), ltl_copy(L, result, &copy, h, source, non_blocking));
  return result;
}

static int push_copy_if(lua_State *L, bool is_needed, const ltl_handle *h, const lt_tensor *t,
                        const ltl_placement *placement, bool non_blocking) {
  if (is_needed) ltl_push_copy(L, h, t, placement, non_blocking);
  else ltl_push_view(L, 1, h, t);
  return 1;
}

static int copy_alike(lua_State *L, bool always) {
  lt_tensor t;
  ltl_check_no_more(L, 1);
  const ltl_handle *h = ltl_check_tensor(L, 1, &t);
  ltl_placement placement = ltl_placement_like(&t);
  return push_copy_if(L, always || !lt_tensor_is_contiguous(&t), h, &t, &placement, false);
}

static int l_clone(lua_State *L) { return copy_alike(L, true); }
static int l_contiguous(lua_State *L) { return copy_alike(L, false); }

static int move_to(lua_State *L, ltl_placement placement, const ltl_options *options) {
  bool non_blocking = ltl_check_flag(L, options->non_blocking, "non_blocking");
  lt_tensor t;
  const ltl_handle *h = ltl_check_tensor(L, 1, &t);
  bool moves = placement.device != lt_tensor_device(&t);
  /* Only pinned memory can be written while the caller goes on. */
  placement.is_pinned = non_blocking && moves && placement.device == LT_CPU;
  return push_copy_if(L, moves || placement.dtype != t.dtype, h, &t, &placement, non_blocking);
}

static ltl_placement placement_of(lua_State *L, int index) {
  lt_tensor t;
  ltl_check_tensor(L, index, &t);
  return ltl_placement_like(&t);
}

enum { SETS_DTYPE = 1, SETS_DEVICE = 2 };

/* Reads a dtype, a device or a tensor with both, and says which. */
static int read_destination(lua_State *L, int index, ltl_placement *placement) {
  if (ltl_to_handle(L, index, LTL_TENSOR)) {
    *placement = placement_of(L, index);
    return SETS_DTYPE | SETS_DEVICE;
  }
  if (ltl_to_dtype(L, index, &placement->dtype)) return SETS_DTYPE;
  const char *name = lua_type(L, index) == LUA_TSTRING ? lua_tostring(L, index) : "";
  if (strncmp(name, "cpu", 3) != 0 && strncmp(name, "cuda", 4) != 0) {
    ltl_raise(L, "unknown dtype or device %s", ltl_describe(L, index).chars);
  }
  placement->device = ltl_check_device(L, index);
  return SETS_DEVICE;
}

static int set_once(lua_State *L, int given, int next, int index) {
  if (given & next) {
    ltl_raise(L, "the %s is given twice, the second time as %s",
              given & next & SETS_DTYPE ? "dtype" : "device", ltl_describe(L, index).chars);
  }
  return given | next;
}

static int l_to(lua_State *L) {
  ltl_placement placement = placement_of(L, 1);
  if (lua_isnoneornil(L, 2)) ltl_raise(L, "expected a dtype, a device or options, got nil");
  int index = 2, given = 0;
  for (; !lua_isnoneornil(L, index) && !lua_istable(L, index); index++) {
    given = set_once(L, given, read_destination(L, index, &placement), index);
  }
  ltl_options options =
      ltl_check_options(L, index, LTL_ALLOW(dtype) | LTL_ALLOW(device) | LTL_ALLOW(non_blocking));
  if (options.dtype) set_once(L, given, SETS_DTYPE, options.dtype);
  if (options.device) set_once(L, given, SETS_DEVICE, options.device);
  if (options.dtype) placement.dtype = ltl_check_dtype(L, options.dtype);
  if (options.device) placement.device = ltl_check_device(L, options.device);
  return move_to(L, placement, &options);
}

int ltl_to_cuda(lua_State *L) {
  ltl_placement placement = placement_of(L, 1);
  bool has_device = !lua_istable(L, 2);
  placement.device = has_device ? ltl_check_gpu(L, 2) : 0;
  ltl_options options =
      ltl_check_options(L, 2 + has_device, LTL_ALLOW(device) | LTL_ALLOW(non_blocking));
  if (options.device) placement.device = ltl_check_gpu(L, options.device);
  return move_to(L, placement, &options);
}

static int l_cpu(lua_State *L) {
  ltl_placement placement = placement_of(L, 1);
  placement.device = LT_CPU;
  ltl_options options = ltl_check_options(L, 2, LTL_ALLOW(non_blocking));
  return move_to(L, placement, &options);
}

static const ltl_handle *check_pinnable(lua_State *L, lt_tensor *t) {
  ltl_check_no_more(L, 1);
  const ltl_handle *h = ltl_check_tensor(L, 1, t);
  ltl_check_open(L, h->state);
  if (lt_tensor_device(t) != LT_CPU) {
    ltl_raise(L, "only cpu memory can be pinned, not %s",
              lt_device_text(lt_tensor_device(t)).chars);
  }
  return h;
}

static int l_pin_memory(lua_State *L) {
  lt_tensor t;
  const ltl_handle *h = check_pinnable(L, &t);
  ltl_placement placement = {.dtype = t.dtype, .device = LT_CPU, .is_pinned = true};
  return push_copy_if(L, t.storage->pin == LT_PIN_NONE, h, &t, &placement, false);
}

static int l_pin_in_place(lua_State *L) {
  lt_tensor t;
  ltl_catch_up(L, check_pinnable(L, &t), true);
  lt_context *ctx = &check_pinnable(L, &t)->state->ctx;
  ltl_check_status(L, lt_tensor_enter(ctx, &t));
  lt_status status = lt_storage_pin(ctx, t.storage);
  lt_storage_leave(t.storage);
  ltl_check_status(L, status);
  lua_settop(L, 1);
  return 1;
}

const luaL_Reg ltl_convert_methods[] = {{"clone", l_clone},
                                        {"contiguous", l_contiguous},
                                        {"to", l_to},
                                        {"cuda", ltl_to_cuda},
                                        {"cpu", l_cpu},
                                        {"pin_memory", l_pin_memory},
                                        {"pin_memory_", l_pin_in_place},
                                        {NULL, NULL}};
