/* Opening, finding and closing queues. */
#include "cuda/queue.h"

#include "core/os.h"
#include "cuda/graph.h"

#include <stdlib.h>
#include <string.h>

lt_queue *_Atomic lt_queues[LT_MAX_QUEUES];

void lt_queue_create_default(lt_device device) {
  static lt_queue defaults[LT_MAX_GPUS];
  lt_queue *queue = &defaults[device];
  queue->slot = device;
  queue->device = device;
  queue->kind = LT_QUEUE_OWN;
  queue->stream = CU_STREAM_LEGACY;
  queue->name = (lt_stream)device;
  lt_queues[device] = queue;
}

static lt_status find(lt_context *ctx, lt_stream stream, lt_queue **out) {
  *out = lt_queue_of(stream);
  if ((*out)->name == stream && (*out)->kind != LT_QUEUE_CLOSED) return LT_OK;
  return lt_fail(ctx, LT_ERROR_STATE, "the stream was freed");
}

static lt_status end_on_failure(lt_status status) {
  if (status != LT_OK) lt_queue_end();
  return status;
}

lt_status lt_queue_begin(lt_context *ctx, lt_device device, lt_queue **out) {
  LT_TRY(lt_gpu_enter(ctx, device));
  lt_lock(LT_LOCK_GPU);
  if (ctx && ctx->capture) return end_on_failure(lt_graph_queue(ctx, device, out));
  lt_stream chosen = ctx ? ctx->streams[device] : 0;
  return end_on_failure(find(ctx, chosen ? chosen : (lt_stream)device, out));
}

lt_status lt_queue_begin_on(lt_context *ctx, lt_stream stream, lt_queue **out) {
  LT_TRY(lt_gpu_enter(ctx, lt_queue_of(stream)->device));
  lt_lock(LT_LOCK_GPU);
  return end_on_failure(find(ctx, stream, out));
}

void lt_queue_end(void) {
  lt_unlock(LT_LOCK_GPU);
  lt_gpu_leave();
}

static bool is_spare(const lt_queue *queue) {
  return queue->kind == LT_QUEUE_CLOSED && !queue->has_unmarked_work && queue->waiters == 0;
}

static CUevent last_event(const lt_queue *queue) {
  return queue->marks[queue->recorded % LT_RING].event;
}

/* The last resort: it waits, and the events of another device have to go. */
static lt_status take_over(lt_context *ctx, lt_queue *queue, lt_device device) {
  if (queue->passed < queue->recorded)
    LT_TRY(LT_CU_RELAXED(ctx, EventSynchronize, last_event(queue)));
  lt_queue_note_idle(queue);
  if (queue->device != device) lt_queue_destroy_events(queue);
  queue->device = device;
  return LT_OK;
}

/* A closed queue serves again once its work is done. */
static lt_status find_room(lt_context *ctx, lt_device device, lt_queue **out) {
  lt_queue *spare = NULL;
  int slot = LT_MAX_GPUS;
  for (; slot < LT_MAX_QUEUES && lt_queues[slot]; slot++) {
    *out = lt_queues[slot];
    if (!is_spare(*out)) continue;
    if (!spare) spare = *out;
    if ((*out)->device != device) continue;
    if ((*out)->passed == (*out)->recorded) return LT_OK;
    if (LT_RELAXED(lt_cu.EventQuery(last_event(*out))) == CUDA_SUCCESS) return LT_OK;
  }
  *out = slot < LT_MAX_QUEUES ? calloc(1, sizeof **out) : spare;
  if (!*out && slot < LT_MAX_QUEUES) {
    return lt_fail(ctx, LT_ERROR_MEMORY, "out of memory on cpu: cannot allocate a stream");
  }
  if (!*out) {
    return lt_fail(ctx, LT_ERROR_MEMORY, "there is no room for another stream: the limit is %d",
                   LT_MAX_QUEUES - LT_MAX_GPUS);
  }
  if (*out == spare) return take_over(ctx, spare, device);
  (*out)->slot = slot;
  (*out)->device = device;
  lt_queues[slot] = *out;
  return LT_OK;
}

lt_status lt_queue_open(lt_context *ctx, lt_device device, lt_queue_kind kind, CUstream handle,
                        lt_queue **out) {
  lt_queue *queue;
  LT_TRY(find_room(ctx, device, &queue));
  if (kind != LT_QUEUE_BORROWED) LT_TRY(LT_CU(ctx, StreamCreate, &handle, CU_STREAM_NON_BLOCKING));
  lt_queue_note_idle(queue);
  queue->kind = kind;
  queue->stream = handle;
  queue->name = lt_fence_at(queue, queue->recorded);
  queue->was_exposed = false;
  memset(queue->awaited, 0, sizeof queue->awaited);
  *out = queue;
  return LT_OK;
}

void lt_queue_close(lt_queue *queue) {
  if (queue->kind != LT_QUEUE_BORROWED) lt_cu.StreamDestroy(queue->stream);
  queue->kind = LT_QUEUE_CLOSED;
  queue->graph = NULL;
}
