/* Turns fences into events, when somebody needs to wait for one. */
#include "core/os.h"
#include "cuda/queue.h"

static void note_passed(lt_queue *queue, uint64_t number) {
  uint64_t known = queue->passed;
  while (number > known && !atomic_compare_exchange_weak(&queue->passed, &known, number)) continue;
}

void lt_queue_note_idle(lt_queue *queue) {
  note_passed(queue, ++queue->recorded);
  queue->has_unmarked_work = false;
}

static lt_status record_next(lt_context *ctx, lt_queue *queue) {
  lt_mark *next = &queue->marks[(queue->recorded + 1) % LT_RING];
  if (!next->event) {
    LT_TRY(LT_CU(ctx, EventCreate, &next->event, CU_EVENT_DISABLE_TIMING));
  } else if (next->number > queue->passed &&
             LT_RELAXED(lt_cu.EventQuery(next->event)) == CUDA_SUCCESS) {
    note_passed(queue, next->number);
  }
  LT_TRY(LT_CU(ctx, EventRecord, next->event, queue->stream));
  next->number = ++queue->recorded;
  queue->has_unmarked_work = false;
  return LT_OK;
}

/* A stream that was closed after a failure has no handle left. */
static lt_status catch_up(lt_context *ctx, lt_queue *queue) {
  LT_TRY(lt_driver_check(ctx, "cuCtxSynchronize", lt_cu.CtxSynchronize()));
  lt_queue_note_idle(queue);
  return LT_OK;
}

lt_status lt_queue_mark(lt_context *ctx, lt_queue *queue) {
  if (!queue->has_unmarked_work) return LT_OK;
  LT_TRY(lt_gpu_enter(ctx, queue->device));
  lt_status status = (queue->kind == LT_QUEUE_CLOSED ? catch_up : record_next)(ctx, queue);
  lt_gpu_leave();
  return status;
}

/* Finds an event at or after a fence, recording one if need be. It gives none if that has passed.
 */
static lt_status find_mark(lt_context *ctx, lt_fence fence, lt_mark *out) {
  lt_queue *queue = lt_queue_of(fence);
  if (lt_fence_number(fence) > queue->recorded) LT_TRY(lt_queue_mark(ctx, queue));
  *out = queue->marks[lt_fence_number(fence) % LT_RING];
  if (lt_fence_is_known_passed(fence)) out->event = NULL;
  return LT_OK;
}

lt_status lt_queue_order_after(lt_context *ctx, lt_queue *queue, lt_fence fence) {
  if (lt_fence_is_known_passed(fence) || lt_queue_of(fence) == queue) return LT_OK;
  lt_fence *awaited = &queue->awaited[fence % (uint64_t)LT_COUNT(queue->awaited)];
  if (*awaited >= fence && lt_queue_of(*awaited) == lt_queue_of(fence)) return LT_OK;
  lt_mark found;
  LT_TRY(find_mark(ctx, fence, &found));
  if (!found.event) return LT_OK;
  LT_TRY(LT_CU(ctx, StreamWaitEvent, queue->stream, found.event, 0));
  *awaited = lt_fence_at(lt_queue_of(fence), found.number);
  return LT_OK;
}

/* Lets go of the lock while it waits. */
static lt_status reach_mark(lt_context *ctx, lt_fence fence, bool blocks) {
  lt_queue *queue = lt_queue_of(fence);
  /* An event that has only just been recorded may not have been reached, even on an idle stream. */
  if (!blocks && lt_fence_number(fence) > queue->recorded && queue->kind != LT_QUEUE_CLOSED &&
      LT_RELAXED(lt_cu.StreamQuery(queue->stream)) == CUDA_SUCCESS) {
    lt_queue_note_idle(queue);
  }
  lt_mark found;
  LT_TRY(find_mark(ctx, fence, &found));
  if (!found.event) return LT_OK;
  queue->waiters++;
  lt_unlock(LT_LOCK_GPU);
  CUresult result = LT_RELAXED((blocks ? lt_cu.EventSynchronize : lt_cu.EventQuery)(found.event));
  if (result == CUDA_SUCCESS) note_passed(queue, found.number);
  lt_lock(LT_LOCK_GPU);
  queue->waiters--;
  if (!blocks && result == CUDA_ERROR_NOT_READY) return LT_OK;
  return lt_driver_check(ctx, blocks ? "cuEventSynchronize" : "cuEventQuery", result);
}

lt_status lt_fence_reach(lt_context *ctx, lt_fence fence, bool *has_passed) {
  lt_status status = LT_OK;
  if (!lt_fence_is_known_passed(fence)) {
    LT_TRY(lt_gpu_enter(ctx, lt_queue_of(fence)->device));
    lt_lock(LT_LOCK_GPU);
    status = reach_mark(ctx, fence, !has_passed);
    lt_queue_end();
  }
  if (has_passed) *has_passed = lt_fence_is_known_passed(fence);
  return status;
}

lt_status lt_fence_wait(lt_context *ctx, lt_fence fence) {
  return lt_fence_reach(ctx, fence, NULL);
}

bool lt_fence_has_passed(lt_fence fence) {
  bool has_passed = false;
  lt_fence_reach(NULL, fence, &has_passed);
  return has_passed;
}

bool lt_fence_is_behind(const lt_context *ctx, lt_device device, lt_fence fence) {
  lt_stream current = ctx && ctx->streams[device] ? ctx->streams[device] : (lt_stream)device;
  return lt_fence_is_known_passed(fence) || lt_queue_of(fence) == lt_queue_of(current);
}

void lt_fence_wait_out(lt_fence fence) {
  if (lt_fence_wait(NULL, fence) != LT_OK) lt_gpu_wait_out(lt_queue_of(fence)->device);
}

void lt_queue_destroy_events(lt_queue *queue) {
  for (int i = 0; i < LT_RING; i++) {
    if (queue->marks[i].event) lt_cu.EventDestroy(queue->marks[i].event);
    queue->marks[i] = (lt_mark){NULL, 0};
  }
}

void lt_queue_go_idle(lt_queue *queue) {
  lt_lock(LT_LOCK_GPU);
  lt_fence latest = lt_fence_at(queue, queue->recorded);
  bool has_events = false;
  for (int i = 0; i < LT_RING; i++) has_events |= queue->marks[i].event != NULL;
  lt_unlock(LT_LOCK_GPU);
  if (!has_events) return;
  lt_fence_wait_out(latest);
  if (lt_gpu_enter(NULL, queue->device) != LT_OK) return;
  lt_lock(LT_LOCK_GPU);
  note_passed(queue, lt_fence_number(latest));
  if (queue->waiters == 0 && queue->passed == queue->recorded) lt_queue_destroy_events(queue);
  lt_queue_end();
}
