#include "bind/allocation.h"

#include "bind/anchor.h"
#include "bind/fuse.h"
#include "bind/lua_allocator.h"
#include "bind/pacer.h"
#include "bind/streams.h"
#include "bind/tracking.h"
#include "core/backend.h"
#include "core/host_memory.h"

ltl_placement ltl_check_placement(lua_State *L, int index, lt_dtype dtype, lt_device device) {
  ltl_placement placement = {dtype, device};
  if (lua_gettop(L) < index) return placement;
  ltl_options options = ltl_check_options(L, index, LTL_PLACEMENT_OPTIONS);
  if (options.dtype) placement.dtype = ltl_check_dtype(L, options.dtype);
  if (options.device) placement.device = ltl_check_device(L, options.device);
  placement.is_pinned = ltl_check_flag(L, options.pinned, "pinned");
  placement.allocator = options.allocator;
  if (options.allocator) {
    lt_device own = ltl_check_allocator(L, options.allocator);
    if (placement.is_pinned) ltl_raise(L, "give pinned or an allocator, not both");
    if (options.device && own != placement.device) {
      ltl_raise(L, "the allocator is for %s, but the device given is %s", lt_device_text(own).chars,
                lt_device_text(placement.device).chars);
    }
    placement.device = own;
  }
  if (placement.is_pinned && placement.device != LT_CPU) {
    ltl_raise(L, "only cpu memory can be pinned, not %s", lt_device_text(placement.device).chars);
  }
  return placement;
}

lt_status ltl_no_link(lt_context *ctx) {
  return lt_fail(ctx, LT_ERROR_MEMORY, "out of memory on cpu: cannot allocate a handle");
}

ltl_link *ltl_check_new_link(lua_State *L, ltl_state *state) {
  ltl_link *link = ltl_new_link(state);
  if (!link) ltl_check_status(L, ltl_no_link(&state->ctx));
  return link;
}

void ltl_attach_or_raise(lua_State *L, ltl_handle *h, ltl_link *link, lt_status status) {
  if (status != LT_OK) ltl_discard_link(h->state, link);
  ltl_check_status(L, status);
  ltl_attach(h, link);
}

bool ltl_make_room(lua_State *L) {
  ltl_collect(L, ltl_state_of(L));
  if (!ltl_context(L)->quota) lt_pools_empty(); /* the caches are not a sandbox's to empty */
  return true;
}

/* Fires the anchor on top, keeping the message of the failure that made it useless. */
static void give_back(lua_State *L, ltl_state *state) {
  char message[sizeof state->ctx.message];
  memcpy(message, state->ctx.message, sizeof message);
  ltl_anchor_fire(L, state, lua_gettop(L));
  memcpy(state->ctx.message, message, sizeof message);
}

LT_INLINE lt_status attach_storage(ltl_handle *h, lt_source *source, void *offered, int64_t nbytes,
                                   bool zeroed) {
  ltl_state *state = h->state;
  ltl_link *link = ltl_new_link(state);
  if (!link) return ltl_no_link(&state->ctx);
  if (source->allocator == &ltl_offer_allocator) {
    source->user = link;
    link->offered = offered;
    link->offered_device = source->device;
    link->is_anchored = true;
  }
  lt_status status = lt_storage_new(&state->ctx, source, nbytes, zeroed, &link->storage);
  if (status != LT_OK) {
    ltl_discard_link(state, link);
    return status;
  }
  ltl_pacer_weigh(&state->pacer, link, nbytes + LTL_STORAGE_OVERHEAD);
  ltl_attach(h, link);
  return LT_OK;
}

LT_NOINLINE static lt_status allocate_from_lua(lua_State *L, ltl_handle *h,
                                               const ltl_placement *placement, int64_t nbytes,
                                               bool zeroed) {
  int handle = lua_gettop(L), anchor = handle + 1;
  void *address;
  lt_status status = ltl_push_allocation(L, placement->allocator, nbytes,
                                         lt_dtype_size(placement->dtype), &address);
  if (status == LT_OK) {
    ltl_anchor_install(L, anchor, handle);
    lt_source source = {&ltl_offer_allocator, NULL, placement->device};
    status = attach_storage(h, &source, address, nbytes, zeroed);
    if (status == LT_OK) ltl_hold_allocation(L, h->link, anchor);
    else give_back(L, h->state);
    if (status == LT_OK) ltl_graph_note(L, handle, h);
  }
  lua_settop(L, handle);
  return status;
}

/* Most Luas never finalize what is made this late, so Lua itself must own all of it. */
static void attach_late_memory(lua_State *L, ltl_handle *h, int64_t nbytes) {
  struct late_memory {
    ltl_link link;
    lt_storage storage;
    int64_t data[];
  } *late = lua_newuserdata(L, sizeof *late + (size_t)nbytes);
  ltl_set_entry(L, h->state, LTL_LATE_MEMORY, late);
  memset(late, 0, sizeof *late + (size_t)nbytes);
  lt_storage_borrow(&late->storage, late->data, nbytes);
  late->link.storage = &late->storage;
  ltl_attach(h, &late->link);
}

static void attach_deferred(lua_State *L, ltl_handle *h, lt_pool *pool, int64_t nbytes) {
  ltl_link *link = ltl_check_new_link(L, h->state);
  link->watcher.notify = ltl_weigh_former_temporary;
  lt_status status = lt_fusion_new_storage(&h->state->ctx, &LT_POOL_SOURCE(pool), nbytes,
                                           &link->watcher, &link->storage);
  ltl_attach_or_raise(L, h, link, status);
}

LT_INLINE bool is_deferred(lua_State *L, ltl_state *state, const ltl_placement *placement,
                           int64_t nbytes) {
  return placement->may_be_deferred && ltl_is_fusing(L, state) && nbytes > 0 &&
         !placement->is_pinned && !placement->allocator;
}

static void allocate(lua_State *L, ltl_handle *h, const ltl_placement *placement, int64_t nbytes,
                     bool zeroed) {
  lt_pool *pool = lt_pool_in_use(&lt_host_pool);
  if (placement->device != LT_CPU || placement->is_pinned || placement->allocator) {
    ltl_check_open(L, h->state);
    ltl_select_streams(L, h->state);
    lt_device device = placement->device;
    ltl_check_status(L, lt_backend_of(device)->open(&h->state->ctx, device, &pool));
    if (placement->is_pinned) pool = lt_pinned_pool();
  }
  if (h->is_late) {
    attach_late_memory(L, h, nbytes);
    return;
  }
  if (is_deferred(L, h->state, placement, nbytes)) {
    attach_deferred(L, h, pool, nbytes);
    return;
  }
  lt_status status;
  LTL_RETRYING (L, status) {
    status = placement->allocator ? allocate_from_lua(L, h, placement, nbytes, zeroed)
                                  : attach_storage(h, &LT_POOL_SOURCE(pool), NULL, nbytes, zeroed);
  }
  ltl_check_status(L, status);
}

ltl_handle *ltl_push_new_tensor(lua_State *L, const ltl_placement *placement, int ndim,
                                const int64_t *shape, bool zeroed, lt_tensor *t) {
  ltl_state *state = ltl_state_of(L);
  t->dtype = placement->dtype;
  t->offset = 0;
  ltl_check_status(L, lt_tensor_set_shape(&state->ctx, t, ndim, shape));
  int64_t nbytes = lt_tensor_nbytes(t);
  ltl_anchors_poll(L, state);
  if (is_deferred(L, state, placement, nbytes)) ltl_pace_fused_call(L, state);
  else ltl_pacer_expect(L, &state->pacer, nbytes);
  ltl_handle *h = ltl_push_handle(L, state, LTL_TENSOR, ndim, placement->allocator);
  allocate(L, h, placement, nbytes, zeroed);
  ltl_track(L, h);
  t->storage = h->link->storage;
  atomic_store_explicit(&t->storage->alignment, lt_dtype_size(t->dtype), memory_order_relaxed);
  ltl_set_known_layout(h, t, nbytes, true);
  h->is_writable = true;
  return h;
}

static void swap_fields(lua_State *L, int a, int b) {
  for (int field = 1; field <= LTL_ANCHOR_SIZE; field++) {
    lua_rawgeti(L, a, field);
    lua_rawgeti(L, b, field);
    lua_rawseti(L, a, field);
    lua_rawseti(L, b, field);
  }
}

static lt_status resize(const ltl_handle *h, int64_t nbytes) {
  LT_TRY(lt_storage_resize(&h->state->ctx, h->link->storage, nbytes));
  ltl_pacer_weigh(&h->state->pacer, h->link, nbytes + LTL_STORAGE_OVERHEAD);
  return LT_OK;
}

/* A tensor only grows its storage, and Lua that ran meanwhile may have done that already. */
static bool is_needless(const ltl_handle *h, int64_t nbytes) {
  return h->kind == LTL_TENSOR && nbytes <= h->link->storage->nbytes;
}

static lt_status resize_through_lua(lua_State *L, int index, const ltl_handle *h, int64_t nbytes) {
  lt_context *ctx = &h->state->ctx;
  int anchor = lua_gettop(L) + 1, allocator = anchor + 1, allocation = anchor + 2;
  ltl_get_user_value(L, index);
  lua_rawgeti(L, anchor, LTL_ANCHOR_OWNER);
  void *address;
  lt_status status =
      ltl_push_allocation(L, allocator, nbytes, h->link->storage->alignment, &address);
  if (status == LT_OK && !ltl_is_live(h)) status = lt_refuse(ctx, "allocate freed the tensor");
  if (status == LT_OK) status = lt_storage_check(ctx, h->link->storage, h->end);
  if (status == LT_OK && !is_needless(h, nbytes)) {
    h->link->offered = address;
    status = resize(h, nbytes);
    if (status == LT_OK) swap_fields(L, anchor, allocation);
    ltl_hold_allocation(L, h->link, anchor);
  }
  give_back(L, h->state); /* the old memory, or the new after a failure */
  lua_settop(L, anchor - 1);
  return status;
}

void ltl_resize_storage(lua_State *L, int index, const ltl_handle *h, int64_t nbytes) {
  ltl_state *state = h->state;
  lt_storage *storage = h->link->storage;
  if (storage->is_readonly) ltl_raise(L, "the storage is read-only, and cannot be resized");
  ltl_catch_up(L, h, true);
  int64_t growth = lt_max(nbytes - storage->nbytes, 0);
  bool is_held = lt_storage_is_exported(storage) || lt_storage_is_shared(storage);
  if (is_held && lt_storage_is_resizable(storage)) ltl_collect(L, state);
  ltl_anchors_poll(L, state);
  ltl_pacer_expect(L, &state->pacer, growth);
  lt_status status;
  LTL_RETRYING (L, status) {
    ltl_check_usable(L, h);
    if (is_needless(h, nbytes)) return;
    ltl_check_status(L, lt_storage_check_movable(&state->ctx, storage));
    status = h->link->is_anchored ? resize_through_lua(L, index, h, nbytes) : resize(h, nbytes);
  }
  ltl_check_status(L, status);
}
