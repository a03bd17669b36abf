/* The functions that a driver links into a module: assert and printf. */
#include "machine.h"
#include "real.h"

#include <stdio.h>

enum { TEXT_SIZE = 4096, CONVERSION_SIZE = 32 };

static uint64_t read_value(warp *w, unsigned lane, uint64_t address, size_t size) {
  region last = {0};
  uint64_t value = 0;
  memcpy(&value, reach(w, lane, address, (access_kind){GENERIC, size, false}, &last), size);
  return value;
}

/* Cuts off a longer string. */
static const char *read_text(warp *w, unsigned lane, uint64_t address, char text[TEXT_SIZE]) {
  if (!address) return "(null)";
  size_t length = 0;
  while (length < TEXT_SIZE - 1 && (text[length] = (char)read_value(w, lane, address + length, 1)))
    length++;
  text[length] = '\0';
  return text;
}

static uint64_t fail_assertion(warp *w, unsigned lane, const uint64_t *arguments) {
  char condition[TEXT_SIZE], file[TEXT_SIZE];
  ptx_fault(w, lane, PTX_ASSERT, "%s:%u: assertion '%s' failed",
            read_text(w, lane, arguments[1], file), (unsigned)arguments[2],
            read_text(w, lane, arguments[0], condition));
}

/* The arguments of a printf, each aligned to its size. */
typedef struct {
  warp *warp;
  unsigned lane, taken;
  uint64_t next;
} argument_list;

static uint64_t take_argument(argument_list *list, size_t size) {
  uint64_t address = (list->next + size - 1) & ~(uint64_t)(size - 1);
  list->next = address + size;
  list->taken++;
  return read_value(list->warp, list->lane, address, size);
}

/* `conversion` is as in "%-8.3lld", without the final letter. */
static void print_argument(const char *conversion, char letter, bool is_long, argument_list *list) {
  char format[CONVERSION_SIZE + 1], text[TEXT_SIZE];
  snprintf(format, sizeof format, "%s%c", conversion, letter);
  if (strchr("aAeEfFgG", letter)) printf(format, as_double(take_argument(list, 8)));
  else if (letter == 's')
    printf(format, read_text(list->warp, list->lane, take_argument(list, 8), text));
  else if (letter == 'p') printf(format, (void *)(uintptr_t)take_argument(list, 8));
  else if (!strchr("cdiouxX", letter)) fputs(format, stdout);
  else if (is_long) printf(format, (long long)take_argument(list, 8));
  else printf(format, (int)take_argument(list, 4));
}

/* Starts after the %, and returns the rest of the format. */
static const char *print_conversion(const char *format, argument_list *list) {
  enum { LONGEST_PIECE = sizeof "-2147483648" };
  char conversion[CONVERSION_SIZE] = "%";
  size_t length = 1;
  for (; *format && strchr("-+ #0123456789.*hlz", *format); format++) {
    if (length + LONGEST_PIECE > sizeof conversion) continue;
    if (*format != '*') conversion[length++] = *format;
    else
      length +=
          (size_t)snprintf(conversion + length, LONGEST_PIECE, "%d", (int)take_argument(list, 4));
  }
  if (!*format) return format;
  if (*format == '%') putchar('%');
  else print_argument(conversion, *format, strpbrk(conversion, "lz") != NULL, list);
  return format + 1;
}

static uint64_t print_formatted(warp *w, unsigned lane, const uint64_t *arguments) {
  char text[TEXT_SIZE];
  argument_list list = {w, lane, 0, arguments[1]};
  for (const char *rest = read_text(w, lane, arguments[0], text); *rest;) {
    if (*rest == '%') rest = print_conversion(rest + 1, &list);
    else putchar(*rest++);
  }
  return list.taken;
}

builtin *ptx_builtin_named(const char *name, uint32_t formal_count) {
  if (strcmp(name, "__assertfail") == 0 && formal_count == 5) return fail_assertion;
  if (strcmp(name, "vprintf") == 0 && formal_count == 3) return print_formatted;
  return NULL;
}
