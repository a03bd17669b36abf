#include "core/scalar.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

lt_text lt_scalar_text(lt_scalar value) {
  lt_text text;
  size_t size = sizeof text.chars;
  if (value.kind == LT_KIND_BOOL) {
    snprintf(text.chars, size, "%s", value.integer ? "true" : "false");
  } else if (value.kind == LT_KIND_UNSIGNED) {
    snprintf(text.chars, size, "%" PRIu64, value.natural);
  } else if (value.kind == LT_KIND_SIGNED) {
    snprintf(text.chars, size, "%" PRId64, value.integer);
  } else if (isnan(value.real)) {
    snprintf(text.chars, size, "nan");
  } else if (fabs(value.real) <= 0x1p64 && value.real == floor(value.real)) {
    snprintf(text.chars, size, "%.0f", value.real);
  } else {
    snprintf(text.chars, size, "%.14g", value.real);
    if (strtod(text.chars, NULL) != value.real) snprintf(text.chars, size, "%.17g", value.real);
  }
  return text;
}

void lt_scalar_explain_misfit(lt_context *ctx, lt_scalar value, lt_dtype dtype) {
  lt_set_message(ctx,
                 "%s does not fit %s, which holds whole numbers from %" PRId64 " to %" PRIu64
                 "; convert with to(\"float32\")",
                 lt_scalar_text(value).chars, lt_dtype_name(dtype), lt_dtype_lowest(dtype),
                 lt_dtype_highest(dtype));
}
