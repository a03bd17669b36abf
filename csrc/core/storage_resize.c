/* Changing a storage's size. */
#include "core/budget.h"
#include "core/copy.h"
#include "core/site.h"
#include "core/storage_parts.h"

#include <inttypes.h>

static const char *obstacle_to_moving(const lt_storage *storage) {
  if (!lt_storage_is_resizable(storage)) return "it wraps foreign memory, which has no allocator";
  if (lt_storage_is_shared(storage)) return "it is shared, or held by a graph or a DLPack export";
  if (storage->is_pinned_in_place) return "it is pinned in place";
  if (lt_storage_is_exported(storage)) return "an FFI pointer or a DLPack capsule still holds it";
  return NULL;
}

lt_status lt_storage_check_movable(lt_context *ctx, const lt_storage *storage) {
  LT_TRY(lt_storage_check(ctx, storage, 0));
  const char *obstacle = obstacle_to_moving(storage);
  if (!obstacle) return LT_OK;
  return lt_fail(ctx, LT_ERROR_STATE, "the storage of %" PRId64 " bytes cannot be resized: %s",
                 storage->nbytes, obstacle);
}

static lt_status resize_within_block(lt_context *ctx, lt_storage *storage, int64_t nbytes) {
  int64_t before = storage->nbytes;
  storage->nbytes = nbytes;
  lt_status status = nbytes > before ? lt_zero_bytes(ctx, storage, before, nbytes - before) : LT_OK;
  if (status != LT_OK) storage->nbytes = before;
  return status;
}

static lt_status move_to_new_block(lt_context *ctx, lt_storage *storage, int64_t nbytes) {
  lt_storage moved;
  bool is_zeroed;
  LT_TRY(lt_storage_allocate(ctx, &storage->source, nbytes, &moved, &is_zeroed));
  int64_t kept = lt_min(nbytes, storage->nbytes);
  lt_status status = lt_copy_bytes(ctx, &moved, storage, kept);
  if (status == LT_OK && !is_zeroed) status = lt_zero_bytes(ctx, &moved, kept, nbytes - kept);
  lt_storage_return_memory(status == LT_OK ? storage : &moved);
  if (status != LT_OK) return status;
  storage->data = moved.data;
  storage->nbytes = nbytes;
  storage->capacity = moved.capacity;
  storage->uses = moved.uses;
  storage->pin = moved.pin;
  storage->has_inline_data = false;
  return LT_OK;
}

lt_status lt_storage_resize(lt_context *ctx, lt_storage *storage, int64_t nbytes) {
  LT_TRY(lt_storage_check_movable(ctx, storage));
  if (ctx->capture && storage->source.device != LT_CPU) {
    return lt_fail(ctx, LT_ERROR_STATE, "resizing cannot be captured in a graph");
  }
  lt_device device = storage->source.device;
  int64_t before = storage->nbytes;
  /* Pools round sizes up, which makes growth by small steps linear. */
  bool stays = storage->source.allocator == &lt_pool_allocator && nbytes <= storage->capacity &&
               nbytes > storage->capacity / 2;
  int64_t cost = lt_storage_cost(&storage->source, nbytes);
  LT_TRY(lt_debt_check_change(ctx, &storage->debt, cost));
  if (nbytes > before) LT_TRY(lt_budget_charge(ctx, device, nbytes - before, 0));
  lt_status status =
      stays ? resize_within_block(ctx, storage, nbytes) : move_to_new_block(ctx, storage, nbytes);
  lt_budget_refund(ctx, device, lt_max(before, nbytes) - storage->nbytes, 0);
  lt_budget_confirm(ctx, device);
  if (status == LT_OK) lt_debt_change(ctx, &storage->debt, cost);
  if (storage->site) lt_site_resize(storage->site, storage->nbytes);
  lt_storage_set_direct_bytes(storage, -1);
  return status;
}
