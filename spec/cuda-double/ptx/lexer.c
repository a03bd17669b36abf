/* Tokens and literals. */
#include "parser.h"
#include "real.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void ptx_reject(parser *p, const char *format, ...) {
  int used = snprintf(p->error, PTX_MESSAGE_SIZE, "PTX line %u: ", p->line);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(p->error + used, PTX_MESSAGE_SIZE - (size_t)used, format, arguments);
  va_end(arguments);
  longjmp(p->on_error, 1);
}

/* Not from ctype.h, which follows the locale. */
static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool is_name_part(char c) {
  return ((c | 32) >= 'a' && (c | 32) <= 'z') || is_digit(c) || c == '_' || c == '$';
}

static bool comes(const parser *p, const char pair[2]) {
  return p->end - p->next >= 2 && p->next[0] == pair[0] && p->next[1] == pair[1];
}

static void run_to(parser *p, char stop) {
  const char *found = memchr(p->next, stop, (size_t)(p->end - p->next));
  p->next = found ? found : p->end;
}

static void skip_blanks(parser *p) {
  while (p->next < p->end) {
    if ((unsigned char)*p->next <= ' ') {
      p->line += *p->next++ == '\n';
    } else if (comes(p, "//")) {
      run_to(p, '\n');
    } else if (comes(p, "/*")) {
      for (p->next += 2; p->next < p->end && !comes(p, "*/");) p->line += *p->next++ == '\n';
      if (p->next < p->end) p->next += 2;
    } else {
      return;
    }
  }
}

/* Mnemonics and numbers keep their dots, but ".reg.b32" is two directives. */
static void run_over_word(parser *p, bool keeps_dots) {
  while (p->next < p->end) {
    if (is_name_part(*p->next) || (keeps_dots && *p->next == '.')) p->next++;
    else if (comes(p, "::")) p->next += 2;
    else return;
  }
}

word ptx_take(parser *p) {
  word taken = p->token;
  skip_blanks(p);
  const char *start = p->next;
  if (start < p->end) {
    char first = *p->next++;
    if (first == '"') {
      run_to(p, '"');
      if (p->next < p->end) p->next++;
    } else if (is_name_part(first) || first == '%' || first == '.') {
      run_over_word(p, first != '.');
    }
  }
  p->token = (word){start, (size_t)(p->next - start)};
  return taken;
}

static _Noreturn void reject_token(parser *p, const char *wanted) {
  if (!p->token.length) ptx_reject(p, "expected %s, but the text ends", wanted);
  ptx_reject(p, "expected %s, not '%.*s'", wanted, SPELLED(p->token));
}

word ptx_take_name(parser *p) {
  if (!p->token.length || ptx_at_number(p) ||
      !(is_name_part(*p->token.start) || *p->token.start == '%'))
    reject_token(p, "a name");
  return ptx_take(p);
}

void ptx_expect(parser *p, const char *text) {
  if (!take_if(p, text)) reject_token(p, text);
}

void ptx_skip_line(parser *p) {
  run_to(p, '\n');
  ptx_take(p);
}

void ptx_skip_past(parser *p, const char *text) {
  while (p->token.length && !at(p, text)) ptx_take(p);
  ptx_expect(p, text);
}

bool ptx_at_number(const parser *p) {
  return p->token.length && (is_digit(*p->token.start) || *p->token.start == '-');
}

static uint64_t read_digits(parser *p, const char *digits, int base) {
  char *rest;
  uint64_t value = strtoull(digits, &rest, base);
  if (rest == digits || rest[*rest == 'U']) reject_token(p, "a number");
  return value;
}

/* Not by strtod, which follows the locale. */
static double read_decimal(parser *p, char *text, char *point) {
  size_t places = strlen(point + 1);
  memmove(point, point + 1, places + 1);
  return (double)read_digits(p, text, 10) / pow(10, (double)places);
}

uint64_t ptx_take_number(parser *p, value_type type) {
  bool is_negative = take_if(p, "-");
  char text[72];
  if (!ptx_at_number(p) || p->token.length >= sizeof text) reject_token(p, "a number");
  memcpy(text, p->token.start, p->token.length);
  text[p->token.length] = '\0';
  int prefix = text[0] == '0' ? text[1] | 32 : 0;
  char *point = strchr(text, '.');
  uint64_t bits;
  if (prefix == 'f' || prefix == 'd' || point) {
    value_type written = prefix == 'f' ? F32 : F64;
    bits = point ? bits_of_double(read_decimal(p, text, point)) : read_digits(p, text + 2, 16);
    bits ^= (uint64_t)is_negative << (shape_of(written).bits - 1);
    if (type != written && (type == F32 || type == F64))
      bits = real_encode(type, real_decode(written, bits), TO_NEAREST);
  } else {
    bits = prefix == 'b' ? read_digits(p, text + 2, 2) : read_digits(p, text, 0);
    if (is_negative) bits = -bits;
  }
  ptx_take(p);
  return bits;
}

uint32_t ptx_take_count(parser *p, uint32_t limit) {
  uint64_t count = ptx_take_number(p, U64);
  if (count > limit) ptx_reject(p, "unsupported: a count above %u", limit);
  return (uint32_t)count;
}

uint64_t ptx_take_offset(parser *p) {
  return take_if(p, "+") || at(p, "-") ? ptx_take_number(p, S64) : 0;
}

char *ptx_copy_word(word text) {
  char *copy = ptx_allocate(text.length + 1);
  memcpy(copy, text.start, text.length);
  copy[text.length] = '\0';
  return copy;
}
