#include "core/backend.h"

#include <stdio.h>
#include <string.h>

lt_text lt_device_text(lt_device device) {
  lt_text text;
  if (device == LT_CPU) strcpy(text.chars, "cpu"); /* NOLINT(clang-analyzer-security.*): it fits */
  else snprintf(text.chars, sizeof text.chars, "cuda:%d", device);
  return text;
}

lt_status lt_device_parse(lt_context *ctx, const char *name, size_t length, lt_device *out) {
  *out = strcmp(name, "cpu") == 0 ? LT_CPU : 0;
  if (strlen(name) == length) {
    if (*out == LT_CPU || strcmp(name, "cuda") == 0) return LT_OK;
    if (length > 5 && length <= 7 && strncmp(name, "cuda:", 5) == 0 &&
        strspn(name + 5, "0123456789") == length - 5) {
      *out = (lt_device)strtol(name + 5, NULL, 10);
      if (*out < LT_MAX_GPUS) return LT_OK;
    }
  }
  return lt_refuse(ctx,
                   "unknown device \"%.40s\": expected \"cpu\", \"cuda\" or \"cuda:N\" with N "
                   "from 0 to %d",
                   name, LT_MAX_GPUS - 1);
}
