/* The guard before foreign code, for luatensor_check and t:check. */
#include "api/api.h"

#include "core/backend.h"

#include <stdio.h>
#include <string.h>

static void add_choice(lt_text *text, const char *choice) {
  size_t used = strlen(text->chars);
  snprintf(text->chars + used, sizeof text->chars - used, "%s%.16s", used ? " or " : "", choice);
}

static lt_text dtypes_text(uint64_t dtypes) {
  lt_text text = {""};
  for (lt_dtype dtype = 0; dtype < LT_DTYPE_COUNT; dtype++) {
    if (dtypes & LUATENSOR_ONLY(dtype)) add_choice(&text, lt_dtype_name(dtype));
  }
  return text;
}

static lt_text devices_text(uint64_t devices) {
  lt_text text = {""};
  if (devices == LUATENSOR_ANY_GPU) return (lt_text){"cuda"};
  for (lt_device device = LT_CPU; device < LT_MAX_GPUS; device++) {
    if (devices & LUATENSOR_ONLY(lta_public_device(device))) {
      add_choice(&text, lt_device_text(device).chars);
    }
  }
  return text;
}

static lt_status check_shape(lt_context *ctx, const lt_tensor *t, int ndim, const int64_t *shape) {
  if (!shape) {
    if (ndim == 0 || ndim == t->ndim) return LT_OK;
    return lt_refuse(ctx, "expected %d dimensions, got shape %s", ndim, lt_shape_text(t).chars);
  }
  if (ndim < 0 || ndim > LT_MAX_DIMS) {
    return lt_refuse(ctx, "ndim must be from 0 to %d, got %d", LT_MAX_DIMS, ndim);
  }
  bool matches = ndim == t->ndim;
  for (int d = 0; matches && d < ndim; d++) matches = shape[d] == -1 || shape[d] == t->shape[d];
  if (matches) return LT_OK;
  return lt_refuse(ctx, "expected shape %s, got %s", lt_dims_text(ndim, shape).chars,
                   lt_shape_text(t).chars);
}

lt_status lta_check_constraints(lt_context *ctx, const lt_tensor *t,
                                const luatensor_constraints *wanted) {
  if (wanted->dtypes && !(wanted->dtypes & LUATENSOR_ONLY(t->dtype))) {
    return lt_refuse(ctx, "expected dtype %s, got %s", dtypes_text(wanted->dtypes).chars,
                     lt_dtype_name(t->dtype));
  }
  LT_TRY(check_shape(ctx, t, wanted->ndim, wanted->shape));
  lt_device device = lt_tensor_device(t);
  if (wanted->devices && !(wanted->devices & LUATENSOR_ONLY(lta_public_device(device)))) {
    return lt_refuse(ctx, "expected device %s, got %s", devices_text(wanted->devices).chars,
                     lt_device_text(device).chars);
  }
  if (wanted->is_contiguous && !lt_tensor_is_contiguous(t)) {
    return lt_refuse(ctx, "expected a contiguous tensor, got shape %s with strides %s",
                     lt_shape_text(t).chars, lt_dims_text(t->ndim, t->strides).chars);
  }
  lt_status status = wanted->is_writable ? lt_tensor_check_writable(ctx, t) : LT_OK;
  if (status == LT_OK) return LT_OK;
  char reason[sizeof ctx->message];
  memcpy(reason, ctx->message, sizeof reason);
  return lt_fail(ctx, status, "expected a writable tensor: %s", reason);
}
