/* Moving elements between tensors and files. The formats are in lua/luatensor/. Messages leave the
 * file's name to the caller. */
#ifndef LT_TENSOR_FILE_H
#define LT_TENSOR_FILE_H

#include "core/os_files.h"
#include "core/tensor.h"

/* The status for a function of os_files.h that has just failed. */
lt_status lt_file_failure(lt_context *ctx, const char *action);

/* Fills a contiguous tensor, on any device, from the bytes at `offset`. */
lt_status lt_file_read(lt_context *ctx, const lt_file *file, int64_t offset, bool is_big_endian,
                       const lt_tensor *target);

typedef struct lt_file_contents {
  lt_bytes header;
  const lt_tensor *tensors; /* these follow, each in row-major order */
  int64_t count;
} lt_file_contents;

/* Makes or replaces a file. A failure changes nothing. */
lt_status lt_file_save(lt_context *ctx, const char *path, const lt_file_contents *contents,
                       bool syncs);

/* Bytes of a file in memory. They last until the maker and each storage have let go. */
typedef struct lt_mapping lt_mapping;

/* The span is not empty, and lies within the file. */
lt_status lt_mapping_new(lt_context *ctx, const lt_file *file, lt_span span, bool is_shared,
                         bool is_readonly, lt_mapping **out);
void lt_mapping_release(lt_mapping *mapping);

/* A storage over some of those bytes, counted from the start of the file. */
lt_status lt_mapping_storage(lt_context *ctx, lt_mapping *mapping, lt_span span, lt_storage **out);

#endif
