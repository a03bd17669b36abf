/* Stream capture, and the recordings that it turns into graphs.
 *
 * Breaking a rule that a real driver enforces is a plain error, since it invalidates the capture
 * and so cannot go unseen. Only what a real driver might let pass is a violation. */
#ifndef CUDA_DOUBLE_CAPTURE_H
#define CUDA_DOUBLE_CAPTURE_H

#include "double.h"

#pragma GCC visibility push(hidden)

/* recording.c */

typedef struct recording recording;

/* With one reference. */
recording *recording_new(void);
recording *recording_retain(recording *shared);
void recording_release(recording *shared);
/* Adds a node that follows two others. It owns the job's arguments; a NULL job is a mere mark. */
node_number recording_add(recording *growing, const work *job, node_number after,
                          node_number also_after);
/* Returns whether `last` follows all of the work, as it must. */
bool recording_end_at(recording *complete, node_number last);
/* Queues a copy of the work after `previous`, which becomes the point at which it is complete. */
CUresult recording_replay(const recording *complete, stream *target, ticket *previous);

/* graph.c */

/* Takes over the caller's reference. */
CUgraph graph_open(recording *nodes, context *owner);

/* capture.c */

struct capture {
  uint64_t id, thread_id;
  CUstreamCaptureMode mode;
  bool is_invalidated;
  recording *nodes;
  stream **streams; /* the first is the one that began it */
  size_t stream_count, stream_capacity;
  capture *next;
};

/* Where an event was recorded during a capture. */
typedef struct {
  uint64_t capture_id; /* 0 if it was not */
  node_number node;
} capture_point;

/* Invalidates the capture, if there is one, and returns `code`. */
CUresult capture_fail(capture *broken, CUresult code);
/* NULL once it has ended. */
capture *capture_with_id(uint64_t id);
/* Makes the stream wait for a captured event, which draws it into that capture. */
CUresult capture_wait(stream *target, capture_point awaited);
void capture_abandon_all(void);

/* Each of these fails, and invalidates the captures concerned, if they forbid the call. */
CUresult capture_check_stream_use(const stream *used);
CUresult capture_check_context_wait(const context *awaited);
CUresult capture_check_unsafe_call(void);
/* For calls that may stall the device: a violation on a capturing thread, whatever the mode. */
CUresult capture_check_stalling_call(void);

#pragma GCC visibility pop

#endif
