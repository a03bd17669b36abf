/* The environment variables listed in control.h. A malformed one is a violation. */
#include "double.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

double_settings settings;

static bool parse_number(const char *text, uint64_t limit, uint64_t *number) {
  if (!isdigit((unsigned char)*text)) return false;
  static const char units[] = "KMG";
  char *rest;
  uint64_t digits = strtoull(text, &rest, 10);
  const char *unit = *rest ? strchr(units, *rest) : NULL;
  int shift = unit ? 10 * (int)(unit - units + 1) : 0;
  if (rest[unit ? 1 : 0] != '\0' || digits > limit >> shift) return false;
  *number = digits << shift;
  return true;
}

static uint64_t read_number(const char *variable, uint64_t fallback, uint64_t limit) {
  const char *text = getenv(variable);
  uint64_t number = fallback;
  if (text && *text && !parse_number(text, limit, &number))
    violation_record("%s=%s is not a number up to %llu", variable, text, (unsigned long long)limit);
  return number;
}

static bool inject_described(const char *text) {
  char name[64] = "";
  size_t length = strcspn(text, ":");
  uint64_t code;
  if (length >= sizeof name || text[length] != ':') return false;
  if (!parse_number(text + length + 1, CUDA_ERROR_UNKNOWN, &code)) return false;
  memcpy(name, text, length);
  return cuda_double_inject(strcmp(name, "*") == 0 ? NULL : name, (int)code, 0, -1);
}

/* No other thread can be inside the library yet, so this needs no lock. */
__attribute__((constructor)) static void read_environment(void) {
  settings.device_count = (int)read_number("CUDA_DOUBLE_DEVICES", 2, MAX_DEVICES);
  settings.device_memory = read_number("CUDA_DOUBLE_MEMORY", 1ULL << 30, 1ULL << 40);
  settings.driver_version = (int)read_number("CUDA_DOUBLE_DRIVER_VERSION", 13000, INT32_MAX);
  settings.gl_device = (int)read_number("CUDA_DOUBLE_GL_DEVICE", 0, MAX_DEVICES - 1);
  settings.skips_launches = read_number("CUDA_DOUBLE_SKIP_LAUNCHES", 0, 1);
  const char *failure = getenv("CUDA_DOUBLE_FAIL");
  if (failure && *failure && !inject_described(failure))
    violation_record("CUDA_DOUBLE_FAIL=%s is not an entry point, a colon and a code", failure);
}
