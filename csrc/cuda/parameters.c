#include "cuda/parameters.h"

#include "core/backend.h"
#include "cuda/built_in.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *lt_signature_prelude(void) {
  for (int i = 0; i < lt_header_count; i++) {
    if (strcmp(lt_header_names[i], "cuda/kernels/signature.h") == 0) return lt_header_texts[i];
  }
  return "#error luatensor was built without cuda/kernels/signature.h";
}

static lt_parameter decode(int code) {
  int kind = code % LT_CODE_SIZE_UNIT / LT_CODE_KIND_UNIT, size = code / LT_CODE_SIZE_UNIT;
  lt_parameter parameter = {code % LT_CODE_KIND_UNIT, LT_DTYPE_COUNT, size > 0 ? size : 1};
  for (lt_dtype dtype = 0; dtype < LT_DTYPE_COUNT; dtype++) {
    int own_kind = dtype == LT_BFLOAT16 ? LT_IS_BFLOAT : (int)lt_dtype_kind(dtype);
    if (own_kind == kind && lt_dtype_size(dtype) == size) parameter.dtype = dtype;
  }
  return parameter;
}

/* The Itanium ABI writes the template argument 141 as Li141E. */
lt_status lt_parameters_read(lt_context *ctx, const char *lowered_name, lt_parameters *out) {
  out->count = 0;
  for (const char *at = lowered_name; (at = strstr(at, "Li")); at += 2) {
    if (out->count == LT_MAX_RAW_PARAMETERS) {
      return lt_refuse(ctx, "%s has more than %d parameters", out->kernel_name, out->count);
    }
    lt_parameter parameter = out->at[out->count++] = decode((int)strtol(at + 2, NULL, 10));
    if (parameter.passing == LT_BY_VALUE && parameter.dtype == LT_DTYPE_COUNT) {
      return lt_refuse(ctx,
                       "parameter %d of %s is a struct or another type that a script cannot pass "
                       "by value; take its fields one by one, or a pointer to it",
                       out->count, out->kernel_name);
    }
  }
  return LT_OK;
}

lt_status lt_parameters_blame(lt_context *ctx, const lt_parameters *parameters, int index,
                              lt_status status) {
  char cause[sizeof ctx->message];
  memcpy(cause, ctx->message, sizeof cause);
  return lt_fail(ctx, status, "argument %d of %s: %s", index + 1, parameters->kernel_name, cause);
}

static lt_text describe(const lt_raw_argument *argument) {
  if (argument->kind == LT_RAW_NUMBER) return lt_scalar_text(argument->number);
  lt_text text;
  if (argument->kind == LT_RAW_TENSOR) {
    snprintf(text.chars, sizeof text.chars, "a tensor of %s", lt_dtype_name(argument->dtype));
  } else {
    snprintf(text.chars, sizeof text.chars, "%s",
             argument->kind == LT_RAW_NULL ? "nil" : argument->description);
  }
  return text;
}

static lt_status take_number(lt_context *ctx, lt_dtype dtype, const lt_raw_argument *argument,
                             lt_element *value) {
  if (argument->kind != LT_RAW_NUMBER) {
    return lt_refuse(ctx, "expected %s (%s), got %s", dtype == LT_BOOL ? "a boolean" : "a number",
                     lt_dtype_name(dtype), describe(argument).chars);
  }
  if (!lt_scalar_fits(argument->number, dtype)) {
    return lt_refuse(ctx,
                     "%s does not fit %s, which holds whole numbers from %" PRId64 " to %" PRIu64,
                     describe(argument).chars, lt_dtype_name(dtype), lt_dtype_lowest(dtype),
                     lt_dtype_highest(dtype));
  }
  lt_scalar_cast(argument->number, dtype, value);
  return LT_OK;
}

/* `device` is LT_CPU until a tensor has been seen. */
static lt_status take_tensor(lt_context *ctx, const lt_parameter *parameter,
                             const lt_raw_argument *argument, lt_device *device) {
  bool takes_any = parameter->dtype == LT_DTYPE_COUNT;
  if (argument->kind != LT_RAW_TENSOR || (!takes_any && argument->dtype != parameter->dtype)) {
    return lt_refuse(ctx, "expected a tensor of %s, got %s",
                     takes_any ? "any dtype" : lt_dtype_name(parameter->dtype),
                     describe(argument).chars);
  }
  lt_device own = lt_storage_device(argument->storage);
  if (own == LT_CPU) return lt_refuse(ctx, "the tensor is on the cpu; move it with cuda()");
  if (*device != LT_CPU && own != *device) {
    return lt_refuse(ctx, "the tensor is on %s, but an earlier one is on %s",
                     lt_device_text(own).chars, lt_device_text(*device).chars);
  }
  *device = own;
  if (!argument->is_contiguous) {
    return lt_refuse(ctx, "the tensor is not contiguous; copy it with contiguous()");
  }
  if (parameter->passing == LT_BY_POINTER && argument->storage->is_readonly) {
    return lt_fail(ctx, LT_ERROR_STATE, "the tensor is read-only, but the pointer is not const");
  }
  return LT_OK;
}

lt_status lt_parameters_check(lt_context *ctx, const lt_parameters *parameters,
                              const lt_raw_launch *launch, lt_element *values, lt_device *device) {
  if (launch->argument_count != parameters->count) {
    return lt_refuse(ctx, "%s takes %d argument%s after the launch options, got %d",
                     parameters->kernel_name, parameters->count, parameters->count == 1 ? "" : "s",
                     launch->argument_count);
  }
  lt_device seen = LT_CPU;
  for (int i = 0; i < parameters->count; i++) {
    const lt_parameter *parameter = &parameters->at[i];
    const lt_raw_argument *argument = &launch->arguments[i];
    lt_status status = LT_OK;
    values[i] = (lt_element){{0}};
    if (parameter->passing == LT_BY_VALUE) {
      status = take_number(ctx, parameter->dtype, argument, &values[i]);
    } else if (argument->kind != LT_RAW_NULL) {
      status = take_tensor(ctx, parameter, argument, &seen);
    }
    if (status != LT_OK) return lt_parameters_blame(ctx, parameters, i, status);
  }
  if (seen != LT_CPU) *device = seen;
  return LT_OK;
}
