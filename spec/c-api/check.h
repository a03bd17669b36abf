/* What the C test programs share. The first failure ends the program, and says where. */
#ifndef CHECK_H
#define CHECK_H

#include <luatensor.h>

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void check_at(bool holds, const char *file, int line, const char *text) {
  if (holds) return;
  fprintf(stderr, "%s:%d: failed: %s\nlast message: %s\n", file, line, text, luatensor_message());
  _Exit(1);
}

#define CHECK(condition) check_at(condition, __FILE__, __LINE__, #condition)
#define OK(call) check_at((call) == LT_OK, __FILE__, __LINE__, #call)

/* The message must name the function that `call` starts with, and hold `text`. */
static inline bool last_message_fits(const char *call, const char *text) {
  size_t name = strcspn(call, "(");
  const char *message = luatensor_message();
  return strncmp(message, call, name) == 0 && message[name] == ':' && strstr(message, text);
}

#define FAILS(status, call, text)                                                                  \
  check_at((call) == (status) && last_message_fits(#call, text), __FILE__, __LINE__, #call)
#define REFUSED(call, text)                                                                        \
  check_at((call) == LT_ERROR_ARGUMENT && last_message_fits(#call, text), __FILE__, __LINE__, #call)

#define DIMS(...) ((const int64_t[]){__VA_ARGS__})
#define LAYOUT(dtype, ...)                                                                         \
  (&(luatensor_layout){dtype, sizeof DIMS(__VA_ARGS__) / sizeof(int64_t), DIMS(__VA_ARGS__)})
#define FLOATS(...) LAYOUT(LT_FLOAT32, __VA_ARGS__)

static inline void count_call(void *counter) { ++*(atomic_int *)counter; }

static inline luatensor_op op_named(const char *name) {
  luatensor_op op;
  OK(luatensor_find_op(name, &op));
  return op;
}

static inline float *floats_of(luatensor_context *ctx, luatensor_tensor *t) {
  void *data;
  OK(luatensor_data(ctx, t, &data));
  return data;
}

#endif
