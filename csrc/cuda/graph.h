/* What the rest of the backend needs of a capture. */
#ifndef LT_GRAPH_H
#define LT_GRAPH_H

#include "core/streams.h"
#include "cuda/kernel.h"
#include "cuda/queue.h"

/* These three are for use between lt_queue_begin and lt_queue_end. The first starts the driver's
 * capture if this is the graph's first work. */
lt_status lt_graph_queue(lt_context *ctx, lt_device device, lt_queue **out);
lt_status lt_graph_hold_storage(lt_context *ctx, lt_graph *graph, lt_access access);
lt_status lt_graph_hold_kernel(lt_context *ctx, lt_graph *graph, lt_kernel *kernel);

/* Two words on the device, which each replay sets to the seed and to its first random stream. A
 * failure takes back the draw that was counted last. */
lt_status lt_graph_generator(lt_context *ctx, lt_device device, lt_storage **out);

/* Whether any thread is capturing on the device, which rules out synchronising it. */
bool lt_gpu_captures(lt_device device);

/* Between these two, which nest, lt_after_capture puts this thread's work off. */
void lt_chores_postpone(void);
void lt_chores_resume(void);

static inline lt_status lt_check_not_capturing(lt_context *ctx, const char *what) {
  if (!ctx || !ctx->capture) return LT_OK;
  return lt_fail(ctx, LT_ERROR_STATE, "%s cannot be captured in a graph", what);
}

#endif
