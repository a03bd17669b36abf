/* Moving values into, out of and between tensors, on any devices. */
#ifndef LT_COPY_H
#define LT_COPY_H

#include "core/scalar.h"
#include "core/tensor.h"

/* Broadcasts and converts. Overlapping operands give what a copy of `source` would. */
lt_status lt_copy(lt_context *ctx, const lt_tensor *target, const lt_tensor *source,
                  bool non_blocking);

lt_status lt_fill(lt_context *ctx, const lt_tensor *target, lt_scalar value);

/* Reads a tensor into packed host memory, row-major and in its own dtype. */
lt_status lt_read_packed(lt_context *ctx, const lt_tensor *source, void *out);

/* The reverse. */
lt_status lt_write_packed(lt_context *ctx, const lt_tensor *target, const void *values);

/* Quick forms for a tensor with no dimensions. The caller has checked that it is writable. */
lt_status lt_read_element(lt_context *ctx, const lt_tensor *source, lt_element *out);
lt_status lt_write_element(lt_context *ctx, const lt_tensor *target, lt_scalar value);

/* The leading `nbytes` of one storage into another. */
lt_status lt_copy_bytes(lt_context *ctx, lt_storage *target, lt_storage *source, int64_t nbytes);
lt_status lt_zero_bytes(lt_context *ctx, lt_storage *target, int64_t offset, int64_t nbytes);

#endif
