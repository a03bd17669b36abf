/* A run of bytes on one device, and the rules for when it goes away.
 *
 * A reference keeps the record alive, and the memory too until it is revoked. An export keeps the
 * memory alive even then. An operation brackets its access with enter and leave, which is what a
 * revoke waits for. Whoever has the only reference may change the storage without locks. */
#ifndef LT_STORAGE_H
#define LT_STORAGE_H

#include "core/quota.h"
#include "core/uses.h"

#include <stdatomic.h>

typedef enum lt_storage_phase { LT_LIVE, LT_REVOKED, LT_RELEASING, LT_RELEASED } lt_storage_phase;

/* Told when a reference is dropped or the memory is released, on whichever thread that happens,
 * under LT_LOCK_WATCHERS. */
typedef struct lt_watcher lt_watcher;
struct lt_watcher {
  void (*notify)(lt_watcher *watcher);
};

typedef struct lt_temporary lt_temporary;
typedef struct lt_site lt_site;

struct lt_storage {
  /* lua/luatensor/fast_access.lua reads these three. */
  char *data;
  _Atomic int64_t direct_bytes; /* nbytes while the sole owner may skip enter and leave, else -1 */
  _Atomic uint32_t changes;     /* counts the ends of such times, and changes of a layout over it */

  int64_t nbytes, capacity;
  lt_uses uses;
  lt_source source; /* no allocator means foreign memory, with `user` for the deleter */
  void (*deleter)(void *user);
  lt_debt debt;  /* to the sandbox that allocated it */
  lt_site *site; /* if it is tracked */
  lt_watcher *_Atomic watcher;
  lt_temporary *temporary; /* if it belongs to a fused call */
  _Atomic uint64_t
      running; /* operations that have entered, under the fork depth that they ran at */
  atomic_int references, exports;
  _Atomic uint8_t phase, pin;
  _Atomic uint8_t alignment; /* of the widest dtype laid over it */
  bool is_readonly, is_pinned_in_place, has_inline_data, is_small_record;
  bool is_deferred, is_discarded;
  bool is_scratch; /* see lt_storage_borrow */
};

/* Small host storages share one allocation with their record. */
#define LT_SMALL_STORAGE_SIZE (sizeof(lt_storage) + 256)

/* Each of these gives one reference. */
lt_status lt_storage_new(lt_context *ctx, const lt_source *source, int64_t nbytes, bool zeroed,
                         lt_storage **out);

/* For fusion: one that has no memory until it is filled in, and the end of one that no other thread
 * has seen. */
lt_status lt_storage_new_deferred(lt_context *ctx, const lt_source *source, int64_t nbytes,
                                  lt_storage **out);
lt_status lt_storage_fill_in(lt_context *ctx, lt_storage *storage);
void lt_storage_discard(lt_context *ctx, lt_storage *storage);

/* The caller still owns `data`, until it sets a deleter. */
lt_status lt_storage_wrap(lt_context *ctx, lt_device device, void *data, int64_t nbytes,
                          lt_storage **out);

/* deleter(user) runs once, on any thread, after the last user and all GPU work are gone. */
static inline void lt_storage_set_deleter(lt_storage *storage, void (*deleter)(void *),
                                          void *user) {
  storage->deleter = deleter;
  storage->source.user = user;
}

/* Describes scratch host memory in a record that the caller holds. It is never released. */
void lt_storage_borrow(lt_storage *storage, void *data, int64_t nbytes);

void lt_storage_retain(lt_storage *storage);

/* `ctx` may be NULL. */
void lt_storage_release(lt_context *ctx, lt_storage *storage);

static inline lt_device lt_storage_device(const lt_storage *storage) {
  return storage->source.device;
}

static inline bool lt_storage_is_shared(const lt_storage *storage) {
  return storage->references > 1;
}

static inline bool lt_storage_is_exported(const lt_storage *storage) {
  return storage->exports > 0;
}

static inline bool lt_storage_is_resizable(const lt_storage *storage) {
  return storage->source.allocator != NULL;
}

static inline void lt_storage_count_change(lt_storage *storage) {
  uint32_t changes = atomic_load_explicit(&storage->changes, memory_order_relaxed);
  atomic_store_explicit(&storage->changes, changes + 1, memory_order_relaxed);
}

/* Whether the first `nbytes` may be touched right now with no further step. */
static inline bool lt_storage_is_direct(const lt_storage *storage, int64_t nbytes) {
  return nbytes <= atomic_load_explicit(&storage->direct_bytes, memory_order_relaxed);
}

/* Fails if the storage is revoked or shorter than `nbytes`. */
lt_status lt_storage_check(lt_context *ctx, const lt_storage *storage, int64_t nbytes);

/* These check likewise, and run the fused work that the access depends on. Run nothing of the
 * user's before leaving. */
lt_status lt_storage_enter(lt_context *ctx, lt_storage *storage, int64_t nbytes);
lt_status lt_storage_enter_to_read(lt_context *ctx, lt_storage *storage, int64_t nbytes);
void lt_storage_leave(lt_storage *storage);

/* For the CUDA backend. */
void lt_storage_set_fence(lt_storage *storage, lt_fence fence);

/* Call on an entered host storage before the CPU touches it. */
lt_status lt_storage_await(lt_context *ctx, lt_storage *storage);

/* For a storage that a graph has yet to write. */
lt_status lt_refuse_unwritten(lt_context *ctx, const lt_uses *uses);

/* Readies an entered storage for foreign code that has its address. */
lt_status lt_storage_expose(lt_context *ctx, lt_storage *storage);

/* Export only while entered, and hold a reference for as long as the export. */
void lt_storage_export(lt_storage *storage);
void lt_storage_unexport(lt_storage *storage);

/* The first step of revoking: refuses new operations, and waits for the running ones. */
void lt_storage_stop(lt_storage *storage);

/* Ends all access, waiting for running operations and GPU work. Gives whether the memory was
 * released, which exports put off unless `despite_exports`. */
bool lt_storage_revoke(lt_storage *storage, bool despite_exports);

/* Set it while holding the only reference; clear it at any time. */
void lt_storage_watch(lt_storage *storage, lt_watcher *watcher);

/* Says whether lt_storage_resize would get as far as allocating. */
lt_status lt_storage_check_movable(lt_context *ctx, const lt_storage *storage);

/* Keeps the leading contents and zeroes what is new. Changes nothing on failure. */
lt_status lt_storage_resize(lt_context *ctx, lt_storage *storage, int64_t nbytes);

#endif
