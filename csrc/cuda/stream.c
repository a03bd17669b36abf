/* The streams that users hold, and their events. */
#include "core/os.h"
#include "core/streams.h"
#include "cuda/graph.h"

lt_device lt_stream_device(lt_stream stream) { return lt_queue_of(stream)->device; }

static lt_status check_context(lt_context *ctx, lt_device device, CUstream handle) {
  CUcontext context;
  LT_TRY(LT_CU(ctx, StreamGetCtx, handle, &context));
  if (context == lt_gpu_of(device)->context) return LT_OK;
  return lt_refuse(ctx, "the stream does not belong to the primary context of %s",
                   lt_device_text(device).chars);
}

static lt_status open_stream(lt_context *ctx, lt_device device, CUstream handle, lt_stream *out) {
  lt_queue *queue;
  LT_TRY(lt_gpu_enter(ctx, device));
  lt_lock(LT_LOCK_GPU);
  lt_status status = handle ? check_context(ctx, device, handle) : LT_OK;
  if (status == LT_OK) {
    status = lt_queue_open(ctx, device, handle ? LT_QUEUE_BORROWED : LT_QUEUE_OWN, handle, &queue);
  }
  if (status == LT_OK) *out = queue->name;
  lt_queue_end();
  return status;
}

lt_status lt_stream_create(lt_context *ctx, lt_device device, lt_stream *out) {
  return open_stream(ctx, device, NULL, out);
}

lt_status lt_stream_borrow(lt_context *ctx, lt_device device, void *handle, lt_stream *out) {
  if (handle == CU_STREAM_PER_THREAD) {
    return lt_refuse(ctx, "the per-thread stream cannot be used: it is another one on each thread");
  }
  if (handle && handle != CU_STREAM_LEGACY) return open_stream(ctx, device, handle, out);
  *out = (lt_stream)device;
  return lt_gpu_open(ctx, device);
}

static void close_now(lt_stream stream, bool is_still_valid) {
  lt_queue *queue;
  if (lt_queue_begin_on(NULL, stream, &queue) != LT_OK) return;
  queue->has_unmarked_work |= queue->was_exposed;
  /* Synchronising would end a capture, which is the worse risk. */
  bool may_mark = queue->kind == LT_QUEUE_OWN || is_still_valid || lt_gpu_captures(queue->device);
  if (may_mark) lt_queue_mark(NULL, queue);
  else if (queue->has_unmarked_work && lt_gpu_drain(NULL, queue->device) == LT_OK) {
    lt_queue_note_idle(queue);
  }
  lt_queue_close(queue);
  lt_queue_end();
}

static void close_collected(void *stream) { close_now(*(const lt_stream *)stream, false); }

void lt_stream_close(lt_stream stream, bool is_still_valid) {
  if (stream < LT_MAX_GPUS) return;
  if (is_still_valid) close_now(stream, true);
  else lt_after_capture(close_collected, &stream, sizeof stream);
}

void lt_stream_leave(lt_stream stream) {
  lt_lock(LT_LOCK_GPU);
  lt_queue *queue = lt_queue_of(stream);
  if (queue->name == stream && queue->kind == LT_QUEUE_BORROWED) lt_queue_mark(NULL, queue);
  lt_unlock(LT_LOCK_GPU);
}

/* Work that the host captures would outlive our temporaries. */
lt_status lt_stream_check(lt_context *ctx, lt_stream stream) {
  lt_queue *queue;
  LT_TRY(lt_queue_begin_on(ctx, stream, &queue));
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  lt_status status = queue->kind == LT_QUEUE_BORROWED && !ctx->capture
                         ? LT_CU(ctx, StreamIsCapturing, queue->stream, &capture)
                         : LT_OK;
  lt_queue_end();
  if (capture == CU_STREAM_CAPTURE_STATUS_NONE) return status;
  return lt_fail(ctx, LT_ERROR_STATE, "the host is capturing this stream; use lt.cuda.graph");
}

lt_status lt_stream_current(lt_context *ctx, lt_device device, lt_stream *out) {
  lt_queue *queue;
  LT_TRY(lt_queue_begin(ctx, device, &queue));
  *out = queue->name;
  lt_queue_end();
  return LT_OK;
}

lt_status lt_stream_handle(lt_context *ctx, lt_stream stream, void **out) {
  lt_queue *queue;
  LT_TRY(lt_queue_begin_on(ctx, stream, &queue));
  *out = queue->stream;
  lt_queue_end();
  return LT_OK;
}

/* Stands after all that the stream holds, whoever queued it. */
static lt_status find_end(lt_context *ctx, lt_stream stream, lt_fence *out) {
  lt_queue *queue;
  LT_TRY(lt_check_not_capturing(ctx, "waiting for a stream"));
  LT_TRY(lt_queue_begin_on(ctx, stream, &queue));
  *out = lt_queue_fence(queue);
  lt_status status = lt_queue_mark(ctx, queue);
  lt_queue_end();
  return status;
}

static lt_status read_answer(lt_context *ctx, const char *function, CUresult result,
                             bool *is_done) {
  *is_done = result == CUDA_SUCCESS;
  return result == CUDA_ERROR_NOT_READY ? LT_OK : lt_driver_check(ctx, function, result);
}

lt_status lt_stream_reach(lt_context *ctx, lt_stream stream, bool *is_done) {
  if (!is_done) {
    lt_fence end;
    LT_TRY(find_end(ctx, stream, &end));
    return lt_fence_wait(ctx, end);
  }
  lt_queue *queue;
  LT_TRY(lt_check_not_capturing(ctx, "querying a stream"));
  LT_TRY(lt_queue_begin_on(ctx, stream, &queue));
  lt_status status =
      read_answer(ctx, "cuStreamQuery", LT_RELAXED(lt_cu.StreamQuery(queue->stream)), is_done);
  if (*is_done) lt_queue_note_idle(queue);
  lt_queue_end();
  return status;
}

lt_status lt_stream_follow(lt_context *ctx, lt_stream stream, lt_stream other) {
  lt_fence end;
  lt_queue *queue;
  LT_TRY(find_end(ctx, other, &end));
  LT_TRY(lt_queue_begin_on(ctx, stream, &queue));
  lt_status status = lt_queue_order_after(ctx, queue, end);
  lt_queue_end();
  return status;
}

lt_status lt_event_record(lt_context *ctx, lt_event *event, lt_stream stream) {
  lt_queue *queue;
  LT_TRY(lt_check_not_capturing(ctx, "recording an event"));
  LT_TRY(lt_queue_begin_on(ctx, stream, &queue));
  bool is_new = !event->handle || event->device != queue->device;
  CUevent handle = is_new ? NULL : event->handle;
  lt_status status = is_new ? LT_CU(ctx, EventCreate, &handle, CU_EVENT_DEFAULT) : LT_OK;
  if (status == LT_OK) status = LT_CU(ctx, EventRecord, handle, queue->stream);
  lt_queue_end();
  lt_event recorded = {handle, queue->device};
  if (is_new) lt_event_clear(status == LT_OK ? event : &recorded);
  if (status == LT_OK) *event = recorded;
  return status;
}

lt_status lt_event_reach(lt_context *ctx, const lt_event *event, bool *is_done) {
  LT_TRY(lt_check_not_capturing(ctx, is_done ? "querying an event" : "waiting for an event"));
  if (is_done) *is_done = true;
  if (!event->handle) return LT_OK;
  LT_TRY(lt_gpu_enter(ctx, event->device));
  lt_status status = is_done ? read_answer(ctx, "cuEventQuery",
                                           LT_RELAXED(lt_cu.EventQuery(event->handle)), is_done)
                             : LT_CU_RELAXED(ctx, EventSynchronize, event->handle);
  lt_gpu_leave();
  return status;
}

lt_status lt_stream_follow_event(lt_context *ctx, lt_stream stream, const lt_event *event) {
  lt_queue *queue;
  LT_TRY(lt_check_not_capturing(ctx, "waiting for an event"));
  LT_TRY(lt_queue_begin_on(ctx, stream, &queue));
  lt_status status =
      event->handle ? LT_CU(ctx, StreamWaitEvent, queue->stream, event->handle, 0) : LT_OK;
  lt_queue_end();
  return status;
}

lt_status lt_event_elapsed(lt_context *ctx, const lt_event *start, const lt_event *stop,
                           double *milliseconds) {
  if (!start->handle || !stop->handle) {
    return lt_refuse(ctx, "the %s event has not been recorded", start->handle ? "second" : "first");
  }
  if (start->device != stop->device) {
    return lt_refuse(ctx, "the events are on different devices, %s and %s",
                     lt_device_text(start->device).chars, lt_device_text(stop->device).chars);
  }
  LT_TRY(lt_event_reach(ctx, start, NULL));
  LT_TRY(lt_event_reach(ctx, stop, NULL));
  LT_TRY(lt_gpu_enter(ctx, start->device));
  float elapsed = 0;
  lt_status status = LT_CU_RELAXED(ctx, EventElapsedTime, &elapsed, start->handle, stop->handle);
  lt_gpu_leave();
  *milliseconds = elapsed;
  return status;
}

void lt_event_clear(lt_event *event) {
  if (event->handle && lt_gpu_enter(NULL, event->device) == LT_OK) {
    lt_cu.EventDestroy(event->handle);
    lt_gpu_leave();
  }
  event->handle = NULL;
}
