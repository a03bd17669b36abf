/* A queue is a stream with numbered points in it, which are its fences. Each device has a default
 * one, on its legacy stream. A record is never freed: it goes to a later stream, and its numbers go
 * on rising. */
#ifndef LT_QUEUE_H
#define LT_QUEUE_H

#include "core/storage.h"
#include "cuda/device.h"

#define LT_MAX_QUEUES 1024

/* Events go round a ring. One that has been recorded again stands later in the same stream, so
 * waiting for it is still enough. */
#define LT_RING 256

typedef struct lt_mark {
  CUevent event;
  uint64_t number;
} lt_mark;

typedef enum lt_queue_kind {
  LT_QUEUE_CLOSED,
  LT_QUEUE_OWN,
  LT_QUEUE_BORROWED,
  LT_QUEUE_CAPTURING /* has no fences */
} lt_queue_kind;

/* Guarded by LT_LOCK_GPU. */
typedef struct lt_queue {
  int slot;
  _Atomic lt_device device;
  lt_queue_kind kind;
  CUstream stream;
  lt_stream name; /* as a fence, it stands before the stream's first */
  lt_graph *graph;
  uint64_t recorded;
  _Atomic uint64_t passed;
  bool has_unmarked_work, was_exposed;
  int waiters;         /* threads using an event outside the lock */
  lt_fence awaited[8]; /* some that it is already ordered after */
  lt_mark marks[LT_RING];
} lt_queue;

/* By slot. The first ones are the devices' default queues. */
extern lt_queue *_Atomic lt_queues[LT_MAX_QUEUES];

static inline lt_queue *lt_queue_of(lt_fence fence) { return lt_queues[fence % LT_MAX_QUEUES]; }
static inline uint64_t lt_fence_number(lt_fence fence) { return fence / LT_MAX_QUEUES; }

static inline lt_fence lt_fence_at(const lt_queue *queue, uint64_t number) {
  return number * LT_MAX_QUEUES + (uint64_t)queue->slot;
}

static inline bool lt_fence_is_known_passed(lt_fence fence) {
  return fence == 0 || lt_fence_number(fence) <= lt_queue_of(fence)->passed;
}

/* Needs the lock. */
void lt_queue_create_default(lt_device device);

/* Gives the caller's current queue on the device, enters the device and takes LT_LOCK_GPU, so that
 * ordering, queueing and setting fences are one step to other threads. The rest of this file is for
 * use before lt_queue_end. */
lt_status lt_queue_begin(lt_context *ctx, lt_device device, lt_queue **out);
lt_status lt_queue_begin_on(lt_context *ctx, lt_stream stream, lt_queue **out);
void lt_queue_end(void);

static inline CUstream lt_queue_stream(const lt_queue *queue) { return queue->stream; }

/* A queue for a new stream or, if it is borrowed, for `handle`. The device is entered. */
lt_status lt_queue_open(lt_context *ctx, lt_device device, lt_queue_kind kind, CUstream handle,
                        lt_queue **out);

/* If some of its work is not marked, a wait for that will have to wait for the whole device. */
void lt_queue_close(lt_queue *queue);

/* Stands after all that is queued, and after what is queued before the lock is let go. It costs no
 * driver call until somebody waits, and by then may cover later work too. */
static inline lt_fence lt_queue_fence(lt_queue *queue) {
  queue->has_unmarked_work = true;
  return lt_fence_at(queue, queue->recorded + 1);
}

/* The last one that has been given out. */
static inline lt_fence lt_queue_last_fence(const lt_queue *queue) {
  return lt_fence_at(queue, queue->recorded + queue->has_unmarked_work);
}

/* Makes the fences so far stand before whatever comes next. */
lt_status lt_queue_mark(lt_context *ctx, lt_queue *queue);

/* For when the driver has said that the stream is idle. */
void lt_queue_note_idle(lt_queue *queue);

/* Makes later work on the queue wait for `fence`. The host does not wait. */
lt_status lt_queue_order_after(lt_context *ctx, lt_queue *queue, lt_fence fence);

typedef struct lt_access {
  lt_storage *storage; /* entered, or the caller's alone */
  bool writes;
} lt_access;

lt_status lt_queue_access_anew(lt_context *ctx, lt_queue *queue, lt_access access);

/* Call before queueing work. Orders the queue after whatever the access would conflict with, and
 * counts the storage as in use by the work that follows. */
static inline lt_status lt_queue_access(lt_context *ctx, lt_queue *queue, lt_access access) {
  const lt_uses *uses = &access.storage->uses;
  lt_fence fence = queue->graph ? 0 : lt_queue_fence(queue);
  bool is_counted =
      fence && uses->latest == fence && uses->written == fence && !uses->others && !uses->wanting;
  return is_counted ? LT_OK : lt_queue_access_anew(ctx, queue, access);
}

/* The same outside a capture, with no regard to whether a graph has yet to write the storage. */
lt_status lt_queue_order_access(lt_context *ctx, lt_queue *queue, lt_access access);

/* For a queue whose fences have all passed, and that has no waiters. */
void lt_queue_destroy_events(lt_queue *queue);

/* These two take the lock themselves. The first blocks if `has_passed` is NULL. */
lt_status lt_fence_reach(lt_context *ctx, lt_fence fence, bool *has_passed);
void lt_queue_go_idle(lt_queue *queue);

/* Closes the streams that releases have used to join others. */
void lt_uses_go_idle(void);

#endif
