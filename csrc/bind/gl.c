/* lt.cuda.gl. */
#include "bind/allocation.h"
#include "bind/api.h"
#include "bind/object.h"
#include "bind/pacer.h"
#include "bind/streams.h"
#include "bind/tracking.h"
#include "core/graphics.h"

#include <inttypes.h>

static void release(lua_State *L, ltl_object *object, bool is_collected) {
  ltl_select_streams(L, ltl_state_of(L));
  lt_graphics_close(ltl_context(L), object->value, !is_collected);
}

static int open_object(lua_State *L, ltl_class class, lt_graphics_kind kind) {
  ltl_check_no_more(L, 1);
  int64_t id = ltl_check_integer(L, 1, "the id");
  if (id < 1 || id > UINT32_MAX) {
    ltl_raise(L, "an OpenGL id is from 1 to %" PRIu32 ", got %" PRId64, UINT32_MAX, id);
  }
  ltl_object *object = ltl_push_object(L, class);
  lt_graphics *graphics;
  ltl_select_streams(L, ltl_state_of(L));
  ltl_check_status(L, lt_graphics_open(ltl_context(L), kind, (uint32_t)id, &graphics));
  object->value = graphics;
  object->release = release;
  return 1;
}

static int l_buffer(lua_State *L) { return open_object(L, LTL_BUFFER, LT_GL_BUFFER); }
static int l_texture(lua_State *L) { return open_object(L, LTL_TEXTURE, LT_GL_TEXTURE); }

const luaL_Reg ltl_gl_functions[] = {{"buffer", l_buffer}, {"texture", l_texture}, {NULL, NULL}};

static lt_graphics *check_self(lua_State *L, ltl_class class) {
  lt_graphics *graphics = ltl_check_object(L, 1, class)->value;
  ltl_select_streams(L, ltl_state_of(L));
  return graphics;
}

static int l_map(lua_State *L) {
  ltl_state *state = ltl_state_of(L);
  check_self(L, LTL_BUFFER);
  ltl_check_open(L, state);
  lt_dims shape;
  ltl_check_dims(L, 2, "the shape", &shape);
  ltl_options options = ltl_check_options(
      L, 3, LTL_ALLOW(dtype) | LTL_ALLOW(strides) | LTL_ALLOW(offset) | LTL_ALLOW(readonly));
  lt_tensor t;
  t.dtype = options.dtype ? ltl_check_dtype(L, options.dtype) : LT_FLOAT32;
  t.offset = options.offset ? ltl_check_count(L, options.offset, "the offset") : 0;
  ltl_check_status(L, lt_tensor_set_shape(&state->ctx, &t, shape.count, shape.at));
  if (options.strides) ltl_check_strides(L, options.strides, "strides", &t);
  bool is_readonly = ltl_check_flag(L, options.readonly, "readonly");

  ltl_handle *h = ltl_push_handle(L, state, LTL_TENSOR, t.ndim, false);
  lt_graphics *buffer = check_self(L, LTL_BUFFER);
  ltl_link *link = ltl_check_new_link(L, state);
  lt_status status = lt_graphics_map(&state->ctx, buffer, &t);
  ltl_attach_or_raise(L, h, link, status);
  link->storage = t.storage;
  t.storage->is_readonly = is_readonly;
  ltl_set_layout(h, &t);
  ltl_pacer_weigh(&state->pacer, link, LTL_STORAGE_OVERHEAD);
  ltl_track(L, h);
  return 1;
}

static int l_unmap(lua_State *L) {
  ltl_check_no_more(L, 1);
  const lt_storage *storage = lt_graphics_storage(check_self(L, LTL_BUFFER));
  if (storage && lt_storage_is_exported(storage)) ltl_collect(L, ltl_state_of(L));
  ltl_check_status(L, lt_graphics_unmap(ltl_context(L), check_self(L, LTL_BUFFER)));
  return 0;
}

static int l_is_mapped(lua_State *L) {
  ltl_check_no_more(L, 1);
  lua_pushboolean(L, lt_graphics_storage(check_self(L, LTL_BUFFER)) != NULL);
  return 1;
}

static int push_device(lua_State *L, ltl_class class) {
  ltl_check_no_more(L, 1);
  lua_pushstring(L, lt_device_text(lt_graphics_device(check_self(L, class))).chars);
  return 1;
}

static int l_buffer_device(lua_State *L) { return push_device(L, LTL_BUFFER); }
static int l_texture_device(lua_State *L) { return push_device(L, LTL_TEXTURE); }

const luaL_Reg ltl_buffer_methods[] = {{"map", l_map},
                                       {"unmap", l_unmap},
                                       {"is_mapped", l_is_mapped},
                                       {"device", l_buffer_device},
                                       {NULL, NULL}};

/* Gives the tensor back. */
static int copy(lua_State *L, bool writes_tensor) {
  check_self(L, LTL_TEXTURE);
  ltl_check_no_more(L, 2);
  lt_status status;
  LTL_RETRYING (L, status) {
    lt_tensor t;
    ltl_check_tensor(L, 2, &t);
    status = lt_graphics_copy(ltl_context(L), check_self(L, LTL_TEXTURE), &t, writes_tensor);
  }
  ltl_check_status(L, status);
  lua_settop(L, 2);
  return 1;
}

static int l_copy_to(lua_State *L) { return copy(L, true); }
static int l_copy_from(lua_State *L) { return copy(L, false); }

static lt_form check_form(lua_State *L) {
  ltl_check_no_more(L, 1);
  return *lt_graphics_form(check_self(L, LTL_TEXTURE));
}

static int l_shape(lua_State *L) {
  lt_form form = check_form(L);
  ltl_push_dims(L, form.shape.count, form.shape.at);
  return 1;
}

static int l_dtype(lua_State *L) {
  lua_pushstring(L, lt_dtype_name(check_form(L).dtype));
  return 1;
}

const luaL_Reg ltl_texture_methods[] = {{"copy_to", l_copy_to},       {"copy_from", l_copy_from},
                                        {"shape", l_shape},           {"dtype", l_dtype},
                                        {"device", l_texture_device}, {NULL, NULL}};
