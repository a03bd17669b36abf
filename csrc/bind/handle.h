/* The userdata behind tensors and storage objects, and the link that its views share. */
#ifndef LTL_HANDLE_H
#define LTL_HANDLE_H

#include "bind/state.h"
#include "core/tensor.h"

#include <string.h>

typedef struct ltl_handle ltl_handle;

/* One reference to a storage, counted without atomics for all its handles in one state. */
typedef struct ltl_link {
  lt_storage *storage; /* lua/luatensor/fast_access.lua reads this */
  int64_t handles;
  int64_t weight; /* the bytes that the pacer counts for it */
  lt_node in_state;
  bool came_from_share;

  /* The memory depends on Lua objects, which each handle keeps alive: see anchor.h. */
  bool is_anchored;
  bool is_settled, is_noticed, is_fragile;
  int revived;
  ltl_handle *lease;
  ltl_state *state; /* what follows is set only where it is used */
  lt_watcher watcher;
  lt_node in_notices;
  void *offered; /* what a Lua allocator has just returned */
  lt_device offered_device;
} ltl_link;

typedef enum ltl_kind {
  LTL_TENSOR,
  LTL_STORAGE,
  LTL_POINTER, /* lives as long as an FFI pointer does, and holds an export */
  LTL_LEASE
} ltl_kind;

/* Each byte here costs about a nanosecond of the collector's time for every view.
 * lua/luatensor/fast_access.lua mirrors it. */
struct ltl_handle {
  void *null_word; /* LÖVE takes any other first word for one of its own objects */
  ltl_link *link;
  ltl_state *state;
  int64_t offset;
  int64_t end; /* of its span */
  int8_t ndim; /* -1 unless it is live */
  uint8_t dtype;
  bool is_writable : 1; /* known to be: it is worked out at the first write */
  bool is_outgrown : 1; /* by resize_, so that `room` holds only the address of the real thing */
  bool is_contiguous : 1, is_kept : 1, is_late : 1, is_revived : 1;
  uint8_t kind;
  uint32_t seal; /* proves that this is a live handle, faster than its metatable would */
  int64_t room[];
};

/* The shape, then the strides. */
static inline int64_t *ltl_dims(const ltl_handle *h) {
  return h->is_outgrown ? (int64_t *)(intptr_t)h->room[0] : (int64_t *)h->room;
}

extern uint32_t ltl_seal_secret;

/* Call once in each state, before the first handle is made. */
bool ltl_choose_seal_secret(void);

static inline uint32_t ltl_seal_of(const ltl_handle *h, ltl_kind kind) {
  return (uint32_t)(ltl_seal_secret ^ (uintptr_t)h->link ^ ((uintptr_t)h->state << 8) ^ kind);
}

/* Closing takes the links of the handles that Lua will never finalize. */
static inline bool ltl_is_live(const ltl_handle *h) {
  return h->link && (!h->state->is_closed || h->is_late);
}

/* The live handle of this kind at `index`, or NULL. */
LT_INLINE ltl_handle *ltl_to_live(lua_State *L, int index, ltl_kind kind) {
  ltl_handle *h = lua_touserdata(L, index);
  bool is_sealed = h && ltl_rawlen(L, index) >= sizeof *h && h->seal == ltl_seal_of(h, kind);
  return is_sealed && ltl_is_live(h) ? h : NULL;
}

/* The handle of this kind at `index`, freed or not, or NULL. */
ltl_handle *ltl_to_handle(lua_State *L, int index, ltl_kind kind);
ltl_handle *ltl_check_handle(lua_State *L, int index, ltl_kind kind);

/* Raises unless the handle is live and its memory is there. Selects the coroutine's streams. */
void ltl_check_usable(lua_State *L, const ltl_handle *h);

/* Whether the memory of a live handle may be touched right now with no further step. */
LT_INLINE bool ltl_is_direct(const ltl_handle *h) {
  return lt_storage_is_direct(h->link->storage, h->end) && !h->state->recordings;
}

/* `live` is what ltl_to_live gave. */
ltl_handle *ltl_check_slowly(lua_State *L, int index, ltl_kind kind, ltl_handle *live);

/* Lets a graph that is being captured keep the Lua objects behind a live handle. Runs no Lua. */
void ltl_graph_note(lua_State *L, int index, const ltl_handle *h);

LT_INLINE ltl_handle *ltl_check_found(lua_State *L, int index, ltl_kind kind, ltl_handle *live) {
  return LT_LIKELY(live && ltl_is_direct(live)) ? live : ltl_check_slowly(L, index, kind, live);
}

LT_INLINE ltl_handle *ltl_check(lua_State *L, int index, ltl_kind kind) {
  return ltl_check_found(L, index, kind, ltl_to_live(L, index, kind));
}

LT_INLINE void ltl_unpack(const ltl_handle *h, lt_tensor *t) {
  const int64_t *dims = ltl_dims(h);
  t->storage = h->link->storage;
  t->offset = h->offset;
  t->dtype = (lt_dtype)h->dtype;
  t->ndim = (uint8_t)h->ndim;
  LT_FOR_NDIM(
      t->ndim, for (int d = 0; d < NDIM; d++) {
        t->shape[d] = dims[d];
        t->strides[d] = dims[NDIM + d];
      });
}

/* The layout in `t` stays safe to use whatever Lua does next, but its storage only for as long as
 * the handle is live. */
LT_INLINE ltl_handle *ltl_check_tensor(lua_State *L, int index, lt_tensor *t) {
  ltl_handle *h = ltl_check(L, index, LTL_TENSOR);
  ltl_unpack(h, t);
  return h;
}

/* Pushes a handle with no link yet, which the current scope owns if it is a tensor or a storage. */
ltl_handle *ltl_push_handle(lua_State *L, ltl_state *state, ltl_kind kind, int ndim,
                            bool is_anchored);

/* Makes room for more dimensions than the handle at `index` has. */
void ltl_reserve_dims(lua_State *L, int index, ltl_handle *h, int ndim);

LT_INLINE void ltl_set_known_layout(ltl_handle *h, const lt_tensor *t, int64_t end,
                                    bool is_contiguous) {
  int64_t *dims = ltl_dims(h);
  LT_FOR_NDIM(
      t->ndim, for (int d = 0; d < NDIM; d++) {
        dims[d] = t->shape[d];
        dims[NDIM + d] = t->strides[d];
      });
  h->offset = t->offset;
  h->end = end;
  h->ndim = (int8_t)t->ndim;
  h->dtype = (uint8_t)t->dtype;
  h->is_contiguous = is_contiguous;
}

LT_INLINE void ltl_set_layout(ltl_handle *h, const lt_tensor *t) {
  ltl_set_known_layout(h, t, lt_tensor_span(t).end, lt_tensor_is_contiguous(t));
}

/* A link with no storage and no handle, or NULL. It must get both or be discarded. */
static inline ltl_link *ltl_new_link(ltl_state *state) {
  ltl_link *link = lt_recycler_take(&state->spare_links, sizeof *link);
  if (!link) return NULL;
  memset(link, 0, offsetof(ltl_link, state));
  link->state = state;
  lt_list_append(&state->links, &link->in_state);
  return link;
}

void ltl_discard_link(ltl_state *state, ltl_link *link);

static inline void ltl_attach(ltl_handle *h, ltl_link *link) {
  h->link = link;
  h->seal = ltl_seal_of(h, (ltl_kind)h->kind);
  link->handles++;
}

/* Makes the handle dead. Gives the link that it was counted on, if any, for the caller to settle.
 */
ltl_link *ltl_detach(ltl_handle *h);

/* Makes the new handle on top of the stack share the link of the live one at `parent`. */
void ltl_attach_beside(lua_State *L, ltl_handle *h, int parent, const ltl_handle *parent_handle);

/* Pushes a new handle with the layout `t`, over the storage of the handle at `parent`. */
ltl_handle *ltl_push_view(lua_State *L, int parent, const ltl_handle *parent_handle,
                          const lt_tensor *t);

/* The one release, for `free`, `__close`, `__gc` and scopes. It may run a deleter. */
void ltl_release(lua_State *L, int index, ltl_handle *h);

/* For a status met after the result at `index` was made: on failure frees the result, and raises.
 */
void ltl_check_result(lua_State *L, int index, lt_status status);

/* Releases what a closing state still holds. */
void ltl_release_all_links(ltl_state *state);

#endif
