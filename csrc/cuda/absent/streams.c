/* Without CUDA no stream, event or graph ever has work, and no storage has uses. */
#include "core/streams.h"
#include "core/backend.h"
#include "core/uses.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define REFUSED                                                                                    \
  { return lt_gpu_count(ctx, &(int){0}); }

lt_status lt_stream_create(lt_context *ctx, lt_device device, lt_stream *out) REFUSED lt_status
    lt_stream_borrow(lt_context *ctx, lt_device device, void *handle,
                     lt_stream *out) REFUSED lt_status
    lt_stream_check(lt_context *ctx, lt_stream stream) REFUSED lt_status
    lt_stream_current(lt_context *ctx, lt_device device, lt_stream *out) REFUSED lt_status
    lt_stream_handle(lt_context *ctx, lt_stream stream, void **out) REFUSED lt_status
    lt_stream_reach(lt_context *ctx, lt_stream stream, bool *is_done) REFUSED lt_status
    lt_stream_follow(lt_context *ctx, lt_stream stream, lt_stream other) REFUSED lt_status
    lt_stream_follow_event(lt_context *ctx, lt_stream stream,
                           const lt_event *event) REFUSED lt_status
    lt_event_record(lt_context *ctx, lt_event *event, lt_stream stream) REFUSED lt_status
    lt_event_reach(lt_context *ctx, const lt_event *event, bool *is_done) REFUSED lt_status
    lt_event_elapsed(lt_context *ctx, const lt_event *start, const lt_event *stop,
                     double *milliseconds) REFUSED lt_status
    lt_graph_begin(lt_context *ctx) REFUSED lt_status
    lt_graph_end(lt_context *ctx) REFUSED lt_status
    lt_graph_replay(lt_context *ctx, lt_graph *graph) REFUSED lt_status
    lt_uses_wait(lt_context *ctx, lt_uses *uses) REFUSED lt_status
    lt_uses_poll(lt_context *ctx, lt_uses *uses, bool *are_done) REFUSED lt_status
    lt_uses_expose(lt_context *ctx, lt_storage *storage, lt_stream stream) REFUSED lt_status
    lt_uses_assume_foreign(lt_context *ctx, lt_storage *storage) REFUSED

    void lt_stream_close(lt_stream stream, bool is_still_valid) {}
void lt_stream_leave(lt_stream stream) {}
lt_device lt_stream_device(lt_stream stream) { return 0; }
void lt_event_clear(lt_event *event) {}
void lt_graph_free(lt_context *ctx, lt_graph *graph) {}
bool lt_graph_holds(const lt_graph *graph, const lt_storage *storage) { return false; }
void lt_graph_note_birth(const lt_graph *graph, lt_storage *storage) {}
lt_storage *lt_graph_reuse(lt_graph *graph, const void *source_user, int64_t nbytes) {
  return NULL;
}
bool lt_graph_reuse_for(lt_context *ctx, lt_storage *deferred) { return false; }
uint64_t lt_graph_count_draw(lt_graph *graph) { return 0; }
void lt_after_capture(void (*run)(void *), void *data, size_t size) { run(data); }
void lt_uses_wait_out(lt_uses *uses) {}
lt_fence lt_uses_close(lt_uses *uses, bool waits) { return 0; }
