/* Orders the work on a storage between streams. A read waits for the last write; a write waits for
 * everything. While one stream alone uses a storage, that takes no driver call and no list. */
#include "core/os.h"
#include "cuda/graph.h"

#include <stdlib.h>

/* The latest use on one queue. Foreign work may come at any time, so a use that is open moves up to
 * the end of its queue whenever it is looked at. It may write, even once its stream is closed. */
typedef struct use {
  lt_fence fence;
  bool is_foreign, is_open, is_being_polled;
} use;

/* Guarded by LT_LOCK_GPU. */
struct lt_use_list {
  int count, room;
  use at[];
};

static int count_of(const lt_uses *uses) { return uses->others ? uses->others->count : 0; }

static lt_status add(lt_context *ctx, lt_uses *uses, lt_fence fence, bool is_foreign) {
  lt_use_list *list = uses->others;
  int count = count_of(uses);
  for (int i = 0; i < count; i++) {
    use *known = &list->at[i];
    if (lt_queue_of(known->fence) != lt_queue_of(fence)) continue;
    *known = (use){fence > known->fence ? fence : known->fence, known->is_foreign || is_foreign,
                   known->is_open || is_foreign, false};
    return LT_OK;
  }
  if (!list || count == list->room) {
    int room = 2 * count + 2;
    list = realloc(list, sizeof *list + (size_t)room * sizeof(use));
    if (!list) return lt_fail(ctx, LT_ERROR_MEMORY, "out of memory on cpu: cannot note a stream");
    list->room = room;
    uses->others = list;
  }
  list->at[count] = (use){fence, is_foreign, is_foreign, false};
  list->count = count + 1;
  return LT_OK;
}

static void move_up(use *u) {
  lt_queue *queue = lt_queue_of(u->fence);
  u->is_open = queue->kind != LT_QUEUE_CLOSED && u->fence > queue->name;
  if (u->is_open) u->fence = lt_queue_fence(queue);
  else if (u->fence > queue->name) u->fence = lt_queue_last_fence(queue);
}

/* Brings the open uses up to date, and forgets what is over. */
static void refresh(lt_uses *uses, bool polls) {
  int kept = 0;
  for (int i = 0; i < count_of(uses); i++) {
    use u = uses->others->at[i];
    /* Else a busy stream would never be caught up with. */
    if (u.is_open && !(polls && u.is_being_polled)) move_up(&u);
    u.is_being_polled = polls;
    if (u.is_open || !lt_fence_is_known_passed(u.fence)) uses->others->at[kept++] = u;
  }
  if (kept > 0) uses->others->count = kept;
  else free(atomic_exchange(&uses->others, NULL));
}

static lt_status order_after_others(lt_context *ctx, lt_queue *queue, lt_uses *uses, bool writes) {
  refresh(uses, false);
  for (int i = 0; i < count_of(uses); i++) {
    use *u = &uses->others->at[i];
    if (writes || u->is_foreign) LT_TRY(lt_queue_order_after(ctx, queue, u->fence));
  }
  int kept = 0;
  for (int i = 0; writes && i < count_of(uses); i++) {
    if (uses->others->at[i].is_open) uses->others->at[kept++] = uses->others->at[i];
  }
  if (writes && uses->others) uses->others->count = kept;
  return LT_OK;
}

lt_status lt_queue_order_access(lt_context *ctx, lt_queue *queue, lt_access access) {
  lt_uses *uses = &access.storage->uses;
  lt_fence latest = uses->latest;
  LT_TRY(lt_queue_order_after(ctx, queue, access.writes ? latest : uses->written));
  if (uses->others) LT_TRY(order_after_others(ctx, queue, uses, access.writes));
  if (!access.writes && !lt_fence_is_known_passed(latest) && lt_queue_of(latest) != queue) {
    LT_TRY(add(ctx, uses, latest, false));
  }
  lt_fence fence = lt_queue_fence(queue);
  if (fence != latest) lt_storage_set_fence(access.storage, fence);
  if (access.writes) uses->written = fence;
  return LT_OK;
}

lt_status lt_queue_access_anew(lt_context *ctx, lt_queue *queue, lt_access access) {
  if (queue->graph) return lt_graph_hold_storage(ctx, queue->graph, access);
  lt_uses *uses = &access.storage->uses;
  if (uses->wanting == LT_WANTS_REPLAY && !access.writes) return lt_refuse_unwritten(ctx, uses);
  LT_TRY(lt_queue_order_access(ctx, queue, access));
  if (uses->wanting == LT_WANTS_REPLAY) uses->wanting = LT_WANTS_NOTHING;
  return LT_OK;
}

static lt_status open_use(lt_context *ctx, lt_queue *queue, lt_storage *storage) {
  if (queue->graph) return lt_queue_access(ctx, queue, (lt_access){storage, true});
  LT_TRY(lt_queue_order_access(ctx, queue, (lt_access){storage, true}));
  queue->was_exposed = true;
  return add(ctx, &storage->uses, lt_queue_fence(queue), true);
}

lt_status lt_uses_expose(lt_context *ctx, lt_storage *storage, lt_stream stream) {
  lt_queue *queue;
  LT_TRY(lt_queue_begin_on(ctx, stream, &queue));
  lt_status status = open_use(ctx, queue, storage);
  lt_queue_end();
  return status;
}

/* The work that made it is on the current stream or on the default one. */
lt_status lt_uses_assume_foreign(lt_context *ctx, lt_storage *storage) {
  lt_device device = lt_storage_device(storage);
  lt_lock(LT_LOCK_GPU);
  lt_queue *current = lt_queue_of(ctx->streams[device]);
  bool is_chosen = ctx->streams[device] && current->name == ctx->streams[device] &&
                   current->kind != LT_QUEUE_CLOSED;
  if (!is_chosen) current = lt_queues[device];
  storage->uses.latest = storage->uses.written = lt_queue_fence(lt_queues[device]);
  current->was_exposed = true;
  lt_status status = add(ctx, &storage->uses, lt_queue_fence(current), true);
  lt_unlock(LT_LOCK_GPU);
  return status;
}

static void refresh_under_lock(lt_uses *uses, bool polls) {
  if (!uses->others) return;
  lt_lock(LT_LOCK_GPU);
  refresh(uses, polls);
  lt_unlock(LT_LOCK_GPU);
}

/* One of the listed fences that is not known to have passed, or 0. */
static lt_fence find_pending(lt_uses *uses) {
  if (!uses->others) return 0;
  lt_fence pending = 0;
  lt_lock(LT_LOCK_GPU);
  for (int i = 0; !pending && i < count_of(uses); i++) {
    if (!lt_fence_is_known_passed(uses->others->at[i].fence)) pending = uses->others->at[i].fence;
  }
  for (int i = 0; !pending && i < count_of(uses); i++) uses->others->at[i].is_being_polled = false;
  lt_unlock(LT_LOCK_GPU);
  return pending;
}

static lt_status reach(lt_context *ctx, lt_uses *uses, bool *are_done) {
  lt_fence next = uses->latest;
  refresh_under_lock(uses, are_done != NULL);
  do {
    LT_TRY(lt_fence_reach(ctx, next, are_done));
  } while ((!are_done || *are_done) && (next = find_pending(uses)));
  return LT_OK;
}

lt_status lt_uses_poll(lt_context *ctx, lt_uses *uses, bool *are_done) {
  *are_done = false;
  return uses->wanting ? LT_OK : reach(ctx, uses, are_done);
}

lt_status lt_uses_wait(lt_context *ctx, lt_uses *uses) {
  lt_fence latest = uses->latest;
  LT_TRY(reach(ctx, uses, NULL));
  refresh_under_lock(uses, false);
  if (!uses->others) atomic_compare_exchange_strong(&uses->latest, &latest, 0);
  return LT_OK;
}

void lt_uses_wait_out(lt_uses *uses) {
  if (reach(NULL, uses, NULL) == LT_OK) return;
  for (lt_device device = 0; device < LT_MAX_GPUS; device++) {
    if (lt_queues[device]) lt_gpu_wait_out(device);
  }
}

/* These streams run nothing. They wait for several others, so that none of those has to. */
static lt_queue *joiners[LT_MAX_GPUS];

static lt_status join(lt_uses *uses, lt_device device, lt_fence *out) {
  if (!joiners[device]) LT_TRY(lt_queue_open(NULL, device, LT_QUEUE_OWN, NULL, &joiners[device]));
  LT_TRY(lt_queue_order_after(NULL, joiners[device], uses->latest));
  for (int i = 0; i < count_of(uses); i++) {
    LT_TRY(lt_queue_order_after(NULL, joiners[device], uses->others->at[i].fence));
  }
  *out = lt_queue_fence(joiners[device]);
  return lt_queue_mark(NULL, joiners[device]);
}

/* Needs the lock. */
static lt_status summarize(lt_uses *uses, lt_fence *out) {
  refresh(uses, false);
  *out = uses->latest;
  for (int i = 0; i < count_of(uses); i++) {
    lt_fence other = uses->others->at[i].fence;
    if (lt_fence_is_known_passed(*out) || lt_queue_of(other) == lt_queue_of(*out)) {
      *out = lt_fence_is_known_passed(*out) || other > *out ? other : *out;
      continue;
    }
    lt_device device = lt_queue_of(other)->device;
    LT_TRY(lt_gpu_enter(NULL, device));
    lt_status status = join(uses, device, out);
    lt_gpu_leave();
    return status;
  }
  return LT_OK;
}

lt_fence lt_uses_close(lt_uses *uses, bool waits) {
  lt_fence fence = uses->latest;
  if (!waits && uses->others) {
    lt_lock(LT_LOCK_GPU);
    waits = summarize(uses, &fence) != LT_OK;
    lt_unlock(LT_LOCK_GPU);
  }
  if (waits) lt_uses_wait_out(uses);
  if (uses->others) {
    lt_lock(LT_LOCK_GPU);
    free(atomic_exchange(&uses->others, NULL));
    lt_unlock(LT_LOCK_GPU);
  }
  return waits ? 0 : fence;
}

void lt_uses_go_idle(void) {
  for (lt_device device = 0; device < LT_MAX_GPUS; device++) {
    lt_queue *unused;
    if (!lt_queues[device] || lt_queue_begin(NULL, device, &unused) != LT_OK) continue;
    if (joiners[device] && lt_queue_mark(NULL, joiners[device]) == LT_OK) {
      lt_queue_close(joiners[device]);
      joiners[device] = NULL;
    }
    lt_queue_end();
  }
}
