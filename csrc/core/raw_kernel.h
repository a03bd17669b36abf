/* A kernel from a user's CUDA source, whose launches are checked against its signature. One thread
 * uses it at a time. */
#ifndef LT_RAW_KERNEL_H
#define LT_RAW_KERNEL_H

#include "core/scalar.h"
#include "core/storage.h"

#define LT_MAX_RAW_PARAMETERS 128

typedef struct lt_raw_kernel lt_raw_kernel;

/* Compiles it for the device. Call with no lock held. */
lt_status lt_raw_kernel_new(lt_context *ctx, lt_device device, const char *source, const char *name,
                            lt_raw_kernel **out);

/* Does not call the driver. Work that is queued goes on. */
void lt_raw_kernel_free(lt_raw_kernel *kernel);

const char *lt_raw_kernel_name(const lt_raw_kernel *kernel);

typedef enum lt_raw_kind { LT_RAW_NULL, LT_RAW_NUMBER, LT_RAW_TENSOR, LT_RAW_OTHER } lt_raw_kind;

typedef struct lt_raw_argument {
  lt_raw_kind kind;
  union {
    lt_scalar number;
    struct {
      lt_storage *storage;
      int64_t offset, end; /* in elements, and of its span in bytes */
      lt_dtype dtype;
      bool is_contiguous;
    };
    const char *description; /* of anything else, for the refusal */
  };
} lt_raw_argument;

typedef struct lt_raw_launch {
  int64_t grid[3], block[3], shared_bytes;
  int argument_count; /* which may be more than there is room for, to be refused */
  lt_raw_argument arguments[LT_MAX_RAW_PARAMETERS];
} lt_raw_launch;

/* Enters the tensors, and queues the kernel on the current stream of their device, or without any
 * on that of the device that it was made for. */
lt_status lt_raw_kernel_launch(lt_context *ctx, lt_raw_kernel *kernel, const lt_raw_launch *launch);

#endif
