/* Making storages. */
#include "core/backend.h"
#include "core/budget.h"
#include "core/copy.h"
#include "core/host_memory.h"
#include "core/storage_parts.h"
#include "core/streams.h"

#include <stdlib.h>

#define INLINE_UP_TO 1024

static void initialize(lt_storage *storage, const lt_source *source, const lt_block *block,
                       int64_t nbytes) {
  *storage = (lt_storage){.data = block->data,
                          .direct_bytes = source->device == LT_CPU ? nbytes : -1,
                          .nbytes = nbytes,
                          .capacity = block->capacity,
                          .uses = {block->fence, block->fence},
                          .source = *source,
                          .references = 1,
                          .pin = (uint8_t)block->pin,
                          .alignment = 1};
}

void lt_storage_borrow(lt_storage *storage, void *data, int64_t nbytes) {
  initialize(storage, &(lt_source){.device = LT_CPU}, &(lt_block){.data = data}, nbytes);
  storage->is_scratch = true;
}

static lt_status no_record(lt_context *ctx) {
  return lt_fail(ctx, LT_ERROR_MEMORY, "out of memory on cpu: cannot allocate a storage");
}

lt_status lt_storage_allocate(lt_context *ctx, const lt_source *source, int64_t nbytes,
                              lt_storage *storage, bool *is_zeroed) {
  lt_block block = {.is_zeroed = true};
  if (nbytes > 0) LT_TRY(source->allocator->allocate(ctx, source->user, nbytes, &block));
  initialize(storage, source, &block, nbytes);
  *is_zeroed = block.is_zeroed;
  return LT_OK;
}

static lt_status new_inline(lt_context *ctx, const lt_source *source, int64_t nbytes, bool zeroed,
                            lt_storage **out) {
  size_t size = sizeof(lt_storage) + LT_ALIGNMENT + (size_t)nbytes;
  bool is_small = size <= LT_SMALL_STORAGE_SIZE;
  lt_storage *storage =
      is_small ? lt_recycler_take(&ctx->small_storages, LT_SMALL_STORAGE_SIZE) : malloc(size);
  if (!storage) return no_record(ctx);
  char *after = (char *)(storage + 1), *data = after + -(uintptr_t)after % LT_ALIGNMENT;
  initialize(storage, source, &(lt_block){.data = data, .capacity = nbytes}, nbytes);
  storage->has_inline_data = true;
  storage->is_small_record = is_small;
  if (zeroed) memset(data, 0, (size_t)nbytes);
  *out = storage;
  return LT_OK;
}

static lt_status new_separate(lt_context *ctx, const lt_source *source, int64_t nbytes, bool zeroed,
                              lt_storage **out) {
  lt_storage *storage = lt_recycler_take(&ctx->small_storages, LT_SMALL_STORAGE_SIZE);
  if (!storage) return no_record(ctx);
  bool is_zeroed;
  lt_status status = lt_storage_allocate(ctx, source, nbytes, storage, &is_zeroed);
  storage->is_small_record = true;
  if (status == LT_OK && zeroed && !is_zeroed) {
    status = lt_zero_bytes(ctx, storage, 0, nbytes);
    if (status != LT_OK) lt_storage_return_memory(storage);
  }
  if (status == LT_OK) *out = storage;
  else free(storage);
  return status;
}

static lt_status new_counted(lt_context *ctx, const lt_source *source, int64_t nbytes, bool zeroed,
                             lt_storage **out) {
  LT_TRY(lt_budget_charge(ctx, source->device, nbytes, 1));
  lt_status status = source->user == &lt_host_pool && nbytes <= INLINE_UP_TO
                         ? new_inline(ctx, source, nbytes, zeroed, out)
                         : new_separate(ctx, source, nbytes, zeroed, out);
  if (status == LT_OK) lt_budget_confirm(ctx, source->device);
  else lt_budget_refund(ctx, source->device, nbytes, 1);
  return status;
}

/* A graph keeps its temporaries, so they must serve again within it. */
LT_NOINLINE static lt_status new_in_capture(lt_context *ctx, const lt_source *source,
                                            int64_t nbytes, bool zeroed, lt_storage **out) {
  bool is_pooled = source->device != LT_CPU && source->allocator == &lt_pool_allocator;
  lt_storage *storage = is_pooled ? lt_graph_reuse(ctx->capture, source->user, nbytes) : NULL;
  bool is_on_host = source->device == LT_CPU;
  if (!storage) LT_TRY(new_counted(ctx, source, nbytes, zeroed && is_on_host, &storage));
  lt_graph_note_birth(ctx->capture, storage);
  lt_status status = zeroed && !is_on_host ? lt_zero_bytes(ctx, storage, 0, nbytes) : LT_OK;
  if (status == LT_OK) *out = storage;
  else lt_storage_release(ctx, storage);
  return status;
}

/* Always zeroed, since a block may have been anybody's. A sandbox never captures. */
LT_NOINLINE static lt_status new_in_sandbox(lt_context *ctx, const lt_source *source,
                                            int64_t nbytes, lt_storage **out) {
  lt_debt debt;
  LT_TRY(lt_debt_incur(ctx, lt_storage_cost(source, nbytes), &debt));
  lt_status status = new_counted(ctx, source, nbytes, true, out);
  if (status == LT_OK) (*out)->debt = debt;
  else lt_debt_settle(&debt);
  return status;
}

lt_status lt_storage_new(lt_context *ctx, const lt_source *source, int64_t nbytes, bool zeroed,
                         lt_storage **out) {
  if (ctx->quota) return new_in_sandbox(ctx, source, nbytes, out);
  if (ctx->capture) return new_in_capture(ctx, source, nbytes, zeroed, out);
  return new_counted(ctx, source, nbytes, zeroed, out);
}

lt_status lt_storage_wrap(lt_context *ctx, lt_device device, void *data, int64_t nbytes,
                          lt_storage **out) {
  lt_block block = {.data = data, .capacity = nbytes};
  LT_TRY(lt_gpu_check_address(ctx, device, data, nbytes, &block.pin));
  lt_storage *storage = lt_recycler_take(&ctx->small_storages, LT_SMALL_STORAGE_SIZE);
  if (!storage) return no_record(ctx);
  initialize(storage, &(lt_source){.device = device}, &block, nbytes);
  storage->is_small_record = true;
  lt_status status = device == LT_CPU ? LT_OK : lt_uses_assume_foreign(ctx, storage);
  if (status != LT_OK) {
    free(storage);
    return status;
  }
  lt_budget_charge(ctx, device, 0, 1);
  *out = storage;
  return LT_OK;
}

lt_status lt_storage_new_deferred(lt_context *ctx, const lt_source *source, int64_t nbytes,
                                  lt_storage **out) {
  lt_storage *storage = *out = lt_recycler_take(&ctx->small_storages, LT_SMALL_STORAGE_SIZE);
  if (!storage) return no_record(ctx);
  initialize(storage, source, &(lt_block){NULL}, nbytes);
  lt_storage_set_direct_bytes(storage, -1);
  storage->is_deferred = storage->is_small_record = true;
  return LT_OK;
}

static lt_status fill_in(lt_context *ctx, lt_storage *storage) {
  const lt_source *source = &storage->source;
  if (ctx->capture && source->device != LT_CPU && lt_graph_reuse_for(ctx, storage)) return LT_OK;
  lt_block block;
  LT_TRY(lt_budget_charge(ctx, source->device, storage->nbytes, 1));
  lt_status status = source->allocator->allocate(ctx, source->user, storage->nbytes, &block);
  if (status != LT_OK) {
    lt_budget_refund(ctx, source->device, storage->nbytes, 1);
    return status;
  }
  lt_budget_confirm(ctx, source->device);
  storage->data = block.data;
  storage->capacity = block.capacity;
  storage->uses.latest = storage->uses.written = block.fence;
  storage->is_deferred = false;
  if (ctx->capture) lt_graph_note_birth(ctx->capture, storage);
  return LT_OK;
}

/* Zeroes what fill_in gave, at once and unrecorded, or else takes it back. */
static lt_status zero_filled_in(lt_context *ctx, lt_storage *storage) {
  lt_fusion *fusion = ctx->fusion;
  ctx->fusion = NULL;
  lt_status status = lt_zero_bytes(ctx, storage, 0, storage->nbytes);
  ctx->fusion = fusion;
  lt_storage_set_direct_bytes(storage, -1);
  if (status == LT_OK) return LT_OK;
  lt_storage_return_memory(storage);
  lt_budget_refund(ctx, storage->source.device, storage->nbytes, 1);
  storage->data = NULL;
  storage->uses.latest = storage->uses.written = 0;
  storage->is_deferred = true;
  return status;
}

lt_status lt_storage_fill_in(lt_context *ctx, lt_storage *storage) {
  if (!ctx->quota) return fill_in(ctx, storage);
  LT_TRY(lt_debt_incur(ctx, lt_storage_cost(&storage->source, storage->nbytes), &storage->debt));
  lt_status status = fill_in(ctx, storage);
  if (status == LT_OK) status = zero_filled_in(ctx, storage);
  if (status != LT_OK) lt_debt_settle(&storage->debt);
  return status;
}
