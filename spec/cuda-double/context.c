/* Contexts, and each thread's stack of them. */
#include "capture.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MAX_DEPTH = 64 };

typedef struct {
  uint64_t id; /* unlike a pthread_t, never reused */
  size_t depth;
  CUcontext stack[MAX_DEPTH];
} thread_state;

struct thread_stream {
  stream stream;
  uint64_t thread_id;
  thread_stream *next;
};

static context primaries[MAX_DEVICES];
static pthread_key_t thread_key;

__attribute__((constructor)) static void create_thread_key(void) {
  if (pthread_key_create(&thread_key, free) != 0) abort();
}

static thread_state *this_thread(void) {
  static atomic_uint_fast64_t threads_seen;
  thread_state *thread = pthread_getspecific(thread_key);
  if (thread) return thread;
  thread = heap_zeroed(sizeof *thread);
  thread->id = ++threads_seen;
  if (pthread_setspecific(thread_key, thread) != 0) abort();
  return thread;
}

static CUcontext current_handle(void) {
  const thread_state *thread = this_thread();
  return thread->depth ? thread->stack[thread->depth - 1] : NULL;
}

static CUresult check_room_to_push(void) {
  if (this_thread()->depth < MAX_DEPTH) return CUDA_SUCCESS;
  return VIOLATION(CUDA_ERROR_INVALID_VALUE, "%d contexts are pushed and not popped", MAX_DEPTH);
}

static void push(CUcontext handle) {
  thread_state *thread = this_thread();
  thread->stack[thread->depth++] = handle;
}

static CUresult pop(thread_state *thread, CUcontext *popped) {
  if (thread->depth == 0) return VIOLATION(CUDA_ERROR_INVALID_CONTEXT, "no context is current");
  thread->depth--;
  if (popped) *popped = thread->stack[thread->depth];
  return CUDA_SUCCESS;
}

uint64_t context_thread_id(void) { return this_thread()->id; }

context *context_current(void) { return handle_object(HANDLE_CONTEXT, current_handle()); }

CUresult context_find(CUcontext handle, context **found) {
  *found = handle_object(HANDLE_CONTEXT, handle);
  if (*found && (*found)->references > 0) return CUDA_SUCCESS;
  return VIOLATION(CUDA_ERROR_INVALID_CONTEXT, "%p is not a live context", (void *)handle);
}

CUresult context_find_current(context **found) {
  if (!current_handle()) return VIOLATION(CUDA_ERROR_INVALID_CONTEXT, "no context is current");
  *found = context_current();
  if (*found && (*found)->references > 0) return CUDA_SUCCESS;
  return VIOLATION(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the current context is destroyed");
}

CUresult context_check_owner(const resource *owned, const char *what, const void *handle) {
  if (owned->owner == context_current()) return CUDA_SUCCESS;
  return VIOLATION(CUDA_ERROR_INVALID_CONTEXT, "%s %p belongs to another context", what, handle);
}

static CUresult find_given_or_current(CUcontext handle, context **found) {
  return handle ? context_find(handle, found) : context_find_current(found);
}

stream *context_thread_stream(context *owner) {
  uint64_t id = this_thread()->id;
  for (thread_stream *known = owner->thread_streams; known; known = known->next)
    if (known->thread_id == id) return &known->stream;
  thread_stream *added = heap_zeroed(sizeof *added);
  *added = (thread_stream){
      {.resource.owner = owner, .kind = STREAM_BLOCKING}, id, owner->thread_streams};
  owner->thread_streams = added;
  return &added->stream;
}

static void open_context(context *opened, CUdevice device) {
  opened->handle = handle_open(HANDLE_CONTEXT, opened);
  opened->device = device;
  opened->legacy_stream = (stream){.resource.owner = opened, .kind = STREAM_LEGACY};
}

/* The driver would free what the context still owns, which would hide leaks from the exit check. */
static CUresult shut_down(context *ending, size_t resources) {
  if (resources > 0)
    return VIOLATION(CUDA_ERROR_ILLEGAL_STATE, "the context still owns resources: %zu", resources);
  if (capture_check_context_wait(ending) != CUDA_SUCCESS)
    return VIOLATION(CUDA_ERROR_ILLEGAL_STATE, "a stream of the context is still capturing");
  queue_run_context(ending);
  while (ending->thread_streams) {
    thread_stream *first = ending->thread_streams;
    ending->thread_streams = first->next;
    free(first);
  }
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *handle, CUdevice device) {
  ENTER(cuDevicePrimaryCtxRetain);
  REQUIRE(handle != NULL);
  TRY(device_check(device));
  context *primary = &primaries[device];
  if (!primary->handle) open_context(primary, device);
  primary->references++;
  *handle = primary->handle;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  ENTER(cuDevicePrimaryCtxRelease);
  TRY(device_check(device));
  context *primary = &primaries[device];
  if (primary->references == 0)
    return VIOLATION(CUDA_ERROR_INVALID_CONTEXT, "the context of device %d is not retained",
                     device);
  /* After a sticky error the caller had no way to release its resources first. */
  if (primary->references == 1 && injection_lasting_error() == CUDA_SUCCESS)
    TRY(shut_down(primary, ledger_unexcused(primary)));
  primary->references--;
  return CUDA_SUCCESS;
}

static CUresult create_context(CUcontext *handle, CUdevice device) {
  REQUIRE(handle != NULL);
  TRY(device_check(device));
  TRY(check_room_to_push());
  context *created = heap_zeroed(sizeof *created);
  open_context(created, device);
  created->references = 1;
  push(created->handle);
  *handle = created->handle;
  return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *handle, unsigned flags, CUdevice device) {
  ENTER(cuCtxCreate);
  REQUIRE(flags <= CU_CTX_FLAGS_MASK);
  return create_context(handle, device);
}

CUresult cuCtxCreate_v3(CUcontext *handle, CUexecAffinityParam *affinities, int affinity_count,
                        unsigned flags, CUdevice device) {
  ENTER(cuCtxCreate);
  REQUIRE(flags <= CU_CTX_FLAGS_MASK);
  if (affinities && affinity_count > 0) return CUDA_ERROR_NOT_SUPPORTED;
  return create_context(handle, device);
}

#if CUDA_VERSION >= 13000
CUresult cuCtxCreate(CUcontext *handle, CUctxCreateParams *options, unsigned flags,
                     CUdevice device) {
  ENTER(cuCtxCreate);
  REQUIRE(flags <= CU_CTX_FLAGS_MASK);
  if (options && (options->execAffinityParams || options->cigParams))
    return CUDA_ERROR_NOT_SUPPORTED;
  return create_context(handle, device);
}
#endif

CUresult cuCtxDestroy(CUcontext handle) {
  ENTER(cuCtxDestroy);
  context *ending;
  TRY(context_find(handle, &ending));
  if (ending == &primaries[ending->device])
    return VIOLATION(CUDA_ERROR_INVALID_CONTEXT, "a primary context cannot be destroyed");
  if (ending->resources > 0) TRY(injection_lasting_error());
  /* Excused resources count too, as they would outlive their owner. */
  TRY(shut_down(ending, ending->resources));
  if (current_handle() == handle) this_thread()->depth--;
  handle_close(handle);
  free(ending);
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *handle) {
  if (settings.skips_launches) return *handle = current_handle(), CUDA_SUCCESS;
  ENTER(cuCtxGetCurrent);
  REQUIRE(handle != NULL);
  *handle = current_handle();
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  ENTER(cuCtxSetCurrent);
  context *chosen;
  if (handle) TRY(context_find(handle, &chosen));
  if (current_handle()) this_thread()->depth--;
  if (handle) push(handle);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext handle) {
  if (settings.skips_launches && this_thread()->depth < MAX_DEPTH)
    return push(handle), CUDA_SUCCESS;
  ENTER(cuCtxPushCurrent);
  context *chosen;
  TRY(context_find(handle, &chosen));
  TRY(check_room_to_push());
  push(handle);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *popped) {
  thread_state *thread = this_thread();
  if (settings.skips_launches && thread->depth > 0) return pop(thread, popped);
  ENTER(cuCtxPopCurrent);
  return pop(thread, popped);
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext handle) {
  ENTER(cuCtxGetDevice);
  REQUIRE(device != NULL);
  context *asked;
  TRY(find_given_or_current(handle, &asked));
  *device = asked->device;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) { return cuCtxGetDevice_v2(device, NULL); }

CUresult cuCtxSynchronize_v2(CUcontext handle) {
  ENTER(cuCtxSynchronize);
  context *awaited;
  TRY(find_given_or_current(handle, &awaited));
  TRY(capture_check_context_wait(awaited));
  return queue_run_context(awaited);
}

CUresult cuCtxSynchronize(void) { return cuCtxSynchronize_v2(NULL); }
