#include "core/tensor_file.h"

#include "core/copy.h"
#include "core/host_memory.h"
#include "core/os.h"
#include "core/view.h"
#include "cpu/cpu.h"

#include <errno.h>
#include <stdlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are written as memory lies");

/* What cannot move straight between a file and a tensor goes through this much host memory. */
#define STAGE_BYTES (8 * LT_MIB)

/* One thread reads at least a huge page, and swaps bytes while they are still in its cache. */
#define BLOCK_BYTES (256 * LT_KIB)
#define BLOCKS_PER_THREAD 8

lt_status lt_file_failure(lt_context *ctx, const char *action) {
  int reason = errno;
  return lt_fail(ctx, reason == ENOMEM ? LT_ERROR_MEMORY : LT_ERROR_STATE, "cannot %s: %s", action,
                 lt_os_file_error(reason));
}

static void swap_bytes(char *data, int64_t nbytes, int64_t size) {
  uint16_t *halves = (uint16_t *)data;
  uint32_t *words = (uint32_t *)data;
  uint64_t *doubles = (uint64_t *)data;
  int64_t count = nbytes / size;
  if (size == 2) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; i++) halves[i] = __builtin_bswap16(halves[i]);
  } else if (size == 4) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; i++) words[i] = __builtin_bswap32(words[i]);
  } else if (size == 8) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; i++) doubles[i] = __builtin_bswap64(doubles[i]);
  }
}

typedef struct reading {
  const lt_file *file;
  int64_t offset, swapped_size; /* of an element, or 1 to leave the bytes as they are */
  char *data;
  int64_t nbytes;
  atomic_int failure;
} reading;

static void read_blocks(void *argument, int64_t first, int64_t last) {
  reading *r = argument;
  int64_t end = lt_min(last * BLOCK_BYTES, r->nbytes);
  int64_t step = r->swapped_size > 1 ? BLOCK_BYTES : end;
  for (int64_t at = first * BLOCK_BYTES; at < end && !r->failure; at += step) {
    int64_t nbytes = lt_min(step, end - at);
    if (lt_os_read_at(r->file, r->offset + at, (lt_bytes){r->data + at, (size_t)nbytes})) {
      swap_bytes(r->data + at, nbytes, r->swapped_size);
    } else {
      r->failure = errno;
    }
  }
}

/* Reads the next bytes. */
static lt_status read_on(lt_context *ctx, reading *r, char *data, int64_t nbytes) {
  r->data = data;
  r->nbytes = nbytes;
  lt_parallel_for(lt_ceil_div(nbytes, BLOCK_BYTES), BLOCKS_PER_THREAD, read_blocks, r);
  r->offset += nbytes;
  if (!r->failure) return LT_OK;
  errno = r->failure;
  return lt_file_failure(ctx, "read");
}

static lt_status read_staged(lt_context *ctx, reading *r, const lt_tensor *target) {
  int64_t size = lt_dtype_size(target->dtype), count = lt_tensor_numel(target);
  int64_t step = lt_min(count, STAGE_BYTES / size);
  lt_block stage;
  LT_TRY(lt_scratch_take(ctx, step * size, &stage));
  lt_status status = LT_OK;
  for (int64_t at = 0; at < count && status == LT_OK; at += step) {
    lt_tensor piece = {
        target->storage, target->offset + at, target->dtype, 1, {lt_min(step, count - at)}, {1}};
    status = read_on(ctx, r, stage.data, lt_tensor_nbytes(&piece));
    if (status == LT_OK) status = lt_write_packed(ctx, &piece, stage.data);
  }
  lt_scratch_put(ctx, step * size, &stage);
  return status;
}

lt_status lt_file_read(lt_context *ctx, const lt_file *file, int64_t offset, bool is_big_endian,
                       const lt_tensor *target) {
  if (lt_tensor_numel(target) == 0) return LT_OK;
  reading r = {file, offset, is_big_endian ? lt_dtype_size(target->dtype) : 1};
  if (lt_tensor_device(target) != LT_CPU) return read_staged(ctx, &r, target);
  LT_TRY(lt_tensor_enter(ctx, target));
  lt_status status = lt_storage_await(ctx, target->storage);
  if (status == LT_OK) status = read_on(ctx, &r, lt_tensor_data(target), lt_tensor_nbytes(target));
  lt_storage_leave(target->storage);
  return status;
}

typedef struct writing {
  lt_context *ctx;
  const lt_file *file;
  int64_t offset;
} writing;

static lt_status write_on(writing *w, lt_bytes bytes) {
  if (!lt_os_write_at(w->file, w->offset, bytes)) return lt_file_failure(w->ctx, "write");
  w->offset += (int64_t)bytes.size;
  return LT_OK;
}

/* Cuts along the first dimension, and along later ones where even one row is too large. */
static lt_status write_staged(writing *w, const lt_tensor *t, char *stage) {
  int64_t nbytes = lt_tensor_nbytes(t);
  if (nbytes <= STAGE_BYTES) {
    LT_TRY(lt_read_packed(w->ctx, t, stage));
    return write_on(w, (lt_bytes){stage, (size_t)nbytes});
  }
  int64_t rows = t->shape[0], step = lt_max(STAGE_BYTES / (nbytes / rows), 1);
  for (int64_t row = 0; row < rows; row += step) {
    lt_tensor piece = *t;
    if (step == 1) lt_view_select(&piece, 0, row);
    else lt_view_slice(&piece, 0, row, lt_min(step, rows - row), 1);
    LT_TRY(write_staged(w, &piece, stage));
  }
  return LT_OK;
}

static lt_status write_entered(writing *w, const lt_tensor *t) {
  int64_t nbytes = lt_tensor_nbytes(t);
  if (nbytes == 0) return LT_OK;
  if (lt_tensor_device(t) == LT_CPU && lt_tensor_is_contiguous(t)) {
    LT_TRY(lt_storage_await(w->ctx, t->storage));
    return write_on(w, (lt_bytes){lt_tensor_data(t), (size_t)nbytes});
  }
  lt_block stage;
  LT_TRY(lt_scratch_take(w->ctx, lt_min(nbytes, STAGE_BYTES), &stage));
  lt_status status = write_staged(w, t, stage.data);
  lt_scratch_put(w->ctx, lt_min(nbytes, STAGE_BYTES), &stage);
  return status;
}

static lt_status write_contents(writing *w, const lt_file_contents *contents) {
  LT_TRY(write_on(w, contents->header));
  for (const lt_tensor *t = contents->tensors; t < contents->tensors + contents->count; t++) {
    LT_TRY(lt_tensor_enter(w->ctx, t));
    lt_status status = write_entered(w, t);
    lt_storage_leave(t->storage);
    LT_TRY(status);
  }
  return LT_OK;
}

lt_status lt_file_save(lt_context *ctx, const char *path, const lt_file_contents *contents,
                       bool syncs) {
  int64_t size = (int64_t)contents->header.size;
  for (int64_t i = 0; i < contents->count; i++) {
    size += lt_tensor_nbytes(&contents->tensors[i]);
    if (size > LT_MAX_BYTES) return lt_refuse(ctx, "the file would have more than 2^53 bytes");
  }
  lt_draft draft;
  if (!lt_os_begin_draft(path, size, &draft)) return lt_file_failure(ctx, "write");
  lt_status status = write_contents(&(writing){ctx, &draft.file, 0}, contents);
  if (status != LT_OK) lt_os_discard_draft(&draft);
  else if (!lt_os_commit_draft(&draft, syncs)) status = lt_file_failure(ctx, "write");
  return status;
}

struct lt_mapping {
  atomic_int references;
  char *data;
  lt_span span; /* of the file */
};

lt_status lt_mapping_new(lt_context *ctx, const lt_file *file, lt_span span, bool is_shared,
                         bool is_readonly, lt_mapping **out) {
  span.begin -= span.begin % lt_os_mapping_unit();
  lt_mapping *mapping = malloc(sizeof *mapping);
  char *data = mapping
                   ? lt_os_map_file(file, span.begin, span.end - span.begin, is_shared, is_readonly)
                   : NULL;
  if (!data) {
    lt_status status = lt_file_failure(ctx, "map");
    free(mapping);
    return status;
  }
  *mapping = (lt_mapping){1, data, span};
  *out = mapping;
  return LT_OK;
}

void lt_mapping_release(lt_mapping *mapping) {
  if (--mapping->references > 0) return;
  lt_os_unmap_file(mapping->data, mapping->span.end - mapping->span.begin);
  free(mapping);
}

static void release_mapping(void *mapping) { lt_mapping_release(mapping); }

lt_status lt_mapping_storage(lt_context *ctx, lt_mapping *mapping, lt_span span, lt_storage **out) {
  char *data = mapping->data + (span.begin - mapping->span.begin);
  LT_TRY(lt_storage_wrap(ctx, LT_CPU, data, span.end - span.begin, out));
  mapping->references++;
  lt_storage_set_deleter(*out, release_mapping, mapping);
  return LT_OK;
}
