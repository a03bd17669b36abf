/* NVIDIA's driver, loaded on first use. */
#ifndef LT_DRIVER_H
#define LT_DRIVER_H

#include "core/backend.h"

#include <cuda.h>
#include <cudaTypedefs.h>

/* Every entry point is asked for as it was in this version, whatever the driver's own. */
#define LT_DRIVER_VERSION 12000

/* As in cudaGLTypedefs.h, which would need OpenGL's headers. Each GL type here is `unsigned`. */
typedef CUresult(CUDAAPI *PFN_cuGLGetDevices_v6050)(unsigned *count, CUdevice *devices,
                                                    unsigned room, unsigned which);
typedef CUresult(CUDAAPI *PFN_cuGraphicsGLRegisterBuffer_v3000)(CUgraphicsResource *out,
                                                                unsigned buffer, unsigned flags);
typedef CUresult(CUDAAPI *PFN_cuGraphicsGLRegisterImage_v3000)(CUgraphicsResource *out,
                                                               unsigned image, unsigned target,
                                                               unsigned flags);

/* Rows are X(name without its prefix, version of the prototype). */
#define LT_DRIVER_FUNCTIONS(X)                                                                     \
  X(Init, 2000)                                                                                    \
  X(DriverGetVersion, 2020)                                                                        \
  X(GetErrorName, 6000)                                                                            \
  X(GetErrorString, 6000)                                                                          \
  X(DeviceGetCount, 2000)                                                                          \
  X(DeviceGet, 2000)                                                                               \
  X(DeviceGetName, 2000)                                                                           \
  X(DeviceTotalMem, 3020)                                                                          \
  X(DeviceGetAttribute, 2000)                                                                      \
  X(DevicePrimaryCtxRetain, 7000)                                                                  \
  X(CtxPushCurrent, 4000)                                                                          \
  X(CtxPopCurrent, 4000)                                                                           \
  X(CtxSynchronize, 2000)                                                                          \
  X(MemAlloc, 3020)                                                                                \
  X(MemFree, 3020)                                                                                 \
  X(MemHostAlloc, 2020)                                                                            \
  X(MemFreeHost, 2000)                                                                             \
  X(MemHostRegister, 6050)                                                                         \
  X(MemHostUnregister, 4000)                                                                       \
  X(PointerGetAttributes, 7000)                                                                    \
  X(MemcpyHtoDAsync, 3020)                                                                         \
  X(MemcpyDtoHAsync, 3020)                                                                         \
  X(MemcpyDtoDAsync, 3020)                                                                         \
  X(Memcpy2DAsync, 3020)                                                                           \
  X(MemcpyPeerAsync, 4000)                                                                         \
  X(MemsetD8Async, 3020)                                                                           \
  X(MemsetD16Async, 3020)                                                                          \
  X(MemsetD32Async, 3020)                                                                          \
  X(EventCreate, 2000)                                                                             \
  X(EventRecord, 2000)                                                                             \
  X(EventQuery, 2000)                                                                              \
  X(EventSynchronize, 2000)                                                                        \
  X(EventDestroy, 4000)                                                                            \
  X(StreamWaitEvent, 3020)                                                                         \
  X(StreamCreate, 2000)                                                                            \
  X(StreamDestroy, 4000)                                                                           \
  X(StreamQuery, 2000)                                                                             \
  X(StreamGetCtx, 9020)                                                                            \
  X(StreamIsCapturing, 10000)                                                                      \
  X(ThreadExchangeStreamCaptureMode, 10010)                                                        \
  X(StreamBeginCapture, 10010)                                                                     \
  X(StreamEndCapture, 10000)                                                                       \
  X(GraphInstantiateWithFlags, 11040)                                                              \
  X(GraphLaunch, 10000)                                                                            \
  X(GraphDestroy, 10000)                                                                           \
  X(GraphExecDestroy, 10000)                                                                       \
  X(EventElapsedTime, 2000)                                                                        \
  X(GLGetDevices, 6050)                                                                            \
  X(GraphicsGLRegisterBuffer, 3000)                                                                \
  X(GraphicsGLRegisterImage, 3000)                                                                 \
  X(GraphicsUnregisterResource, 3000)                                                              \
  X(GraphicsMapResources, 3000)                                                                    \
  X(GraphicsUnmapResources, 3000)                                                                  \
  X(GraphicsResourceGetMappedPointer, 3020)                                                        \
  X(GraphicsSubResourceGetMappedArray, 3000)                                                       \
  X(ArrayGetDescriptor, 3020)                                                                      \
  X(ModuleLoadData, 2000)                                                                          \
  X(ModuleUnload, 2000)                                                                            \
  X(ModuleGetFunction, 2000)                                                                       \
  X(FuncGetAttribute, 2020)                                                                        \
  X(FuncSetAttribute, 9000)                                                                        \
  X(LaunchKernel, 4000)

typedef struct lt_driver {
#define LT_DRIVER_FIELD(name, version) PFN_cu##name##_v##version name;
  LT_DRIVER_FUNCTIONS(LT_DRIVER_FIELD)
} lt_driver;

/* Valid once lt_gpu_count has succeeded. */
extern lt_driver lt_cu;

void lt_driver_explain(lt_context *ctx, const char *function, CUresult result);

static inline lt_status lt_driver_check(lt_context *ctx, const char *function, CUresult result) {
  if (result == CUDA_SUCCESS) return LT_OK;
  lt_driver_explain(ctx, function, result);
  return result == CUDA_ERROR_OUT_OF_MEMORY ? LT_ERROR_MEMORY : LT_ERROR_DEVICE;
}

#define LT_CU(ctx, name, ...) lt_driver_check(ctx, "cu" #name, lt_cu.name(__VA_ARGS__))

/* While the host captures a graph, on any thread, CUDA by default answers a call that allocates,
 * frees, loads or waits by ending that capture. Such calls go through these. */
#define LT_RELAXED(call) (lt_driver_relax(), lt_driver_restore(call))
#define LT_CU_RELAXED(ctx, name, ...)                                                              \
  lt_driver_check(ctx, "cu" #name, LT_RELAXED(lt_cu.name(__VA_ARGS__)))

void lt_driver_relax(void);

/* Gives `result` back. */
int lt_driver_restore(int result);

static inline CUdeviceptr lt_device_pointer(const void *data) { return (uintptr_t)data; }

#endif
