/* The vocabulary that hosts, every layer of luatensor and its GPU kernels share. */
#ifndef LUATENSOR_TYPES_H
#define LUATENSOR_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LT_VERSION "0.1.0"

#define LT_MAX_DIMS 16

/* Bounds every size, offset and stride, so that a Lua number holds each exactly. */
#define LT_MAX_BYTES (INT64_C(1) << 53)

typedef enum lt_status {
  LT_OK,
  LT_ERROR_ARGUMENT, /* the request itself is wrong */
  LT_ERROR_MEMORY,   /* may succeed once something has been freed */
  LT_ERROR_STATE,    /* the memory is revoked, read-only or in use */
  LT_ERROR_DEVICE    /* the driver is missing or failed */
} lt_status;

typedef enum lt_dtype {
  LT_BOOL,
  LT_UINT8,
  LT_UINT16,
  LT_UINT32,
  LT_UINT64,
  LT_INT8,
  LT_INT16,
  LT_INT32,
  LT_INT64,
  LT_FLOAT16,
  LT_BFLOAT16,
  LT_FLOAT32,
  LT_FLOAT64,
  LT_DTYPE_COUNT
} lt_dtype;

#endif
