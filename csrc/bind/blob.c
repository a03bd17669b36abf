/* lt.from_blob. Ownership passes in the very last step, so any error leaves it with the caller. */
#include "bind/allocation.h"
#include "bind/anchor.h"
#include "bind/api.h"
#include "bind/foreign.h"
#include "bind/lua_allocator.h"
#include "bind/pacer.h"
#include "bind/streams.h"
#include "bind/tracking.h"

#include <inttypes.h>

enum { SOURCE = 1, SHAPE, OPTIONS };

#define BLOB_OPTIONS                                                                               \
  (LTL_ALLOW(dtype) | LTL_ALLOW(device) | LTL_ALLOW(strides) | LTL_ALLOW(byte_strides) |           \
   LTL_ALLOW(byte_offset) | LTL_ALLOW(nbytes) | LTL_ALLOW(readonly) | LTL_ALLOW(owner) |           \
   LTL_ALLOW(deleter))

static void read_strides(lua_State *L, const ltl_options *options, lt_tensor *t) {
  if (options->strides && options->byte_strides) {
    ltl_raise(L, "give strides or byte_strides, not both");
  }
  if (options->strides) ltl_check_strides(L, options->strides, "strides", t);
  if (!options->byte_strides) return;
  ltl_check_strides(L, options->byte_strides, "byte_strides", t);
  int64_t size = lt_dtype_size(t->dtype);
  for (int d = 0; d < t->ndim; d++) {
    if (t->strides[d] % size == 0) continue;
    ltl_raise(L, "byte_strides %s are misaligned: %s needs multiples of %" PRId64,
              lt_dims_text(t->ndim, t->strides).chars, lt_dtype_name(t->dtype), size);
  }
  for (int d = 0; d < t->ndim; d++) t->strides[d] /= size;
}

static int64_t known_size(lua_State *L, const ltl_options *options, const ltl_foreign *source) {
  if (!options->nbytes) return source->nbytes;
  int64_t stated = ltl_check_count(L, options->nbytes, "nbytes");
  if (source->nbytes >= 0 && stated > source->nbytes) {
    ltl_raise(L, "nbytes is %" PRId64 ", but the source has %" PRId64 " bytes", stated,
              source->nbytes);
  }
  return stated;
}

/* Works out the bytes that the storage covers, counted from the source, and the offset of `t`. */
static lt_span place(lua_State *L, const ltl_options *options, const ltl_foreign *source,
                     lt_tensor *t) {
  int64_t size = lt_dtype_size(t->dtype), available = known_size(L, options, source);
  int64_t first =
      options->byte_offset ? ltl_check_count(L, options->byte_offset, "byte_offset") : 0;
  int64_t skew = first % size; /* offsets count elements, so the storage starts on one */
  t->offset = first / size;
  ltl_check_status(L, lt_tensor_check_layout(ltl_context(L), t));
  lt_span used = lt_tensor_span(t);
  bool has_elements = lt_tensor_numel(t) > 0;
  used = has_elements ? (lt_span){used.begin + skew, used.end + skew} : (lt_span){first, first};
  if (available >= 0 && (used.begin < 0 || used.end > available)) {
    ltl_raise(L,
              "shape %s of %s needs bytes %" PRId64 " to %" PRId64 ", but the source has %" PRId64,
              lt_shape_text(t).chars, lt_dtype_name(t->dtype), used.begin, used.end, available);
  }
  lt_span covered = {lt_min(skew, used.begin), available >= 0 ? available : used.end};
  uintptr_t address = (uintptr_t)source->address;
  if (!address && has_elements) {
    ltl_raise(L, "the address is NULL, but shape %s has elements", lt_shape_text(t).chars);
  }
  if (!address || (!has_elements && available < 0)) {
    t->offset = 0;
    return (lt_span){0, 0};
  }
  if (address <= (uintptr_t)-covered.begin && covered.begin < 0) {
    ltl_raise(L, "the strides reach %" PRId64 " bytes back, past address 0", -covered.begin);
  }
  if (address + (uintptr_t)covered.end < address) {
    ltl_raise(L, "%" PRId64 " bytes reach past the end of memory", covered.end);
  }
  if ((address + (uintptr_t)first) % (uintptr_t)size != 0) {
    ltl_raise(L, "the address is misaligned for %s, which needs a multiple of %" PRId64,
              lt_dtype_name(t->dtype), size);
  }
  t->offset = (first - covered.begin) / size;
  return covered;
}

static bool is_readonly(lua_State *L, const ltl_options *options, const ltl_foreign *source) {
  bool asked = ltl_check_flag(L, options->readonly, "readonly");
  if (options->readonly && !asked && source->is_readonly) {
    ltl_raise(L, "readonly is false, but a string or a const pointer is read-only");
  }
  return asked || source->is_readonly;
}

static void set_field(lua_State *L, int anchor, int field, int value) {
  if (!value) return;
  lua_pushvalue(L, value);
  lua_rawseti(L, anchor, field);
}

static int cancel_finalizer(lua_State *L) {
  if (lua_type(L, SOURCE) != LTL_TCDATA || !ltl_push_helper(L, "cancel_finalizer")) return 0;
  lua_pushvalue(L, SOURCE);
  return lua_pcall(L, 1, 0, 0);
}

static void attach_foreign(lua_State *L, ltl_handle *h, lt_device device, char *data,
                           int64_t nbytes) {
  ltl_state *state = h->state;
  ltl_select_streams(L, state);
  ltl_link *link = ltl_check_new_link(L, state);
  lt_status status = lt_storage_wrap(&state->ctx, device, data, nbytes, &link->storage);
  ltl_attach_or_raise(L, h, link, status);
  ltl_track(L, h);
}

static int l_from_blob(lua_State *L) {
  ltl_state *state = ltl_state_of(L);
  ltl_check_open(L, state);
  lt_dims shape;
  ltl_check_dims(L, SHAPE, "the shape", &shape);
  ltl_options options = ltl_check_options(L, OPTIONS, BLOB_OPTIONS);
  ltl_c_deleter c_deleter = options.deleter ? ltl_check_deleter(L, options.deleter) : NULL;
  lt_device device = options.device ? ltl_check_device(L, options.device) : LT_CPU;
  ltl_anchors_poll(L, state);

  ltl_foreign source;
  if (!ltl_find_address(L, SOURCE, &source)) ltl_raise(L, "%s", lua_tostring(L, -1));
  int keeper = lua_gettop(L);
  if (c_deleter && source.is_lua_owned) {
    ltl_raise(L, "a C deleter cannot free memory that Lua owns, such as an array, a struct, a "
                 "string or another tensor's");
  }
  if (!options.dtype && !source.has_dtype) {
    ltl_raise(L, "the dtype option is required, since the source has no element type");
  }
  lt_tensor t;
  t.dtype = options.dtype ? ltl_check_dtype(L, options.dtype) : source.dtype;
  ltl_check_status(L, lt_tensor_set_shape(&state->ctx, &t, shape.count, shape.at));
  read_strides(L, &options, &t);
  lt_span covered = place(L, &options, &source, &t);
  int64_t nbytes = covered.end - covered.begin, owned = options.deleter ? nbytes : 0;
  bool readonly = is_readonly(L, &options, &source);
  ltl_pacer_expect(L, &state->pacer, owned);

  /* With a C deleter the source is only an address, and the memory may outlive the state. */
  bool is_anchored = options.owner || (!c_deleter && (options.deleter || source.is_object));
  int anchor = keeper + 1, handle = anchor + is_anchored;
  if (is_anchored) ltl_push_anchor(L, state, options.deleter && !c_deleter);
  ltl_handle *h = ltl_push_handle(L, state, LTL_TENSOR, t.ndim, is_anchored);
  if (is_anchored) {
    set_field(L, anchor, LTL_ANCHOR_SOURCE, SOURCE);
    set_field(L, anchor, LTL_ANCHOR_OWNER, options.owner);
    set_field(L, anchor, LTL_ANCHOR_KEEPER, keeper);
    ltl_anchor_install(L, anchor, handle);
  }
  attach_foreign(L, h, device, nbytes > 0 ? source.address + covered.begin : NULL, nbytes);
  h->link->is_anchored = is_anchored;
  h->link->storage->is_readonly = readonly;
  ltl_set_layout(h, &t);
  ltl_pacer_weigh(&state->pacer, h->link, owned + LTL_STORAGE_OVERHEAD);
  int type = lua_type(L, SOURCE);
  /* A cdata is finalized only once nothing at all reaches it, and a string never is. */
  if (options.owner || (source.is_object && type != LTL_TCDATA && type != LUA_TSTRING)) {
    ltl_anchor_mark_fragile(L, anchor, h->link);
  }
  if (!options.deleter) return 1;

  if (cancel_finalizer(L) != 0) {
    ltl_release(L, handle, h);
    ltl_throw(L);
  }
  if (c_deleter) lt_storage_set_deleter(h->link->storage, c_deleter, source.address);
  else set_field(L, anchor, LTL_ANCHOR_CALLBACK, options.deleter);
  return 1;
}

const luaL_Reg ltl_blob_functions[] = {
    {"from_blob", l_from_blob}, {"allocator", ltl_new_allocator}, {NULL, NULL}};
