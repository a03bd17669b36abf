#include "cuda/queue.h"

#include "core/os.h"

#include <stdatomic.h>

/* Events go round a ring. One that has been recorded again stands later in the same stream, so
 * waiting for it is still enough. */
#define RING 256

typedef struct mark {
  CUevent event;
  uint64_t number;
} mark;

typedef struct queue {
  uint64_t recorded;
  _Atomic uint64_t passed;
  int waiters; /* threads using an event outside the lock */
  mark marks[RING];
} queue;

static queue queues[LT_MAX_GPUS];

static lt_fence fence_at(lt_device device, uint64_t number) {
  return number * LT_MAX_GPUS + (uint64_t)device;
}

static lt_device device_of(lt_fence fence) { return (lt_device)(fence % LT_MAX_GPUS); }
static uint64_t number_of(lt_fence fence) { return fence / LT_MAX_GPUS; }

static bool is_known_passed(lt_fence fence) {
  return number_of(fence) <= queues[device_of(fence)].passed;
}

static void note_passed(queue *q, uint64_t number) {
  uint64_t known = q->passed;
  while (number > known && !atomic_compare_exchange_weak(&q->passed, &known, number)) continue;
}

lt_status lt_queue_begin(lt_context *ctx, lt_device device) {
  LT_TRY(lt_gpu_enter(ctx, device));
  lt_lock(LT_LOCK_GPU);
  return LT_OK;
}

void lt_queue_end(void) {
  lt_unlock(LT_LOCK_GPU);
  lt_gpu_leave();
}

/* With the queue's context current. */
static lt_status record_next(lt_context *ctx, queue *q) {
  mark *next = &q->marks[(q->recorded + 1) % RING];
  if (!next->event) {
    LT_TRY(LT_CU(ctx, EventCreate, &next->event, CU_EVENT_DISABLE_TIMING));
  } else if (next->number > q->passed && lt_cu.EventQuery(next->event) == CUDA_SUCCESS) {
    note_passed(q, next->number);
  }
  LT_TRY(LT_CU(ctx, EventRecord, next->event, LT_STREAM));
  next->number = ++q->recorded;
  return LT_OK;
}

/* Finds an event at or after the fence, recording one if there is none. Needs the lock. */
static lt_status find_mark(lt_context *ctx, lt_fence fence, mark *out) {
  queue *q = &queues[device_of(fence)];
  *out = q->marks[number_of(fence) % RING];
  if (out->number >= number_of(fence)) return LT_OK;
  LT_TRY(lt_gpu_enter(ctx, device_of(fence)));
  lt_status status = record_next(ctx, q);
  lt_gpu_leave();
  *out = q->marks[q->recorded % RING];
  return status;
}

lt_status lt_queue_order_after(lt_context *ctx, lt_device device, lt_fence fence) {
  if (device_of(fence) == device || is_known_passed(fence)) return LT_OK;
  mark found;
  LT_TRY(find_mark(ctx, fence, &found));
  return LT_CU(ctx, StreamWaitEvent, LT_STREAM, found.event, 0);
}

lt_fence lt_queue_loose_fence(lt_device device) {
  return fence_at(device, queues[device].recorded + 1);
}

lt_fence lt_queue_exact_fence(lt_device device) {
  lt_fence fence = lt_queue_loose_fence(device);
  record_next(NULL, &queues[device]); /* if this fails the fence is only loose */
  return fence;
}

lt_fence lt_fence_now(lt_device device) {
  lt_lock(LT_LOCK_GPU);
  lt_fence fence = lt_queue_loose_fence(device);
  lt_unlock(LT_LOCK_GPU);
  return fence;
}

static lt_status reach(lt_context *ctx, lt_fence fence, bool blocks) {
  if (is_known_passed(fence)) return LT_OK;
  queue *q = &queues[device_of(fence)];
  mark found;
  LT_TRY(lt_queue_begin(ctx, device_of(fence)));
  lt_status status = find_mark(ctx, fence, &found);
  q->waiters++;
  lt_unlock(LT_LOCK_GPU);
  if (status == LT_OK) {
    status =
        blocks ? LT_CU(ctx, EventSynchronize, found.event) : LT_CU(ctx, EventQuery, found.event);
  }
  if (status == LT_OK) note_passed(q, found.number);
  lt_lock(LT_LOCK_GPU);
  q->waiters--;
  lt_queue_end();
  return status;
}

lt_status lt_fence_wait(lt_context *ctx, lt_fence fence) { return reach(ctx, fence, true); }
bool lt_fence_has_passed(lt_fence fence) { return reach(NULL, fence, false) == LT_OK; }

void lt_fence_wait_out(lt_fence fence) {
  if (lt_fence_wait(NULL, fence) == LT_OK) return;
  /* This needs no event. If it fails as well the context is lost, and its work with it. */
  if (lt_gpu_enter(NULL, device_of(fence)) != LT_OK) return;
  lt_cu.StreamSynchronize(LT_STREAM);
  lt_gpu_leave();
}

lt_status lt_gpu_synchronize(lt_context *ctx, lt_device device) {
  LT_TRY(lt_gpu_enter(ctx, device));
  lt_fence ours = lt_fence_now(device);
  lt_status status = lt_driver_check(ctx, "cuCtxSynchronize", lt_cu.CtxSynchronize());
  lt_gpu_leave();
  return status == LT_OK ? lt_fence_wait(ctx, ours) : status;
}

static void destroy_events(lt_device device) {
  queue *q = &queues[device];
  lt_lock(LT_LOCK_GPU);
  lt_fence latest = fence_at(device, q->recorded);
  bool has_events = q->marks[q->recorded % RING].event || q->marks[(q->recorded + 1) % RING].event;
  lt_unlock(LT_LOCK_GPU);
  if (!has_events) return;
  lt_fence_wait_out(latest);
  if (lt_queue_begin(NULL, device) != LT_OK) return;
  for (int i = 0; i < RING && q->waiters == 0; i++) {
    if (q->marks[i].event) lt_cu.EventDestroy(q->marks[i].event);
    q->marks[i] = (mark){NULL, 0};
  }
  lt_queue_end();
}

void lt_gpu_go_idle(void) {
  for (lt_device device = 0; device < LT_MAX_GPUS; device++) destroy_events(device);
}
