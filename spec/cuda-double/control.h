/* What the stand-in for libcuda.so.1 exports besides the driver API. A real driver has none of
 * these symbols. All are thread-safe, and none counts as a driver call. Entry points go by their
 * unsuffixed names ("cuMemAlloc"), and NULL stands for any.
 *
 * Read from the environment when the library is loaded:
 *   CUDA_DOUBLE_DEVICES         0 to 16 (default 2); with 0, cuInit gives NO_DEVICE
 *   CUDA_DOUBLE_MEMORY          bytes per device, with an optional K, M or G (default 1G)
 *   CUDA_DOUBLE_DRIVER_VERSION  as cuDriverGetVersion gives it (default 13000)
 *   CUDA_DOUBLE_GL_DEVICE       the device that OpenGL contexts are on (default 0)
 *   CUDA_DOUBLE_FAIL            name:code fails every call of that name; * is any call
 *   CUDA_DOUBLE_SKIP_LAUNCHES   1 drops launches of kernels and graphs, and neither checks nor
 * counts them or changes of the current context: for timing the caller
 *
 * Read by the stand-in for NVRTC at each compile:
 *   CUDA_DOUBLE_KEEP_PTX        an existing folder, which gets HASH.sm_75.ptx and HASH.sm_90.ptx
 *   CUDA_DOUBLE_CROSS_CHECK     n: only one source in n is compiled for the other devices too
 *
 * Even devices are sm_90 and odd ones sm_75. The calls of cuBLAS are entry points too
 * ("cublasSgemm").
 */
#ifndef CUDA_DOUBLE_CONTROL_H
#define CUDA_DOUBLE_CONTROL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
  CUDA_DOUBLE_POISON = 0xCD,     /* every byte of fresh device and pinned memory */
  CUDA_DOUBLE_POLLS = 300,       /* NOT_READY answers before a polled event or stream completes */
  CUDA_DOUBLE_EXIT_STATUS = 70,  /* of a process that ends with violations or leaks */
  CUDA_DOUBLE_REPORT_SIZE = 4096 /* holds all that cuda_double_take_violations can give */
};

typedef struct {
  size_t device_blocks, device_bytes;
  size_t pinned_blocks, pinned_bytes;
  size_t registrations, events, streams, graphics;
  size_t modules, graphs, blas_handles; /* a graph and each instance of it count as one each */
} cuda_double_resources;

/* Lets `skip` matching calls through, then fails `times` of them (all, if negative) with `code`.
 * A failed call has no effect, except that cuStreamEndCapture still ends the capture. "Any" leaves
 * out cuGetErrorName, cuGetErrorString and cuGetProcAddress. A cuBLAS call that is named gives
 * `code` as its status, if there is such a status, and otherwise the nearest one.
 *
 * A sticky code discards the queued work and comes back from every later call, except device
 * queries and context management. DEINITIALIZED does likewise and spares neither.
 *
 * Returns false for an unknown name, a code or `times` of 0, or too many injections. */
bool cuda_double_inject(const char *name, int code, uint64_t skip, int64_t times);

/* Whether an injection has failed a call since the last clearing. */
bool cuda_double_injection_fired(void);

/* Removes all injections and returns whether one fired. It also ends a sticky error or shutdown,
 * a kernel's fault included, and then ends the captures and excuses what is live, since nobody
 * could release it. */
bool cuda_double_clear_injections(void);

/* Calls since the library was loaded, failed ones included; -1 for an unknown name. */
int64_t cuda_double_calls(const char *name);

cuda_double_resources cuda_double_live(void);

/* What is live now will not count as a leak at exit: for a spec that made a release fail. */
void cuda_double_excuse_leaks(void);

/* Work that has not run yet. Event records and waits are not counted. */
size_t cuda_double_queued(void);

/* Acknowledges the violations so far and returns their number. `report` gets one line for each,
 * as far as `size` allows. */
size_t cuda_double_take_violations(char *report, size_t size);

/* Exported by the stand-in for NVRTC instead: the calls of nvrtcCompileProgram so far. */
int64_t cuda_double_compiles(void);

#endif
