/* The record of misuse that no spec has acknowledged yet. */
#include "double.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static size_t count;
static char lines[CUDA_DOUBLE_REPORT_SIZE];

void violation_record(const char *format, ...) {
  char cause[256];
  va_list values;
  va_start(values, format);
  vsnprintf(cause, sizeof cause, format, values);
  va_end(values);
  fprintf(stderr, "cuda-double: violation: %s: %s\n", call_name(), cause);
  size_t used = strlen(lines);
  snprintf(lines + used, sizeof lines - used, "%s: %s\n", call_name(), cause);
  count++;
}

void violation_forget_all(void) {
  count = 0;
  lines[0] = '\0';
}

bool violation_print_report(void) {
  if (count) fprintf(stderr, "cuda-double: unacknowledged violations: %zu\n%s", count, lines);
  return count > 0;
}

size_t cuda_double_take_violations(char *report, size_t size) {
  double_lock();
  size_t taken = count;
  if (report) snprintf(report, size, "%s", lines);
  violation_forget_all();
  double_unlock();
  return taken;
}
