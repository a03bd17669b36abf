/* A Lua module that plays someone else's CUDA code in specs, on the stand-in or a real driver.
 *
 * Pointers and handles are lightuserdata; a stream may also be 1 (legacy) or 2 (per-thread).
 * A failed driver call raises "cuMemFree: CUDA_ERROR_INVALID_VALUE (1)". Calls run in the current
 * context. When there is none they borrow a primary one, that of their device pointer or else of
 * device 0, and leave none current. */
#include "../cuda-double/control.h"

#include <cuda.h>
#include <dlfcn.h>
#include <lauxlib.h>
#include <lua.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* The name cuCtxCreate has another signature in each major version of cuda.h. */
CUresult cuCtxCreate_v2(CUcontext *pctx, unsigned flags, CUdevice dev);

/* clang-format off */
#define DRIVER_FUNCTIONS(X)                                                                        \
  X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuGetProcAddress) X(cuDeviceGetCount)        \
  X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) X(cuCtxCreate_v2) X(cuCtxDestroy)       \
  X(cuCtxGetCurrent) X(cuCtxSetCurrent) X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuCtxGetDevice)   \
  X(cuCtxSynchronize) X(cuMemAlloc) X(cuMemFree) X(cuMemGetInfo) X(cuMemAllocHost)                 \
  X(cuMemFreeHost) X(cuMemHostRegister) X(cuMemHostUnregister) X(cuPointerGetAttribute)            \
  X(cuPointerGetAttributes) X(cuMemcpy) X(cuMemcpyAsync) X(cuMemcpyHtoD) X(cuMemcpyDtoH)           \
  X(cuMemcpy2DAsync) X(cuMemcpyPeerAsync) X(cuMemsetD8Async) X(cuMemsetD16Async)                   \
  X(cuMemsetD32Async) X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamQuery) \
  X(cuStreamWaitEvent) X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventSynchronize)   \
  X(cuEventQuery)

#define CONTROL_FUNCTIONS(X)                                                                       \
  X(cuda_double_inject) X(cuda_double_injection_fired) X(cuda_double_clear_injections)             \
  X(cuda_double_calls) X(cuda_double_live) X(cuda_double_excuse_leaks) X(cuda_double_queued)       \
  X(cuda_double_take_violations)
/* clang-format on */

/* Passing through a second macro turns a name into the versioned one that cuda.h maps it to. */
#define QUOTED(symbol) #symbol
#define DECLARE(name) __typeof__(name) *(name);
#define RESOLVE(name) resolve(library, QUOTED(name), &driver.name, &missing);

enum { MAX_DEVICES = 16 };

static struct {
  DRIVER_FUNCTIONS(DECLARE)
  CONTROL_FUNCTIONS(DECLARE)
} driver;

static char load_failure[256];
static bool is_double;
static atomic_bool is_initialized, borrows_contexts = true;
static atomic_int deletions;

static pthread_mutex_t primaries_lock = PTHREAD_MUTEX_INITIALIZER;
static CUcontext primaries[MAX_DEVICES];

/* Loading */

static void resolve(void *library, const char *name, void *function, const char **missing) {
  void *symbol = dlsym(library, name);
  memcpy(function, &symbol, sizeof symbol);
  if (!symbol) *missing = name;
}

static void load_driver(void) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE);
  if (!library) {
    snprintf(load_failure, sizeof load_failure, "%s", dlerror());
    return;
  }
  const char *missing = NULL;
  DRIVER_FUNCTIONS(RESOLVE)
  if (missing) snprintf(load_failure, sizeof load_failure, "libcuda.so.1 lacks %s", missing);
  CONTROL_FUNCTIONS(RESOLVE)
  is_double = !missing;
}

static bool is_loaded(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_driver);
  return load_failure[0] == '\0';
}

static void need_library(lua_State *L) {
  if (!is_loaded()) luaL_error(L, "%s", load_failure);
}

static CUresult initialize(void) {
  CUresult result = is_initialized ? CUDA_SUCCESS : driver.cuInit(0);
  if (result == CUDA_SUCCESS) is_initialized = true;
  return result;
}

static void check(lua_State *L, const char *call, CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char *name = NULL;
  driver.cuGetErrorName(result, &name);
  luaL_error(L, "%s: %s (%d)", call, name ? name : "unknown code", (int)result);
}

static void need_driver(lua_State *L) {
  need_library(L);
  check(L, "cuInit", initialize());
}

#define CALL(L, name, ...) (need_driver(L), check(L, #name, driver.name(__VA_ARGS__)))

/* Borrowing a context */

static CUresult primary_context(int device, CUcontext *context) {
  if (device < 0 || device >= MAX_DEVICES) return CUDA_ERROR_INVALID_DEVICE;
  CUresult result = CUDA_SUCCESS;
  pthread_mutex_lock(&primaries_lock);
  if (!primaries[device]) result = driver.cuDevicePrimaryCtxRetain(&primaries[device], device);
  *context = primaries[device];
  pthread_mutex_unlock(&primaries_lock);
  return result;
}

static void push_primary_context(lua_State *L, int device) {
  CUcontext context = NULL;
  need_driver(L);
  check(L, "cuDevicePrimaryCtxRetain", primary_context(device, &context));
  CALL(L, cuCtxPushCurrent, context);
}

static bool is_device_memory(CUdeviceptr address, int *device) {
  unsigned type = 0;
  CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                      CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  void *values[] = {&type, device};
  return address && driver.cuPointerGetAttributes(2, attributes, values, address) == CUDA_SUCCESS &&
         type == CU_MEMORYTYPE_DEVICE;
}

/* Returns whether it pushed a context. */
static bool borrow_context(lua_State *L, CUdeviceptr first, CUdeviceptr second) {
  CUcontext current;
  CALL(L, cuCtxGetCurrent, &current);
  if (current || !borrows_contexts) return false;
  int device = 0;
  bool is_placed = is_device_memory(first, &device) || is_device_memory(second, &device);
  push_primary_context(L, is_placed ? device : 0);
  return true;
}

static CUresult give_context_back(bool is_borrowed, CUresult result) {
  CUcontext popped;
  if (is_borrowed) driver.cuCtxPopCurrent(&popped);
  return result;
}

/* The arguments must not raise, or the borrowed context would stay current. */
#define CALL_NEAR(L, first, second, name, ...)                                                     \
  do {                                                                                             \
    bool is_borrowed = borrow_context(L, first, second);                                           \
    check(L, #name, give_context_back(is_borrowed, driver.name(__VA_ARGS__)));                     \
  } while (0)

#define CALL_IN_CONTEXT(L, name, ...)                                                              \
  do {                                                                                             \
    bool is_borrowed = borrow_context(L, 0, 0);                                                    \
    check(L, #name, give_context_back(is_borrowed, driver.name(__VA_ARGS__)));                     \
  } while (0)

/* Arguments and results */

static size_t check_size(lua_State *L, int index) {
  lua_Integer size = luaL_checkinteger(L, index);
  luaL_argcheck(L, size >= 0, index, "negative");
  return (size_t)size;
}

static void *check_pointer(lua_State *L, int index) {
  if (lua_type(L, index) == LUA_TNUMBER) return (void *)(uintptr_t)check_size(L, index);
  luaL_checktype(L, index, LUA_TLIGHTUSERDATA);
  return lua_touserdata(L, index);
}

static void *opt_pointer(lua_State *L, int index) {
  return lua_isnoneornil(L, index) ? NULL : check_pointer(L, index);
}

static CUdeviceptr check_address(lua_State *L, int index) {
  return (uintptr_t)check_pointer(L, index);
}

static bool is_mode(lua_State *L, int index, const char *usual, const char *other) {
  const char *const modes[] = {usual, other, NULL};
  return luaL_checkoption(L, index, usual, modes) == 1;
}

static int push_pointer(lua_State *L, void *pointer) {
  if (pointer) lua_pushlightuserdata(L, pointer);
  else lua_pushnil(L);
  return 1;
}

static int push_integer(lua_State *L, int64_t value) {
  lua_pushinteger(L, (lua_Integer)value);
  return 1;
}

static int push_boolean(lua_State *L, bool value) {
  lua_pushboolean(L, value);
  return 1;
}

static int push_readiness(lua_State *L, const char *call, CUresult result) {
  if (result != CUDA_ERROR_NOT_READY) check(L, call, result);
  return push_boolean(L, result == CUDA_SUCCESS);
}

static void set_integer(lua_State *L, const char *key, size_t value) {
  lua_pushinteger(L, (lua_Integer)value);
  lua_setfield(L, -2, key);
}

static void set_functions(lua_State *L, const luaL_Reg *functions) {
  for (; functions->name; functions++) {
    lua_pushcfunction(L, functions->func);
    lua_setfield(L, -2, functions->name);
  }
}

/* The driver */

/* is_available() -> true | false, reason */
static int l_is_available(lua_State *L) {
  CUresult result = is_loaded() ? initialize() : CUDA_ERROR_NOT_FOUND;
  lua_pushboolean(L, result == CUDA_SUCCESS);
  if (result == CUDA_SUCCESS) return 1;
  if (is_loaded()) lua_pushfstring(L, "cuInit gave %d", (int)result);
  else lua_pushstring(L, load_failure);
  return 2;
}

static int l_driver_version(lua_State *L) {
  int version;
  CALL(L, cuDriverGetVersion, &version);
  return push_integer(L, version);
}

static int l_device_count(lua_State *L) {
  int count;
  CALL(L, cuDeviceGetCount, &count);
  return push_integer(L, count);
}

/* proc_address(name, version) -> pointer | nil */
static int l_proc_address(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  int version = (int)luaL_checkinteger(L, 2);
  void *address;
  CALL(L, cuGetProcAddress, name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
  return push_pointer(L, address);
}

/* Contexts */

/* primary_context([device]) -> context, retained once however often it is asked for */
static int l_primary_context(lua_State *L) {
  int device = (int)luaL_optinteger(L, 1, 0);
  CUcontext context = NULL;
  need_driver(L);
  check(L, "cuDevicePrimaryCtxRetain", primary_context(device, &context));
  return push_pointer(L, context);
}

/* release_primary_context([device]) gives up this module's reference, if it has one */
static int l_release_primary_context(lua_State *L) {
  lua_Integer device = luaL_optinteger(L, 1, 0);
  luaL_argcheck(L, device >= 0 && device < MAX_DEVICES, 1, "no such device");
  CUresult result = CUDA_SUCCESS;
  pthread_mutex_lock(&primaries_lock);
  if (primaries[device]) result = driver.cuDevicePrimaryCtxRelease((CUdevice)device);
  if (result == CUDA_SUCCESS) primaries[device] = NULL;
  pthread_mutex_unlock(&primaries_lock);
  check(L, "cuDevicePrimaryCtxRelease", result);
  return 0;
}

/* create_context([device]) -> a context of the host's own, not yet current */
static int l_create_context(lua_State *L) {
  CUdevice device = (CUdevice)luaL_optinteger(L, 1, 0);
  CUcontext context;
  CALL(L, cuCtxCreate_v2, &context, 0, device);
  CALL(L, cuCtxPopCurrent, &context);
  return push_pointer(L, context);
}

static int l_destroy_context(lua_State *L) {
  CALL(L, cuCtxDestroy, check_pointer(L, 1));
  return 0;
}

static int l_push_context(lua_State *L) {
  CALL(L, cuCtxPushCurrent, check_pointer(L, 1));
  return 0;
}

static int l_pop_context(lua_State *L) {
  CUcontext popped;
  CALL(L, cuCtxPopCurrent, &popped);
  return push_pointer(L, popped);
}

/* set_context(context | nil) replaces the top of the stack */
static int l_set_context(lua_State *L) {
  CALL(L, cuCtxSetCurrent, opt_pointer(L, 1));
  return 0;
}

/* current_context() -> context, device | nil */
static int l_current_context(lua_State *L) {
  CUcontext current;
  CUdevice device;
  CALL(L, cuCtxGetCurrent, &current);
  push_pointer(L, current);
  if (!current) return 1;
  CALL(L, cuCtxGetDevice, &device);
  return 1 + push_integer(L, device);
}

/* borrow_contexts(false) lets calls reach the driver with no context current */
static int l_borrow_contexts(lua_State *L) {
  luaL_checktype(L, 1, LUA_TBOOLEAN);
  borrows_contexts = lua_toboolean(L, 1);
  return 0;
}

/* For a call whose optional device argument overrides the current context. */
static bool enter_device(lua_State *L, int index) {
  if (lua_isnoneornil(L, index)) return borrow_context(L, 0, 0);
  push_primary_context(L, (int)luaL_checkinteger(L, index));
  return true;
}

/* synchronize([device]) */
static int l_synchronize(lua_State *L) {
  bool is_borrowed = enter_device(L, 1);
  check(L, "cuCtxSynchronize", give_context_back(is_borrowed, driver.cuCtxSynchronize()));
  return 0;
}

/* Memory */

/* alloc(nbytes, [device]) -> pointer */
static int l_alloc(lua_State *L) {
  size_t size = check_size(L, 1);
  CUdeviceptr address;
  bool is_borrowed = enter_device(L, 2);
  check(L, "cuMemAlloc", give_context_back(is_borrowed, driver.cuMemAlloc(&address, size)));
  return push_pointer(L, (void *)(uintptr_t)address);
}

/* Neither this nor the deleter waits for queued work, so the stand-in sees an early release. */
static int l_free(lua_State *L) {
  CUdeviceptr address = check_address(L, 1);
  CALL_NEAR(L, address, 0, cuMemFree, address);
  return 0;
}

/* Works on any thread and under any context. */
static void delete_device_memory(void *pointer) {
  CUdeviceptr address = (uintptr_t)pointer;
  CUcontext owner;
  deletions++;
  if (!is_loaded()) return;
  bool is_pushed =
      driver.cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, address) == CUDA_SUCCESS &&
      driver.cuCtxPushCurrent(owner) == CUDA_SUCCESS;
  give_context_back(is_pushed, driver.cuMemFree(address));
}

/* deletions() -> how often the deleter has run in this process */
static int l_deletions(lua_State *L) { return push_integer(L, deletions); }

static void *run_deleter(void *pointer) {
  delete_device_memory(pointer);
  return NULL;
}

/* delete_on_thread(pointer) runs the deleter on a new thread, and waits for it */
static int l_delete_on_thread(lua_State *L) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, run_deleter, check_pointer(L, 1)) != 0)
    return luaL_error(L, "cannot start a thread");
  pthread_join(thread, NULL);
  return 0;
}

/* memory_info([device]) -> free bytes, total bytes */
static int l_memory_info(lua_State *L) {
  size_t available, total;
  bool is_borrowed = enter_device(L, 1);
  check(L, "cuMemGetInfo", give_context_back(is_borrowed, driver.cuMemGetInfo(&available, &total)));
  push_integer(L, (int64_t)available);
  return 1 + push_integer(L, (int64_t)total);
}

static int l_alloc_pinned(lua_State *L) {
  size_t size = check_size(L, 1);
  void *pointer;
  CALL_IN_CONTEXT(L, cuMemAllocHost, &pointer, size);
  return push_pointer(L, pointer);
}

static int l_free_pinned(lua_State *L) {
  void *pointer = check_pointer(L, 1);
  CALL_IN_CONTEXT(L, cuMemFreeHost, pointer);
  return 0;
}

/* register(pointer, nbytes, ["readonly"]) */
static int l_register(lua_State *L) {
  void *pointer = check_pointer(L, 1);
  size_t size = check_size(L, 2);
  unsigned flags = CU_MEMHOSTREGISTER_PORTABLE;
  if (is_mode(L, 3, "writable", "readonly")) flags |= CU_MEMHOSTREGISTER_READ_ONLY;
  CALL_IN_CONTEXT(L, cuMemHostRegister, pointer, size, flags);
  return 0;
}

static int l_unregister(lua_State *L) {
  void *pointer = check_pointer(L, 1);
  CALL_IN_CONTEXT(L, cuMemHostUnregister, pointer);
  return 0;
}

/* describe(pointer) -> {type = "device" | "host", device, context, start, size} | nil */
static int l_describe(lua_State *L) {
  CUdeviceptr address = check_address(L, 1), start = 0;
  unsigned type = 0;
  int device = 0;
  CUcontext context = NULL;
  size_t size = 0;
  CUpointer_attribute attributes[] = {
      CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
      CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
      CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  void *values[] = {&type, &device, &context, &start, &size};
  CALL(L, cuPointerGetAttributes, sizeof values / sizeof *values, attributes, values, address);
  if (type == 0) return push_pointer(L, NULL);
  lua_newtable(L);
  lua_pushstring(L, type == CU_MEMORYTYPE_DEVICE ? "device" : "host");
  lua_setfield(L, -2, "type");
  push_pointer(L, context);
  lua_setfield(L, -2, "context");
  push_pointer(L, (void *)(uintptr_t)start);
  lua_setfield(L, -2, "start");
  set_integer(L, "device", (size_t)device);
  set_integer(L, "size", size);
  return 1;
}

/* Work */

/* render(pointer, count, value, [element_size], [stream]) fills elements of 1 (the default), 2 or
 * 4 bytes on the legacy stream, and does not wait */
static int l_render(lua_State *L) {
  CUdeviceptr address = check_address(L, 1);
  size_t count = check_size(L, 2);
  unsigned value = (unsigned)luaL_checkinteger(L, 3);
  CUstream stream = opt_pointer(L, 5);
  switch (luaL_optinteger(L, 4, 1)) {
  case 1: CALL_NEAR(L, address, 0, cuMemsetD8Async, address, value, count, stream); break;
  case 2: CALL_NEAR(L, address, 0, cuMemsetD16Async, address, value, count, stream); break;
  case 4: CALL_NEAR(L, address, 0, cuMemsetD32Async, address, value, count, stream); break;
  default: return luaL_argerror(L, 4, "must be 1, 2 or 4");
  }
  return 0;
}

/* upload(pointer, string): like any pageable upload, it may still be pending on return */
static int l_upload(lua_State *L) {
  CUdeviceptr address = check_address(L, 1);
  size_t size;
  const char *bytes = luaL_checklstring(L, 2, &size);
  CALL_NEAR(L, address, 0, cuMemcpyHtoD, address, bytes, size);
  return 0;
}

/* download(pointer, nbytes) -> string, read in the order of the legacy stream */
static int l_download(lua_State *L) {
  CUdeviceptr address = check_address(L, 1);
  size_t size = check_size(L, 2);
  char *bytes = lua_newuserdata(L, size);
  CALL_NEAR(L, address, 0, cuMemcpyDtoH, bytes, address, size);
  lua_pushlstring(L, bytes, size);
  return 1;
}

/* copy(to, from, nbytes), between any two kinds of memory */
static int l_copy(lua_State *L) {
  CUdeviceptr to = check_address(L, 1), from = check_address(L, 2);
  size_t size = check_size(L, 3);
  CALL_NEAR(L, to, from, cuMemcpy, to, from, size);
  return 0;
}

/* copy_async(to, from, nbytes, [stream]) */
static int l_copy_async(lua_State *L) {
  CUdeviceptr to = check_address(L, 1), from = check_address(L, 2);
  size_t size = check_size(L, 3);
  CUstream stream = opt_pointer(L, 4);
  CALL_NEAR(L, to, from, cuMemcpyAsync, to, from, size, stream);
  return 0;
}

/* copy_2d_async(to, to_pitch, from, from_pitch, width, height, [stream]) */
static int l_copy_2d_async(lua_State *L) {
  CUDA_MEMCPY2D area = {
      .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
      .dstDevice = check_address(L, 1),
      .dstPitch = check_size(L, 2),
      .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
      .srcDevice = check_address(L, 3),
      .srcPitch = check_size(L, 4),
      .WidthInBytes = check_size(L, 5),
      .Height = check_size(L, 6),
  };
  CUstream stream = opt_pointer(L, 7);
  CALL_NEAR(L, area.dstDevice, area.srcDevice, cuMemcpy2DAsync, &area, stream);
  return 0;
}

/* copy_peer_async(to, from, nbytes, [stream]) */
static int l_copy_peer_async(lua_State *L) {
  CUdeviceptr to = check_address(L, 1), from = check_address(L, 2);
  size_t size = check_size(L, 3);
  CUstream stream = opt_pointer(L, 4);
  CUcontext to_context, from_context;
  CALL(L, cuPointerGetAttribute, &to_context, CU_POINTER_ATTRIBUTE_CONTEXT, to);
  CALL(L, cuPointerGetAttribute, &from_context, CU_POINTER_ATTRIBUTE_CONTEXT, from);
  CALL_NEAR(L, to, from, cuMemcpyPeerAsync, to, to_context, from, from_context, size, stream);
  return 0;
}

/* Streams and events */

/* create_stream(["non_blocking"]) -> stream */
static int l_create_stream(lua_State *L) {
  unsigned flags = is_mode(L, 1, "blocking", "non_blocking") ? CU_STREAM_NON_BLOCKING : 0;
  CUstream stream;
  CALL_IN_CONTEXT(L, cuStreamCreate, &stream, flags);
  return push_pointer(L, stream);
}

static int l_destroy_stream(lua_State *L) {
  CUstream stream = check_pointer(L, 1);
  CALL_IN_CONTEXT(L, cuStreamDestroy, stream);
  return 0;
}

static int l_synchronize_stream(lua_State *L) {
  CUstream stream = opt_pointer(L, 1);
  CALL_IN_CONTEXT(L, cuStreamSynchronize, stream);
  return 0;
}

/* query_stream([stream]) -> whether it is idle */
static int l_query_stream(lua_State *L) {
  CUstream stream = opt_pointer(L, 1);
  bool is_borrowed = borrow_context(L, 0, 0);
  CUresult result = give_context_back(is_borrowed, driver.cuStreamQuery(stream));
  return push_readiness(L, "cuStreamQuery", result);
}

static int l_create_event(lua_State *L) {
  CUevent event;
  CALL_IN_CONTEXT(L, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  return push_pointer(L, event);
}

static int l_destroy_event(lua_State *L) {
  CUevent event = check_pointer(L, 1);
  CALL_IN_CONTEXT(L, cuEventDestroy, event);
  return 0;
}

/* record_event(event, [stream]) */
static int l_record_event(lua_State *L) {
  CUevent event = check_pointer(L, 1);
  CUstream stream = opt_pointer(L, 2);
  CALL_IN_CONTEXT(L, cuEventRecord, event, stream);
  return 0;
}

/* wait_event(event, [stream]) makes the stream wait, not the caller */
static int l_wait_event(lua_State *L) {
  CUevent event = check_pointer(L, 1);
  CUstream stream = opt_pointer(L, 2);
  CALL_IN_CONTEXT(L, cuStreamWaitEvent, stream, event, 0);
  return 0;
}

static int l_synchronize_event(lua_State *L) {
  CUevent event = check_pointer(L, 1);
  CALL_IN_CONTEXT(L, cuEventSynchronize, event);
  return 0;
}

/* query_event(event) -> whether it is complete */
static int l_query_event(lua_State *L) {
  CUevent event = check_pointer(L, 1);
  need_driver(L);
  return push_readiness(L, "cuEventQuery", driver.cuEventQuery(event));
}

/* The host, without the driver */

/* map_pages(nbytes, ["readonly"]) -> zeroed pageable memory that shares its pages with nothing */
static int l_map_pages(lua_State *L) {
  int protection = is_mode(L, 2, "writable", "readonly") ? PROT_READ : PROT_READ | PROT_WRITE;
  void *pages = mmap(NULL, check_size(L, 1), protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return pages == MAP_FAILED ? luaL_error(L, "mmap failed") : push_pointer(L, pages);
}

/* unmap_pages(pointer, nbytes) */
static int l_unmap_pages(lua_State *L) {
  return munmap(check_pointer(L, 1), check_size(L, 2)) == 0 ? 0 : luaL_error(L, "munmap failed");
}

/* peek(pointer, nbytes) -> string, read by the CPU without waiting for anything */
static int l_peek(lua_State *L) {
  lua_pushlstring(L, check_pointer(L, 1), check_size(L, 2));
  return 1;
}

/* poke(pointer, string) */
static int l_poke(lua_State *L) {
  size_t size;
  const char *bytes = luaL_checklstring(L, 2, &size);
  memcpy(check_pointer(L, 1), bytes, size);
  return 0;
}

/* offset(pointer, nbytes) -> pointer */
static int l_offset(lua_State *L) {
  return push_pointer(L, (void *)(uintptr_t)(check_address(L, 1) + luaL_checkinteger(L, 2)));
}

/* address(pointer) -> number */
static int l_address(lua_State *L) { return push_integer(L, (int64_t)check_address(L, 1)); }

/* fork(fn) -> exit status of a child that runs fn and closes the state: 1 if fn raises, 128 + n
 * for signal n */
static int l_fork(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_settop(L, 1);
  fflush(NULL);
  pid_t child = fork();
  if (child == 0) {
    bool has_failed = lua_pcall(L, 0, 0, 0) != 0;
    if (has_failed)
      fprintf(stderr, "forked child: %s\n", lua_isstring(L, -1) ? lua_tostring(L, -1) : "error");
    lua_close(L);
    exit(has_failed);
  }
  int status;
  if (child < 0 || waitpid(child, &status, 0) < 0) return luaL_error(L, "cannot run a child");
  return push_integer(L, WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

/* The stand-in's control API; see control.h */

static lua_Integer integer_field(lua_State *L, const char *key, lua_Integer fallback) {
  lua_getfield(L, 1, key);
  if (!lua_isnil(L, -1) && !lua_isnumber(L, -1)) luaL_error(L, "%s must be a number", key);
  lua_Integer value = lua_isnil(L, -1) ? fallback : lua_tointeger(L, -1);
  lua_pop(L, 1);
  return value;
}

/* inject{code =, name = any, skip = 0, times = 1}; negative times never end */
static int l_inject(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  int code = (int)integer_field(L, "code", 0);
  uint64_t skip = (uint64_t)integer_field(L, "skip", 0);
  int64_t times = integer_field(L, "times", 1);
  lua_getfield(L, 1, "name");
  const char *name = lua_tostring(L, -1);
  if (driver.cuda_double_inject(name, code, skip, times)) return 0;
  return luaL_error(L, "cannot inject code %d into %s", code, name ? name : "any call");
}

static int l_fired(lua_State *L) { return push_boolean(L, driver.cuda_double_injection_fired()); }

static int l_clear(lua_State *L) { return push_boolean(L, driver.cuda_double_clear_injections()); }

/* calls([name]) -> count */
static int l_calls(lua_State *L) {
  int64_t count = driver.cuda_double_calls(luaL_optstring(L, 1, NULL));
  luaL_argcheck(L, count >= 0, 1, "unknown entry point");
  return push_integer(L, count);
}

static int l_live(lua_State *L) {
  cuda_double_resources live = driver.cuda_double_live();
  lua_newtable(L);
  set_integer(L, "device_blocks", live.device_blocks);
  set_integer(L, "device_bytes", live.device_bytes);
  set_integer(L, "pinned_blocks", live.pinned_blocks);
  set_integer(L, "pinned_bytes", live.pinned_bytes);
  set_integer(L, "registrations", live.registrations);
  set_integer(L, "events", live.events);
  set_integer(L, "streams", live.streams);
  return 1;
}

static int l_excuse_leaks(lua_State *L) {
  (void)L;
  driver.cuda_double_excuse_leaks();
  return 0;
}

static int l_queued(lua_State *L) { return push_integer(L, (int64_t)driver.cuda_double_queued()); }

/* take_violations() -> count, report */
static int l_take_violations(lua_State *L) {
  char report[CUDA_DOUBLE_REPORT_SIZE];
  push_integer(L, (int64_t)driver.cuda_double_take_violations(report, sizeof report));
  lua_pushstring(L, report);
  return 2;
}

/* The module */

#define FUNCTION(name)                                                                             \
  { #name, l_##name }

static const luaL_Reg control_functions[] = {
    FUNCTION(inject), FUNCTION(fired),        FUNCTION(clear),  FUNCTION(calls),
    FUNCTION(live),   FUNCTION(excuse_leaks), FUNCTION(queued), FUNCTION(take_violations),
    {NULL, NULL},
};

static const luaL_Reg module_functions[] = {
    FUNCTION(is_available),
    FUNCTION(driver_version),
    FUNCTION(device_count),
    FUNCTION(proc_address),
    FUNCTION(primary_context),
    FUNCTION(release_primary_context),
    FUNCTION(create_context),
    FUNCTION(destroy_context),
    FUNCTION(push_context),
    FUNCTION(pop_context),
    FUNCTION(set_context),
    FUNCTION(current_context),
    FUNCTION(borrow_contexts),
    FUNCTION(synchronize),
    FUNCTION(alloc),
    FUNCTION(free),
    FUNCTION(deletions),
    FUNCTION(delete_on_thread),
    FUNCTION(memory_info),
    FUNCTION(alloc_pinned),
    FUNCTION(free_pinned),
    FUNCTION(register),
    FUNCTION(unregister),
    FUNCTION(describe),
    FUNCTION(render),
    FUNCTION(upload),
    FUNCTION(download),
    FUNCTION(copy),
    FUNCTION(copy_async),
    FUNCTION(copy_2d_async),
    FUNCTION(copy_peer_async),
    FUNCTION(create_stream),
    FUNCTION(destroy_stream),
    FUNCTION(synchronize_stream),
    FUNCTION(query_stream),
    FUNCTION(create_event),
    FUNCTION(destroy_event),
    FUNCTION(record_event),
    FUNCTION(wait_event),
    FUNCTION(synchronize_event),
    FUNCTION(query_event),
    FUNCTION(map_pages),
    FUNCTION(unmap_pages),
    FUNCTION(peek),
    FUNCTION(poke),
    FUNCTION(offset),
    FUNCTION(address),
    FUNCTION(fork),
    {NULL, NULL},
};

/* `double` is made on first use, which loads the library but does not call cuInit. */
static int index_module(lua_State *L) {
  if (lua_type(L, 2) != LUA_TSTRING || strcmp(lua_tostring(L, 2), "double") != 0) return 0;
  if (!is_loaded() || !is_double) return 0;
  lua_newtable(L);
  set_functions(L, control_functions);
  set_integer(L, "POISON", CUDA_DOUBLE_POISON);
  set_integer(L, "POLLS", CUDA_DOUBLE_POLLS);
  set_integer(L, "EXIT_STATUS", CUDA_DOUBLE_EXIT_STATUS);
  lua_pushvalue(L, -1);
  lua_setfield(L, 1, "double");
  return 1;
}

__attribute__((visibility("default"))) int luaopen_foreign_cuda(lua_State *L) {
  /* fork closes the state from inside this module, which must not be unloaded under it. */
  Dl_info self;
  if (dladdr(&driver, &self)) dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  lua_newtable(L);
  set_functions(L, module_functions);
  lua_pushlightuserdata(L, (void *)(uintptr_t)delete_device_memory);
  lua_setfield(L, -2, "deleter");
  set_integer(L, "PAGE_SIZE", (size_t)sysconf(_SC_PAGESIZE));
  lua_newtable(L);
  lua_pushcfunction(L, index_module);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);
  return 1;
}
