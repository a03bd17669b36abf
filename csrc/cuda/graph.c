/* A capture runs on a stream of its own, in the relaxed mode, so that allocating and compiling are
 * allowed and other threads are not restricted. It orders nothing: each replay does. */
#include "cuda/graph.h"

#include "core/os.h"
#include "core/random.h"

#include <stdlib.h>

/* How far back an allocation looks for a temporary to reuse. */
#define REUSE_WINDOW 256

typedef struct held {
  void *object; /* first, so that a pointer to one serves as the key */
  bool is_kernel, is_written;
  bool is_input; /* the graph reads what was there before it */
  lt_node node;
} held;

struct lt_graph {
  uint32_t number;
  lt_device device;
  lt_queue *queue; /* while the driver is capturing */
  CUgraphExec executable;
  void *by_address;
  lt_list holds;
  lt_storage *generator;
  uint64_t draws;
};

static atomic_int captures[LT_MAX_GPUS];

bool lt_gpu_captures(lt_device device) { return captures[device] > 0; }

static lt_status no_memory(lt_context *ctx) {
  return lt_fail(ctx, LT_ERROR_MEMORY, "out of memory on cpu: cannot allocate a graph");
}

lt_status lt_graph_begin(lt_context *ctx) {
  static _Atomic uint32_t begun;
  int count;
  LT_TRY(lt_check_not_capturing(ctx, "another capture"));
  LT_TRY(lt_gpu_count(ctx, &count));
  ctx->capture = calloc(1, sizeof *ctx->capture);
  if (!ctx->capture) return no_memory(ctx);
  ctx->capture->number = ++begun;
  lt_chores_postpone();
  return LT_OK;
}

lt_status lt_graph_queue(lt_context *ctx, lt_device device, lt_queue **out) {
  lt_graph *graph = ctx->capture;
  if (graph->queue && graph->device != device) {
    return lt_refuse(ctx, "a graph runs on one device, but this one has work on %s and on %s",
                     lt_device_text(graph->device).chars, lt_device_text(device).chars);
  }
  *out = graph->queue;
  if (*out) return LT_OK;
  lt_gpu_await_drains(device);
  LT_TRY(lt_queue_open(ctx, device, LT_QUEUE_CAPTURING, NULL, out));
  lt_status status = LT_CU(ctx, StreamBeginCapture, (*out)->stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  if (status != LT_OK) {
    lt_queue_close(*out);
    return status;
  }
  captures[device]++;
  graph->device = device;
  graph->queue = *out;
  graph->queue->graph = graph;
  return LT_OK;
}

static held *find(const lt_graph *graph, const void *object) {
  return lt_tree_find(&graph->by_address, &object, lt_order_by_address);
}

bool lt_graph_holds(const lt_graph *graph, const lt_storage *storage) {
  return find(graph, storage) != NULL;
}

static held *add(lt_graph *graph, void *object, bool is_kernel) {
  held *entry = malloc(sizeof *entry);
  if (entry) *entry = (held){object, is_kernel};
  if (!entry || !lt_tree_add(&graph->by_address, entry, lt_order_by_address)) {
    free(entry);
    return NULL;
  }
  lt_list_append(&graph->holds, &entry->node);
  return entry;
}

static void let_go(lt_context *ctx, lt_graph *graph, held *entry) {
  lt_list_remove(&graph->holds, &entry->node);
  lt_tree_remove(&graph->by_address, entry, lt_order_by_address);
  if (entry->is_kernel) {
    lt_kernel_release(entry->object);
  } else {
    lt_storage_unexport(entry->object);
    lt_storage_release(ctx, entry->object);
  }
  free(entry);
}

lt_status lt_graph_hold_kernel(lt_context *ctx, lt_graph *graph, lt_kernel *kernel) {
  if (find(graph, kernel)) return LT_OK;
  if (!add(graph, kernel, true)) return no_memory(ctx);
  lt_kernel_retain(kernel);
  return LT_OK;
}

lt_status lt_graph_hold_storage(lt_context *ctx, lt_graph *graph, lt_access access) {
  lt_storage *storage = access.storage;
  held *entry = find(graph, storage);
  if (!entry) {
    entry = add(graph, storage, false);
    if (!entry) return no_memory(ctx);
    lt_storage_retain(storage);
    lt_storage_export(storage);
    entry->is_input = !access.writes && storage->uses.born_in != graph->number;
  }
  entry->is_written |= access.writes;
  if (access.writes && storage->uses.wanting != LT_WANTS_REPLAY) {
    bool is_new = storage->uses.born_in == graph->number;
    storage->uses.wanting = is_new ? LT_WANTS_REPLAY : LT_WANTS_END_OF_CAPTURE;
  }
  return LT_OK;
}

static lt_storage *storage_at(const lt_node *node) {
  const held *entry = LT_OWNER(node, held, node);
  return entry->is_kernel ? NULL : entry->object;
}

void lt_graph_note_birth(const lt_graph *graph, lt_storage *storage) {
  storage->uses.born_in = graph->number;
}

lt_storage *lt_graph_reuse(lt_graph *graph, const void *source_user, int64_t nbytes) {
  lt_node *node = graph->holds.last;
  for (int looked = 0; node && looked < REUSE_WINDOW; node = node->previous, looked++) {
    lt_storage *storage = storage_at(node);
    if (!storage || storage->uses.born_in != graph->number || storage->references > 1) continue;
    if (storage->source.user != source_user || storage->nbytes != nbytes) continue;
    if (storage->phase != LT_LIVE) continue;
    lt_list_remove(&graph->holds, node);
    lt_list_append(&graph->holds, node);
    lt_storage_retain(storage);
    return storage;
  }
  return NULL;
}

bool lt_graph_reuse_for(lt_context *ctx, lt_storage *deferred) {
  lt_graph *graph = ctx->capture;
  lt_storage *spent = lt_graph_reuse(graph, deferred->source.user, deferred->nbytes);
  if (!spent) return false;
  bool is_held = lt_graph_hold_storage(ctx, graph, (lt_access){deferred, true}) == LT_OK;
  if (is_held) {
    deferred->data = spent->data;
    deferred->capacity = spent->capacity;
    deferred->uses = spent->uses;
    deferred->is_deferred = false;
    spent->is_deferred = true;
    let_go(ctx, graph, find(graph, spent));
  }
  lt_storage_release(ctx, spent);
  return is_held;
}

uint64_t lt_graph_count_draw(lt_graph *graph) { return graph->draws++; }

static lt_status make_generator(lt_context *ctx, lt_graph *graph) {
  ctx->capture = NULL; /* it is written before the graph runs, so it can be no temporary's */
  lt_status status = lt_storage_new(ctx, &LT_POOL_SOURCE(lt_gpu_pool(graph->device)),
                                    2 * sizeof(uint64_t), false, &graph->generator);
  ctx->capture = graph;
  return status;
}

lt_status lt_graph_generator(lt_context *ctx, lt_device device, lt_storage **out) {
  lt_graph *graph = ctx->capture;
  lt_stream unused;
  lt_status status = lt_stream_current(ctx, device, &unused); /* refuses a second device */
  if (status == LT_OK && !graph->generator) status = make_generator(ctx, graph);
  if (status != LT_OK) graph->draws--;
  *out = graph->generator;
  return status;
}

static lt_status instantiate(lt_context *ctx, lt_graph *graph) {
  lt_queue *queue;
  CUgraph captured = NULL;
  /* A capture that is left open would spoil the device for the host, so this gets two tries. */
  if (lt_queue_begin_on(ctx, graph->queue->name, &queue) != LT_OK) {
    LT_TRY(lt_queue_begin_on(ctx, graph->queue->name, &queue));
  }
  lt_status status = LT_CU(ctx, StreamEndCapture, queue->stream, &captured);
  lt_queue_close(queue);
  lt_unlock(LT_LOCK_GPU);
  if (status == LT_OK) {
    status = LT_CU(ctx, GraphInstantiateWithFlags, &graph->executable, captured, 0);
  }
  if (captured) lt_cu.GraphDestroy(captured);
  lt_gpu_leave();
  return status;
}

static void end_wanting(const lt_graph *graph, lt_wanting wanting) {
  for (lt_node *node = graph->holds.first; node; node = node->next) {
    if (!LT_OWNER(node, held, node)->is_written) continue;
    lt_uses *uses = &storage_at(node)->uses;
    if (uses->wanting == wanting) uses->wanting = LT_WANTS_NOTHING;
  }
}

lt_status lt_graph_end(lt_context *ctx) {
  lt_graph *graph = ctx->capture;
  ctx->capture = NULL;
  lt_status status = graph->queue ? instantiate(ctx, graph) : LT_OK;
  if (graph->queue) captures[graph->device]--;
  graph->queue = NULL;
  end_wanting(graph, LT_WANTS_END_OF_CAPTURE);
  lt_chores_resume();
  return status;
}

static lt_status set_generator(lt_context *ctx, const lt_graph *graph, lt_queue *queue) {
  uint64_t first_stream = lt_random_take_streams(ctx, graph->draws);
  uint64_t words[] = {ctx->generator.seed, first_stream};
  LT_TRY(lt_queue_access(ctx, queue, (lt_access){graph->generator, true}));
  /* Unlike a copy, these need no memory of ours to outlast the call. */
  for (size_t half = 0; half < 4; half++) {
    LT_TRY(LT_CU(ctx, MemsetD32Async, lt_device_pointer(graph->generator->data + 4 * half),
                 (uint32_t)(words[half / 2] >> half % 2 * 32), 1, queue->stream));
  }
  return LT_OK;
}

static lt_status launch(lt_context *ctx, const lt_graph *graph, lt_queue *queue) {
  for (lt_node *node = graph->holds.first; node; node = node->next) {
    const held *entry = LT_OWNER(node, held, node);
    lt_storage *storage = storage_at(node);
    if (!storage) continue;
    if (entry->is_input && storage->uses.wanting == LT_WANTS_REPLAY) {
      return lt_refuse_unwritten(ctx, &storage->uses);
    }
    LT_TRY(lt_queue_order_access(ctx, queue, (lt_access){storage, entry->is_written}));
  }
  if (graph->generator) LT_TRY(set_generator(ctx, graph, queue));
  else if (graph->draws) lt_random_take_streams(ctx, graph->draws);
  LT_TRY(LT_CU(ctx, GraphLaunch, graph->executable, queue->stream));
  end_wanting(graph, LT_WANTS_REPLAY);
  return LT_OK;
}

lt_status lt_graph_replay(lt_context *ctx, lt_graph *graph) {
  LT_TRY(lt_check_not_capturing(ctx, "a replay"));
  if (!graph->executable) return LT_OK;
  lt_status status = LT_OK;
  lt_node *refused = graph->holds.first;
  for (; refused; refused = refused->next) {
    if (storage_at(refused)) status = lt_storage_enter(ctx, storage_at(refused), 0);
    if (status != LT_OK) break;
  }
  lt_queue *queue;
  if (status == LT_OK) status = lt_queue_begin(ctx, graph->device, &queue);
  if (status == LT_OK) {
    uint64_t streams_used = ctx->generator.streams_used;
    status = launch(ctx, graph, queue);
    if (status != LT_OK) ctx->generator.streams_used = streams_used;
    lt_queue_end();
  }
  for (lt_node *node = graph->holds.first; node != refused; node = node->next) {
    if (storage_at(node)) lt_storage_leave(storage_at(node));
  }
  return status;
}

typedef struct remains {
  lt_device device;
  CUgraphExec executable;
} remains;

static void destroy_executable(void *argument) {
  const remains *left = argument;
  if (lt_gpu_enter(NULL, left->device) != LT_OK) return;
  lt_cu.GraphExecDestroy(left->executable);
  lt_gpu_leave();
}

void lt_graph_free(lt_context *ctx, lt_graph *graph) {
  remains left = {graph->device, graph->executable};
  if (left.executable) lt_after_capture(destroy_executable, &left, sizeof left);
  while (graph->holds.first) let_go(ctx, graph, LT_OWNER(graph->holds.first, held, node));
  if (graph->generator) lt_storage_release(ctx, graph->generator);
  free(graph);
}
