/* What belongs to one caller, such as a Lua state. One thread uses a context at a time. */
#ifndef LT_CONTEXT_H
#define LT_CONTEXT_H

#include "core/common.h"
#include "core/list.h"
#include "core/recycler.h"

#include <stdatomic.h>

/* A context's part of a device's counts. Other threads only read it. */
typedef struct lt_tally {
  _Atomic int64_t allocated, storages;
} lt_tally;

typedef struct lt_generator {
  uint64_t seed, streams_used;
  bool is_chosen;
  unsigned seeded_at; /* one more than the fork depth at which the system gave the seed */
} lt_generator;

/* Names one GPU stream, and no later one. A device's ordinal names its default stream. */
typedef uint64_t lt_stream;
typedef struct lt_graph lt_graph;
typedef struct lt_fusion lt_fusion;
typedef struct lt_quota lt_quota;

struct lt_context {
  bool is_open;
  bool is_hosts;          /* made by luatensor_open_context */
  lt_graph *capture;      /* takes all of this context's GPU work, if it is set */
  lt_fusion *fusion;      /* what has been recorded, while a fused call is open */
  lt_fusion *fusion_room; /* the same, but kept between calls */
  lt_quota *quota;        /* a sandbox's */
  lt_list sites;          /* see site.h */
  lt_list shares;         /* the unused tokens of a sandbox; guarded by LT_LOCK_SHARES */
  lt_generator generator;
  lt_recycler small_storages;
  lt_node in_budget;
  lt_tally tallies[1 + LT_MAX_GPUS];   /* from LT_CPU on */
  lt_stream streams[LT_MAX_GPUS];      /* the current ones, or 0 for the default */
  lt_stream host_streams[LT_MAX_GPUS]; /* current while no other is chosen, or 0 */
  char message[1024];                  /* why the last failing call failed */
};

void lt_context_open(lt_context *ctx);

/* Makes a borrowed stream, or 0, the default for a device, and closes the one before. */
void lt_context_set_host_stream(lt_context *ctx, lt_device device, lt_stream stream);

/* The context still serves afterwards, but caches nothing. The last one to close gives every cached
 * block and driver object back. */
void lt_context_close(lt_context *ctx);

/* Does that again if no context is open, for a release that has outlived them all. */
void lt_contexts_tidy(void);

/* `ctx` is NULL where nobody can be told, as in a release. */
void lt_set_message(lt_context *ctx, const char *format, ...) LT_PRINTF(2) __attribute__((cold));

#define lt_fail(ctx, status, ...) (lt_set_message(ctx, __VA_ARGS__), status)
#define lt_refuse(ctx, ...) lt_fail(ctx, LT_ERROR_ARGUMENT, __VA_ARGS__)

#endif
