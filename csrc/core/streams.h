/* Streams, events and graphs. The CUDA backend implements them. */
#ifndef LT_STREAMS_H
#define LT_STREAMS_H

#include "core/context.h"

/* A new stream, which does not wait for the default one. */
lt_status lt_stream_create(lt_context *ctx, lt_device device, lt_stream *out);

/* One of the host's, which must be valid until it is closed. */
lt_status lt_stream_borrow(lt_context *ctx, lt_device device, void *handle, lt_stream *out);

/* Its work goes on. A borrowed handle is left alone unless it `is_still_valid`. */
void lt_stream_close(lt_stream stream, bool is_still_valid);

/* Call when the stream stops being current. Waiting for our work on a borrowed one will then not
 * need its handle. */
void lt_stream_leave(lt_stream stream);

/* Refuses a stream that cannot be made current. */
lt_status lt_stream_check(lt_context *ctx, lt_stream stream);

/* Where the context's work on the device goes. During a capture that is the capture's stream. */
lt_status lt_stream_current(lt_context *ctx, lt_device device, lt_stream *out);

lt_device lt_stream_device(lt_stream stream);
lt_status lt_stream_handle(lt_context *ctx, lt_stream stream, void **out);

/* Blocks if `is_done` is NULL. */
lt_status lt_stream_reach(lt_context *ctx, lt_stream stream, bool *is_done);

/* Later work on `stream` waits for what `other` holds now. */
lt_status lt_stream_follow(lt_context *ctx, lt_stream stream, lt_stream other);

/* All zeroes is one that was never recorded, and counts as done. */
typedef struct lt_event {
  void *handle;
  lt_device device;
} lt_event;

lt_status lt_event_record(lt_context *ctx, lt_event *event, lt_stream stream);
lt_status lt_event_reach(lt_context *ctx, const lt_event *event, bool *is_done);
lt_status lt_stream_follow_event(lt_context *ctx, lt_stream stream, const lt_event *event);

/* Waits for both. */
lt_status lt_event_elapsed(lt_context *ctx, const lt_event *start, const lt_event *stop,
                           double *milliseconds);
void lt_event_clear(lt_event *event);

/* Sets ctx->capture. The graph takes its device from the first work, and holds a reference and an
 * export of each storage that work uses. */
lt_status lt_graph_begin(lt_context *ctx);

/* Always ends the capture. The graph is for the caller to free, whatever the status. */
lt_status lt_graph_end(lt_context *ctx);
lt_status lt_graph_replay(lt_context *ctx, lt_graph *graph);
void lt_graph_free(lt_context *ctx, lt_graph *graph);
bool lt_graph_holds(const lt_graph *graph, const lt_storage *storage);

/* Tells a graph that is being captured of memory that has just been allocated. */
void lt_graph_note_birth(const lt_graph *graph, lt_storage *storage);

/* A reference to such a storage of that source and size which only the graph still holds, or NULL.
 */
lt_storage *lt_graph_reuse(lt_graph *graph, const void *source_user, int64_t nbytes);

/* Moves the memory of such a storage to one that has none yet, or gives false. */
bool lt_graph_reuse_for(lt_context *ctx, lt_storage *deferred);

/* Gives the number of the next random draw within the graph. */
uint64_t lt_graph_count_draw(lt_graph *graph);

/* Runs run(copy of data) now, or after the capture if this thread is in one: freeing memory may
 * synchronise the device. */
void lt_after_capture(void (*run)(void *), void *data, size_t size);

#endif
