/* A stand-in for libcuda.so.1 that does the least the driver's contract promises: work runs as
 * late as it may, device memory faults on the CPU, and misuse fails the process.
 *
 * One lock covers all state. Entry points take it with ENTER, the control API with double_lock,
 * and everything else declared here expects it held. To add an entry point, give it a row in
 * entry_points.def and start its definition with ENTER. */
#ifndef CUDA_DOUBLE_H
#define CUDA_DOUBLE_H

#include "control.h"

#include <cuda.h>

/* Signatures that only some versions of cuda.h declare. */
CUresult cuCtxCreate_v2(CUcontext *pctx, unsigned flags, CUdevice dev);
CUresult cuCtxCreate_v3(CUcontext *pctx, CUexecAffinityParam *paramsArray, int numParams,
                        unsigned flags, CUdevice dev);
CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext ctx);
CUresult cuCtxSynchronize_v2(CUcontext ctx);
CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset,
                            size_t *paramSize);

/* From cudaGL.h, which would need OpenGL's headers. */
#define cuGLGetDevices cuGLGetDevices_v2
CUresult cuGLGetDevices(unsigned *count, CUdevice *devices, unsigned room, unsigned which);
CUresult cuGraphicsGLRegisterBuffer(CUgraphicsResource *handle, unsigned id, unsigned flags);
CUresult cuGraphicsGLRegisterImage(CUgraphicsResource *handle, unsigned id, unsigned target,
                                   unsigned flags);

#pragma GCC visibility push(hidden)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define TRY(call)                                                                                  \
  do {                                                                                             \
    CUresult try_result = (call);                                                                  \
    if (try_result != CUDA_SUCCESS) return try_result;                                             \
  } while (0)

/* An argument check, reported by its own text. */
#define REQUIRE(condition)                                                                         \
  do {                                                                                             \
    if (!(condition)) return VIOLATION(CUDA_ERROR_INVALID_VALUE, "requires %s", #condition);       \
  } while (0)

/* Records and prints a misuse, and evaluates to `code`. */
#define VIOLATION(code, ...) (violation_record(__VA_ARGS__), (code))

/* call.c */

/* Each level includes those before it. */
typedef enum {
  NEEDS_NOTHING,
  NEEDS_DRIVER, /* not shut down, and not in a child forked after cuInit */
  NEEDS_INIT,
  NEEDS_HEALTH, /* no sticky error */
  NEEDS_CONTEXT
} requirement;

typedef enum {
#define ENTRY_POINT(name, since, needs) ENTRY_##name,
#include "cublas/entry_points.def"
#include "entry_points.def"
#undef ENTRY_POINT
  ENTRY_COUNT,
  ENTRY_ANY,
  ENTRY_UNKNOWN
} entry_point;

/* Holds the lock until the enclosing function returns. */
#define ADMIT_ENTRY(entry)                                                                         \
  __attribute__((cleanup(call_leave))) const CUresult admission = call_enter(entry)

/* Also returns early if the call is refused. */
#define ENTER(name)                                                                                \
  ADMIT_ENTRY(ENTRY_##name);                                                                       \
  if (admission != CUDA_SUCCESS) return admission

CUresult call_enter(entry_point entry);
void call_leave(const CUresult *admission);
const char *call_name(void);
bool call_is_in_forked_child(void);
entry_point entry_point_named(const char *name);
void double_lock(void);
void double_unlock(void);

/* settings.c */

enum { MAX_DEVICES = 16, MAX_PITCH = INT32_MAX };

typedef struct {
  int device_count, driver_version, gl_device;
  size_t device_memory;
  bool skips_launches;
} double_settings;

extern double_settings settings;

/* heap.c: the stand-in's own bookkeeping, which aborts when memory runs out. */

void *heap_zeroed(size_t size);
/* Returns `array` with room for one element more than `count`. */
void *heap_grow(void *array, size_t *capacity, size_t count, size_t element_size);

/* errors.c */

bool error_is_sticky(CUresult code);

/* injection.c */

CUresult injection_apply(entry_point entry, requirement needs);
/* The sticky error or DEINITIALIZED in force, or success. */
CUresult injection_lasting_error(void);
/* Queued work is dropped from now on. */
void injection_start_lasting_error(CUresult code);
/* Whether a spec asked for this code from this entry point by name. */
bool injection_is_aimed(entry_point entry, CUresult code);

/* violation.c */

__attribute__((format(printf, 1, 2))) void violation_record(const char *format, ...);
void violation_forget_all(void);
/* Prints the unacknowledged violations, and returns whether there are any. */
bool violation_print_report(void);

/* handle.c: handles are never reused, so a stale one is always noticed. */

typedef enum {
  HANDLE_CONTEXT,
  HANDLE_STREAM,
  HANDLE_EVENT,
  HANDLE_MODULE,
  HANDLE_FUNCTION,
  HANDLE_GRAPH,
  HANDLE_EXECUTABLE_GRAPH,
  HANDLE_GRAPHICS,
  HANDLE_ARRAY,
  HANDLE_BLAS
} handle_kind;

void *handle_open(handle_kind kind, void *object);
void *handle_object(handle_kind kind, const void *handle); /* NULL unless open and of that kind */
void handle_close(const void *handle);

/* ledger.c */

typedef struct context context;

typedef enum {
  RESOURCE_DEVICE_MEMORY,
  RESOURCE_PINNED_MEMORY,
  RESOURCE_REGISTRATION,
  RESOURCE_EVENT,
  RESOURCE_STREAM,
  RESOURCE_MODULE,
  RESOURCE_GRAPH,
  RESOURCE_BLAS_HANDLE,
  RESOURCE_GRAPHICS,
  RESOURCE_KINDS
} resource_kind;

/* The part common to everything that a caller must give back. */
typedef struct {
  resource_kind kind;
  context *owner;
  size_t size;
  uint64_t era; /* those of earlier eras are excused from the leak check */
} resource;

resource ledger_add(resource_kind kind, context *owner, size_t size);
void ledger_remove(const resource *entry);
size_t ledger_bytes(resource_kind kind);
size_t ledger_unexcused(const context *owner);
void ledger_excuse_live(void);
/* Prints the leaks, and returns whether there are any. */
bool ledger_print_report(void);

/* block.c: the address ranges that the driver knows. */

typedef struct {
  resource resource;
  uintptr_t address;
  uint64_t serial; /* unlike the address, never reused */
  bool is_read_only;
  bool is_freed;       /* in quarantine: still listed, so that a use is reported as such */
  size_t queued_uses;  /* by work that has not run */
  unsigned char *data; /* device memory: where the bytes really are */
  bool *is_poisoned;   /* device memory: per chunk of data */
} block;

size_t page_size(void);
/* With an inaccessible range of its own. NULL if the address space is exhausted. */
block *block_reserve(resource_kind kind, size_t size, size_t misalignment);
block *block_insert(resource_kind kind, uintptr_t address, size_t size);
/* The lowest block, freed or not, that shares a byte with the range. */
block *block_overlapping(uintptr_t address, size_t size);
bool block_contains(const block *memory, uintptr_t address, size_t size);
/* The block that starts at `address`, if it may be released now. */
CUresult block_to_release(resource_kind kind, uintptr_t address, block **found);
void block_release(block *memory);

/* device_memory.c */

/* The live block of `device` that holds the whole range. */
CUresult device_memory_find(CUdevice device, uintptr_t address, size_t size, block **found);
/* Where the CPU can reach a range of a device block. */
unsigned char *device_memory_bytes(block *memory, uintptr_t address, size_t size);

/* On the current context's device. */
CUresult device_memory_allocate(size_t size, block **out);
void device_memory_release(block *memory);

/* graphics.c */

/* Where the rows of a mapped texture lie. */
CUresult graphics_locate_array(CUarray array, CUdeviceptr *address, size_t *pitch);

/* queue.c */

/* Numbers operations in the order of submission. 0 is an operation that is always complete. */
typedef uint64_t ticket;

typedef enum { STREAM_LEGACY, STREAM_BLOCKING, STREAM_NON_BLOCKING } stream_kind;

typedef struct capture capture;
/* Numbers the work of a capture. 0 is its start. */
typedef size_t node_number;

typedef struct {
  resource resource; /* built-in streams have an owner, but are not in the ledger */
  stream_kind kind;
  ticket last;
  unsigned polls;
  capture *capture; /* NULL unless its work is being captured */
  node_number last_node;
} stream;

typedef struct {
  void (*run)(void *arguments);
  void *arguments;    /* from the heap; the queue frees it */
  size_t size;        /* of the arguments, which a graph copies for each launch */
  block *const *uses; /* copied; these cannot be released until the work has run */
  size_t use_count;
  size_t *users; /* NULL, or a count that includes this work until it has run */
} work;

ticket queue_submit(stream *target, const work *job);
/* Adds a point to the stream that is reached after all before it, and after `also_after`. */
ticket queue_mark(stream *target, ticket also_after);
/* What a host that synchronises with the stream waits for. */
ticket queue_tail(stream *target);
bool queue_is_pending(ticket asked);
/* Runs that operation and what it depends on, and nothing else. Fails if a kernel faults. */
CUresult queue_run(ticket goal);
CUresult queue_run_context(const context *owner);
/* NOT_READY until `polls`, which this counts, shows that the caller is waiting in a loop. */
CUresult queue_poll(ticket goal, unsigned *polls);
void queue_discard(void);

/* device.c */

enum {
  MAX_THREADS = 1024,
  MAX_BLOCK_Z = 64,
  MAX_GRID_X = INT32_MAX,
  MAX_GRID_YZ = 65535,
  DEFAULT_SHARED = 48 << 10 /* bytes for a block that has not opted in to more */
};

CUresult device_check(CUdevice device);
/* 90 for sm_90. */
int device_architecture(CUdevice device);
size_t device_max_shared(CUdevice device);

/* context.c */

typedef struct thread_stream thread_stream;

struct context {
  CUcontext handle;
  CUdevice device;
  size_t references; /* at 0, a primary context is inactive */
  size_t resources;
  size_t resources_of_era; /* those among them that were made in `era` */
  uint64_t era;
  stream legacy_stream;
  thread_stream *thread_streams;
};

CUresult context_find(CUcontext handle, context **found);
CUresult context_find_current(context **found);
/* Never NULL in an entry point that NEEDS_CONTEXT. */
context *context_current(void);
/* A violation unless the resource belongs to the current context. */
CUresult context_check_owner(const resource *owned, const char *what, const void *handle);
uint64_t context_thread_id(void);
stream *context_thread_stream(context *owner);

/* stream.c */

CUresult stream_find(CUstream handle, stream **found);
/* As stream_find, but fails if a capture makes the stream unusable. */
CUresult stream_find_usable(CUstream handle, stream **found);
/* As stream_find_usable, for a stream that must belong to the current context. */
CUresult stream_find_for_work(CUstream handle, stream **found);
/* Queues the work, or adds it to the stream's capture. */
void stream_submit(stream *target, const work *job);

#pragma GCC visibility pop

#endif
