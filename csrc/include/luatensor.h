/* luatensor for C and C++ hosts. There is no Lua in here: luatensor_lua.h adds that.
 *
 * Errors.    A call that fails gives a status other than LT_OK, sets luatensor_message(), and
 *            changes nothing. Pointers may be NULL only where that is said.
 * Ownership. Each `luatensor_tensor **out` gives a handle, or NULL on failure, for the caller to
 *            release once. No other call takes a handle over, and none keeps a struct or an array.
 * Threads.   Any thread may use a context or a handle, but one at a time: luatensor_view gives
 *            another thread a handle of its own. Access to the elements is not locked.
 * Counting.  Dimensions and indices start at 0, except in results and messages that Lua shares. */
#ifndef LUATENSOR_H
#define LUATENSOR_H

#include "luatensor_types.h"

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

/* A caller's current streams and caches. Tensors belong to none, and may outlive all. */
typedef struct lt_context luatensor_context;

/* A fixed layout over some memory, and a share in keeping that memory alive. */
typedef struct luatensor_tensor luatensor_tensor;

/* A device that is left out of an initializer is the CPU. */
typedef int luatensor_device;
#define LUATENSOR_CPU 0
#define LUATENSOR_CUDA(ordinal) (1 + (ordinal))

typedef struct luatensor_layout {
  lt_dtype dtype;
  int ndim;
  const int64_t *shape;
  const int64_t *strides; /* in elements; NULL means row-major */
  luatensor_device device;
  bool is_readonly;
} luatensor_layout;

/* Runs once, on any thread, after the memory's last user and all GPU work on it are gone. It must
 * not call luatensor or Lua. The library that holds it stays loaded. */
typedef void luatensor_deleter(void *user);

/* LT_VERSION of the library. Any thread. */
const char *luatensor_version(void);

/* Why this thread's last failing call failed. The library owns the text, until the next failure. */
const char *luatensor_message(void);

/* --- Contexts. A Lua state has one of its own: see luatensor_get_context. --- */

/* The caller closes it. Any thread. */
lt_status luatensor_open_context(luatensor_context **out);

/* Takes NULL too. When the last context or Lua state closes, the caches are emptied. */
lt_status luatensor_close_context(luatensor_context *ctx);

/* Makes a CUstream or cudaStream_t of the primary context the default for the work of `ctx` on a
 * GPU; NULL restores the legacy stream. The host owns it, and keeps it valid until it is replaced
 * or `ctx` has closed. */
lt_status luatensor_set_stream(luatensor_context *ctx, luatensor_device device, void *stream);

/* The CUstream that the work of `ctx` goes to now. The caller must not destroy it. */
lt_status luatensor_get_stream(luatensor_context *ctx, luatensor_device device, void **out);

/* --- The host's own memory and threads, for the whole process. --- */

/* Both functions run on any thread, at the same time too, and must not call luatensor or Lua. */
typedef struct luatensor_allocator {
  /* Gives NULL when there is no memory. A GPU's must be ready for use on any stream. */
  void *(*allocate)(void *user, size_t nbytes, size_t alignment);
  /* Called once the GPU has finished with the block. */
  void (*deallocate)(void *user, void *data, size_t nbytes);
  void *user;
  /* How much freed memory luatensor may keep for reuse. With 0 on a GPU, every free waits. */
  int64_t cache_bytes;
} luatensor_allocator;

/* From now on, the elements of all new tensors and temporaries on the device come from
 * `allocator`; NULL restores ours. Memory goes back to where it came from, so `user` must outlive
 * it. Any thread. */
lt_status luatensor_set_allocator(luatensor_device device, const luatensor_allocator *allocator);

/* Must run task(argument, i) once for each i from 0 to count - 1, in any order and on any threads,
 * and return when all are done. Several threads may call it at once, but a task never does. */
typedef void luatensor_parallel_for(void *user, int count, void (*task)(void *argument, int index),
                                    void *argument);

/* From now on, parallel work is cut up for `threads` threads (0: one for each processor) and given
 * to `run`; NULL restores our pool. `user` must outlive the operations under way when it is
 * replaced. Any thread. */
lt_status luatensor_set_parallel_for(luatensor_parallel_for *run, void *user, int threads);

/* --- Tensors. --- */

/* New, contiguous and writable tensors: the layout must have no strides. */
lt_status luatensor_empty(luatensor_context *ctx, const luatensor_layout *layout,
                          luatensor_tensor **out);
lt_status luatensor_zeros(luatensor_context *ctx, const luatensor_layout *layout,
                          luatensor_tensor **out);

/* Views the host's memory, whose first element is at `data`. It must stay valid until
 * deleter(user) runs or, if `deleter` is NULL, until it is revoked. On failure the deleter does
 * not run, and the caller still owns the memory. */
lt_status luatensor_wrap(luatensor_context *ctx, const luatensor_layout *layout, void *data,
                         luatensor_deleter *deleter, void *user, luatensor_tensor **out);

/* Another handle to the memory of `t`, with its first element `byte_offset` bytes after that of
 * `t`. A NULL layout means that of `t`. The device and read-only flag are always those of `t`. */
lt_status luatensor_view(luatensor_context *ctx, const luatensor_tensor *t,
                         const luatensor_layout *layout, int64_t byte_offset,
                         luatensor_tensor **out);

/* A view of `length` elements of one dimension. */
lt_status luatensor_narrow(luatensor_context *ctx, const luatensor_tensor *t, int dim,
                           int64_t first, int64_t length, luatensor_tensor **out);

/* Ends the handle, and the memory with its last user. Either argument may be NULL; a context only
 * makes it quicker. */
void luatensor_release(luatensor_context *ctx, luatensor_tensor *t);

/* Takes the memory back from all its users, on all threads and in all Lua states, after waiting for
 * their running operations and GPU work. `t` must still be released. `is_released` is false if
 * another handle's luatensor_data, an FFI pointer, an export or a graph still holds the memory: it
 * must then stay valid until the deleter runs, or until a repeat of this call says true. */
lt_status luatensor_revoke(luatensor_context *ctx, luatensor_tensor *t, bool *is_released);

/* The arrays in `out` belong to the handle. */
lt_status luatensor_describe(const luatensor_tensor *t, luatensor_layout *out);

/* The address of the first element, or NULL if there is none. On the CPU it waits for pending work;
 * on a GPU it orders the context's stream after that work. Call it again after more of either.
 * The address is valid until `t` is released or itself revoked, whatever other users do, unless the
 * memory depends on a Lua state that closes. Do not write to read-only memory. */
lt_status luatensor_data(luatensor_context *ctx, luatensor_tensor *t, void **out);

/* --- Computing, by the rules of the Lua methods. No operand is kept. --- */

/* Broadcasts, converts, and crosses devices. */
lt_status luatensor_copy(luatensor_context *ctx, const luatensor_tensor *target,
                         const luatensor_tensor *source);
lt_status luatensor_fill(luatensor_context *ctx, const luatensor_tensor *target, double value);

/* Stands for an operation within this process. 0 stands for none. */
typedef int luatensor_op;

/* Finds an elementwise operation or a reduction by its Lua name, such as "add". Any thread. */
lt_status luatensor_find_op(const char *name, luatensor_op *out);

/* A tensor, or the number if that is NULL. */
typedef struct luatensor_operand {
  const luatensor_tensor *tensor;
  double number;
} luatensor_operand;

/* The next three write into `target`, which may be an operand, or give a new tensor in `out`. The
 * other of the two must be NULL. */
lt_status luatensor_map(luatensor_context *ctx, luatensor_op op, const luatensor_operand *operands,
                        int count, const luatensor_tensor *target, luatensor_tensor **out);

/* Bit d of `dims` reduces dimension d, and 0 reduces all. Positions from argmin and argmax start at
 * 1, as in Lua. */
lt_status luatensor_reduce(luatensor_context *ctx, luatensor_op op, const luatensor_tensor *t,
                           uint32_t dims, const luatensor_tensor *target, luatensor_tensor **out);

lt_status luatensor_matmul(luatensor_context *ctx, const luatensor_tensor *a,
                           const luatensor_tensor *b, const luatensor_tensor *target,
                           luatensor_tensor **out);

/* --- DLPack. Include dlpack/dlpack.h to look inside its structs. --- */

struct DLManagedTensorVersioned;
struct DLManagedTensor;

#define LUATENSOR_DLPACK_COPY 1u     /* exports a writable, contiguous copy */
#define LUATENSOR_DLPACK_BORROW 2u   /* allows memory that ends when a Lua state closes */
#define LUATENSOR_DLPACK_UNPINNED 4u /* labels pinned memory kDLCPU, as PyTorch needs */

/* The struct keeps the memory until the caller's one call of its deleter, on any thread, even after
 * all contexts have closed. On a GPU, `stream` is the consumer's CUstream, or NULL for that of
 * `ctx`; it is made to wait for pending work. The legacy struct refuses read-only memory. */
lt_status luatensor_to_dlpack(luatensor_context *ctx, const luatensor_tensor *t, unsigned flags,
                              void *stream, struct DLManagedTensorVersioned **out);
lt_status luatensor_to_legacy_dlpack(luatensor_context *ctx, const luatensor_tensor *t,
                                     unsigned flags, void *stream, struct DLManagedTensor **out);

/* Takes the struct over, and calls its deleter once, on any thread, after the memory's last user.
 * On failure the caller still owns it. The producer's pending work must be on the legacy default
 * stream or on that of `ctx`. */
lt_status luatensor_from_dlpack(luatensor_context *ctx, struct DLManagedTensorVersioned *managed,
                                luatensor_tensor **out);
lt_status luatensor_from_legacy_dlpack(luatensor_context *ctx, struct DLManagedTensor *managed,
                                       luatensor_tensor **out);

/* --- What luatensor_check can require. Whatever is left at zero is not required. --- */

#define LUATENSOR_ONLY(dtype_or_device) (UINT64_C(1) << (dtype_or_device))
#define LUATENSOR_ANY_GPU (~LUATENSOR_ONLY(LUATENSOR_CPU))

typedef struct luatensor_constraints {
  uint64_t dtypes, devices; /* sets: LUATENSOR_ONLY(LT_FLOAT32) | LUATENSOR_ONLY(LT_FLOAT64) */
  int ndim;
  const int64_t *shape; /* `ndim` sizes, of which -1 matches any */
  bool is_contiguous, is_writable;
} luatensor_constraints;

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif

#endif
