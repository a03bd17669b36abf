/* The public DLPack functions. */
#include "api/dlpack.h"

#include "core/copy.h"

#define KNOWN_FLAGS (LUATENSOR_DLPACK_COPY | LUATENSOR_DLPACK_BORROW | LUATENSOR_DLPACK_UNPINNED)

static lt_status export_in_place(lt_context *ctx, const lt_tensor *t, lta_dlpack_terms terms,
                                 void *stream, void **out) {
  LT_TRY(lta_dlpack_check(ctx, t->storage, false, terms));
  LT_TRY(lt_tensor_enter(ctx, t));
  lt_status status = lta_dlpack_hand_over(ctx, t->storage, stream, &terms);
  if (status == LT_OK) status = lta_dlpack_export(ctx, t, terms, out);
  lt_storage_leave(t->storage);
  return status;
}

static lt_status export(lt_context *ctx, const lt_tensor *t, unsigned flags, bool is_legacy,
                        void *stream, void **out) {
  if (flags & ~KNOWN_FLAGS) return lt_refuse(ctx, "unknown flags 0x%x", flags & ~KNOWN_FLAGS);
  lta_dlpack_terms terms = {.is_legacy = is_legacy,
                            .is_copy = flags & LUATENSOR_DLPACK_COPY,
                            .is_borrowed = flags & LUATENSOR_DLPACK_BORROW,
                            .hides_pinning = flags & LUATENSOR_DLPACK_UNPINNED};
  if (!terms.is_copy) return export_in_place(ctx, t, terms, stream, out);
  lt_tensor copy;
  LT_TRY(lt_tensor_new(ctx, lt_tensor_device(t), t->dtype, t->ndim, t->shape, &copy));
  lt_status status = lt_copy(ctx, &copy, t, false);
  if (status == LT_OK) status = export_in_place(ctx, &copy, terms, stream, out);
  lt_storage_release(ctx, copy.storage);
  return status;
}

lt_status luatensor_to_dlpack(luatensor_context *ctx, const luatensor_tensor *t, unsigned flags,
                              void *stream, struct DLManagedTensorVersioned **out) {
  LTA_NEED_RESULT(out);
  LTA_NEED(ctx);
  LTA_NEED(t);
  LTA_TRY(ctx, export(ctx, &t->tensor, flags, false, stream, (void **)out));
  return LT_OK;
}

lt_status luatensor_to_legacy_dlpack(luatensor_context *ctx, const luatensor_tensor *t,
                                     unsigned flags, void *stream, struct DLManagedTensor **out) {
  LTA_NEED_RESULT(out);
  LTA_NEED(ctx);
  LTA_NEED(t);
  LTA_TRY(ctx, export(ctx, &t->tensor, flags, true, stream, (void **)out));
  return LT_OK;
}

static lt_status import(lt_context *ctx, void *managed, bool is_legacy, luatensor_tensor **out) {
  lta_dlpack_import found;
  luatensor_tensor *made;
  LT_TRY(lta_dlpack_read(ctx, managed, is_legacy, &found));
  LT_TRY(lta_new_handle(ctx, &made));
  lt_status status = lta_dlpack_adopt(ctx, &found);
  if (status == LT_OK) lt_tensor_assign(&made->tensor, &found.tensor);
  return lta_deliver(ctx, status, made, out);
}

lt_status luatensor_from_dlpack(luatensor_context *ctx, struct DLManagedTensorVersioned *managed,
                                luatensor_tensor **out) {
  LTA_NEED_RESULT(out);
  LTA_NEED(ctx);
  LTA_TRY(ctx, import(ctx, managed, false, out));
  return LT_OK;
}

lt_status luatensor_from_legacy_dlpack(luatensor_context *ctx, struct DLManagedTensor *managed,
                                       luatensor_tensor **out) {
  LTA_NEED_RESULT(out);
  LTA_NEED(ctx);
  LTA_TRY(ctx, import(ctx, managed, true, out));
  return LT_OK;
}
