/* A Lua module that plays someone else's CUDA code in specs, on the stand-in or a real driver.
 *
 * Pointers and handles are lightuserdata; a stream may also be 1 (legacy) or 2 (per-thread).
 * A failed driver call raises "cuMemFree: CUDA_ERROR_INVALID_VALUE (1)". Calls run in the current
 * context. When there is none they borrow a primary one, that of their device pointer or else of
 * device 0, and leave none current. */
#ifndef FOREIGN_CUDA_H
#define FOREIGN_CUDA_H

#include "../../cuda-double/control.h"
#include "../functions.h"

#include <cuda.h>
#include <lauxlib.h>
#include <lua.h>

/* The name cuCtxCreate has another signature in each major version of cuda.h. */
CUresult cuCtxCreate_v2(CUcontext *pctx, unsigned flags, CUdevice dev);

#pragma GCC visibility push(hidden)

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
  X(cuEventQuery) X(cuEventElapsedTime) X(cuStreamGetCtx) X(cuDeviceGetAttribute)                  \
  X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuFuncGetAttribute)               \
  X(cuFuncSetAttribute) X(cuLaunchKernel) X(cuStreamBeginCapture) X(cuStreamEndCapture)            \
  X(cuStreamIsCapturing) X(cuThreadExchangeStreamCaptureMode) X(cuGraphInstantiateWithFlags)       \
  X(cuGraphLaunch) X(cuGraphDestroy) X(cuGraphExecDestroy)

#define CONTROL_FUNCTIONS(X)                                                                       \
  X(cuda_double_inject) X(cuda_double_injection_fired) X(cuda_double_clear_injections)             \
  X(cuda_double_calls) X(cuda_double_live) X(cuda_double_excuse_leaks) X(cuda_double_queued)       \
  X(cuda_double_take_violations)
/* clang-format on */

/* Passing through a second macro turns a name into the versioned one that its header maps it to. */
#define QUOTED(symbol) #symbol
#define DECLARE(name) __typeof__(name) *(name);

#define FUNCTION(name)                                                                             \
  { #name, l_##name }

extern const luaL_Reg driver_functions[], context_functions[], memory_functions[], work_functions[],
    stream_functions[], graph_functions[], compiler_functions[], kernel_functions[],
    blas_functions[], host_functions[];

/* driver.c */

typedef struct {
  DRIVER_FUNCTIONS(DECLARE)
  CONTROL_FUNCTIONS(DECLARE)
} driver_table;

extern driver_table driver;

/* Sets `missing` to the name if there is no such symbol. */
void resolve(void *library, const char *name, void *function, const char **missing);
bool is_loaded(void);
bool is_double(void);
/* These raise on failure. */
void need_driver(lua_State *L);
void check(lua_State *L, const char *call, CUresult result);

#define CALL(L, name, ...) (need_driver(L), check(L, #name, driver.name(__VA_ARGS__)))

/* Opens "nvrtc" or "cublas" by the soname that goes with cuda.h. `flags` are for dlopen. */
void *open_toolkit_library(const char *name, int flags);

/* contexts.c */

/* Returns whether it pushed a context. */
bool borrow_context(lua_State *L, CUdeviceptr first, CUdeviceptr second);
/* The same, for a call whose optional device argument overrides the current context. */
bool enter_device(lua_State *L, int index);
CUresult give_context_back(bool is_borrowed, CUresult result);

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

/* memory.c */

/* Works on any thread and under any context. */
void delete_device_memory(void *pointer);

/* control.c */

void push_control_table(lua_State *L);

/* arguments.c */

size_t check_size(lua_State *L, int index);
void *check_pointer(lua_State *L, int index);
void *opt_pointer(lua_State *L, int index);
CUdeviceptr check_address(lua_State *L, int index);
bool is_mode(lua_State *L, int index, const char *usual, const char *other);
lua_Integer integer_field(lua_State *L, int table, const char *key, lua_Integer fallback);
void *pointer_field(lua_State *L, int table, const char *key);
int push_pointer(lua_State *L, void *pointer);
int push_integer(lua_State *L, int64_t value);
int push_boolean(lua_State *L, bool value);
int push_readiness(lua_State *L, const char *call, CUresult result);
void set_integer(lua_State *L, const char *key, size_t value);

#pragma GCC visibility pop

#endif
