/* lt.cuda.kernel, and launching what it gives. */
#include "bind/allocation.h"
#include "bind/api.h"
#include "bind/object.h"
#include "bind/streams.h"
#include "core/raw_kernel.h"

#include <stdio.h>

enum { KERNEL = 1, OPTIONS, FIRST_ARGUMENT };

static const char *check_text(lua_State *L, int index, const char *what) {
  if (lua_type(L, index) != LUA_TSTRING) {
    ltl_raise(L, "%s must be a string, got %s", what, ltl_describe(L, index).chars);
  }
  size_t length;
  const char *text = lua_tolstring(L, index, &length);
  if (strlen(text) != length) ltl_raise(L, "%s must not hold a zero byte", what);
  return text;
}

static void release(lua_State *L, ltl_object *object, bool is_collected) {
  (void)L, (void)is_collected;
  lt_raw_kernel_free(object->value);
}

static int l_kernel(lua_State *L) {
  const char *source = check_text(L, 1, "the source"), *name = check_text(L, 2, "the name");
  int device_at = ltl_check_options(L, 3, LTL_ALLOW(device)).device;
  lt_device device = device_at ? ltl_check_gpu(L, device_at) : 0;
  ltl_object *object = ltl_push_object(L, LTL_KERNEL);
  lt_raw_kernel *kernel;
  lt_status status;
  LTL_RETRYING (L, status)
    status = lt_raw_kernel_new(ltl_context(L), device, source, name, &kernel);
  ltl_check_status(L, status);
  object->value = kernel;
  object->release = release;
  return 1;
}

static void check_sizes(lua_State *L, int index, const char *what, int64_t *out) {
  if (!index) ltl_raise(L, "the launch options need %s, as in {grid = 4, block = 256}", what);
  out[1] = out[2] = 1;
  if (!lua_istable(L, index)) {
    out[0] = ltl_check_integer(L, index, what);
    return;
  }
  size_t count = ltl_rawlen(L, index);
  if (count < 1 || count > 3) ltl_raise(L, "%s must have one to three sizes, got %zu", what, count);
  lt_dims sizes;
  ltl_check_dims(L, index, what, &sizes);
  for (int d = 0; d < sizes.count && d < 3; d++) out[d] = sizes.at[d];
}

static void check_shape(lua_State *L, lt_raw_launch *launch) {
  ltl_options options =
      ltl_read_options(L, OPTIONS, LTL_ALLOW(grid) | LTL_ALLOW(block) | LTL_ALLOW(shared));
  check_sizes(L, options.grid, "grid", launch->grid);
  check_sizes(L, options.block, "block", launch->block);
  launch->shared_bytes = options.shared ? ltl_check_integer(L, options.shared, "shared") : 0;
}

/* This runs Lua for a cdata, so a userdata is only noted. */
static void read_value(lua_State *L, int index, lt_raw_argument *out) {
  int type = lua_type(L, index);
  if (type == LUA_TNIL) out->kind = LT_RAW_NULL;
  else if (type == LUA_TUSERDATA) out->kind = LT_RAW_TENSOR;
  else out->kind = ltl_to_scalar(L, index, &out->number) ? LT_RAW_NUMBER : LT_RAW_OTHER;
}

static void read_tensor(lua_State *L, int index, lt_raw_argument *out) {
  ltl_handle *h = ltl_to_live(L, index, LTL_TENSOR);
  if (!h) {
    out->kind = LT_RAW_OTHER;
    return;
  }
  out->storage = h->link->storage;
  out->offset = h->offset;
  out->end = h->end;
  out->dtype = (lt_dtype)h->dtype;
  out->is_contiguous = h->is_contiguous;
  /* Memory that is gone is for the core to refuse, which names the argument. */
  if (lt_storage_check(NULL, out->storage, h->end) == LT_OK) {
    ltl_check_slowly(L, index, LTL_TENSOR, h);
  }
}

/* Runs no Lua between looking at the handles and the launch. */
static lt_status try_launch(lua_State *L, lt_raw_launch *launch, int count) {
  lt_raw_kernel *kernel = ltl_check_object(L, KERNEL, LTL_KERNEL)->value;
  lt_text description;
  for (int i = count; i-- > 0;) { /* backwards, so that the first misfit keeps the description */
    lt_raw_argument *argument = &launch->arguments[i];
    int index = FIRST_ARGUMENT + i;
    if (argument->kind == LT_RAW_TENSOR) read_tensor(L, index, argument);
    if (argument->kind != LT_RAW_OTHER) continue;
    description =
        ltl_to_handle(L, index, LTL_TENSOR) ? (lt_text){"a freed tensor"} : ltl_describe(L, index);
    argument->description = description.chars;
  }
  ltl_state *state = ltl_state_of(L);
  ltl_select_streams(L, state);
  return lt_raw_kernel_launch(&state->ctx, kernel, launch);
}

static int l_launch(lua_State *L) {
  lt_raw_launch launch;
  if (lua_gettop(L) < OPTIONS) lua_settop(L, OPTIONS);
  launch.argument_count = lua_gettop(L) - OPTIONS;
  int count = (int)lt_min(launch.argument_count, LT_MAX_RAW_PARAMETERS);
  if (count < launch.argument_count) lua_settop(L, OPTIONS + count); /* options need low indices */
  check_shape(L, &launch);
  for (int i = 0; i < count; i++) read_value(L, FIRST_ARGUMENT + i, &launch.arguments[i]);
  lt_status status;
  LTL_RETRYING (L, status) status = try_launch(L, &launch, count);
  ltl_check_status(L, status);
  return 0;
}

static int l_to_string(lua_State *L) {
  const ltl_object *object = ltl_to_object(L, KERNEL, LTL_KERNEL);
  if (!object) object = ltl_check_object(L, KERNEL, LTL_KERNEL);
  /* A copy, since making the string may run a finalizer that frees the kernel. */
  lt_text text;
  snprintf(text.chars, sizeof text.chars, "luatensor.Kernel (%s)",
           object->release ? lt_raw_kernel_name(object->value) : "freed");
  lua_pushstring(L, text.chars);
  return 1;
}

const luaL_Reg ltl_kernel_functions[] = {{"kernel", l_kernel}, {NULL, NULL}};

const luaL_Reg ltl_kernel_methods[] = {
    {"__call", l_launch}, {"__tostring", l_to_string}, {NULL, NULL}};
