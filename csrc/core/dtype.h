#ifndef LT_DTYPE_H
#define LT_DTYPE_H

#include "core/common.h"

typedef enum lt_kind { LT_KIND_BOOL, LT_KIND_UNSIGNED, LT_KIND_SIGNED, LT_KIND_FLOAT } lt_kind;

/* Rows are X(name, enumerator, stored type, kind, extra arguments), in the order of lt_dtype. */
#define LT_INTEGER_DTYPES(X, ...)                                                                  \
  X(uint8, LT_UINT8, uint8_t, LT_KIND_UNSIGNED, __VA_ARGS__)                                       \
  X(uint16, LT_UINT16, uint16_t, LT_KIND_UNSIGNED, __VA_ARGS__)                                    \
  X(uint32, LT_UINT32, uint32_t, LT_KIND_UNSIGNED, __VA_ARGS__)                                    \
  X(uint64, LT_UINT64, uint64_t, LT_KIND_UNSIGNED, __VA_ARGS__)                                    \
  X(int8, LT_INT8, int8_t, LT_KIND_SIGNED, __VA_ARGS__)                                            \
  X(int16, LT_INT16, int16_t, LT_KIND_SIGNED, __VA_ARGS__)                                         \
  X(int32, LT_INT32, int32_t, LT_KIND_SIGNED, __VA_ARGS__)                                         \
  X(int64, LT_INT64, int64_t, LT_KIND_SIGNED, __VA_ARGS__)

#define LT_DTYPES(X, ...)                                                                          \
  X(boolean, LT_BOOL, uint8_t, LT_KIND_BOOL, __VA_ARGS__)                                          \
  LT_INTEGER_DTYPES(X, __VA_ARGS__)                                                                \
  X(float16, LT_FLOAT16, uint16_t, LT_KIND_FLOAT, __VA_ARGS__)                                     \
  X(bfloat16, LT_BFLOAT16, uint16_t, LT_KIND_FLOAT, __VA_ARGS__)                                   \
  X(float32, LT_FLOAT32, float, LT_KIND_FLOAT, __VA_ARGS__)                                        \
  X(float64, LT_FLOAT64, double, LT_KIND_FLOAT, __VA_ARGS__)

#define LT_DTYPE_TYPEDEF(name, id, type, ...) typedef type lt_##name;
LT_DTYPES(LT_DTYPE_TYPEDEF, )

static inline int64_t lt_dtype_size(lt_dtype dtype) {
#define LT_DTYPE_SIZE(name, id, type, ...) sizeof(type),
  static const uint8_t sizes[] = {LT_DTYPES(LT_DTYPE_SIZE, )};
  return sizes[dtype];
}

/* Runs `statement` with the constant SIZE equal to `size`, which is that of some dtype. */
#define LT_FOR_SIZE(size, statement)                                                               \
  do {                                                                                             \
    if ((size) == 4) {                                                                             \
      enum { SIZE = 4 };                                                                           \
      statement;                                                                                   \
    } else if ((size) == 8) {                                                                      \
      enum { SIZE = 8 };                                                                           \
      statement;                                                                                   \
    } else if ((size) == 1) {                                                                      \
      enum { SIZE = 1 };                                                                           \
      statement;                                                                                   \
    } else {                                                                                       \
      enum { SIZE = 2 };                                                                           \
      statement;                                                                                   \
    }                                                                                              \
  } while (0)

static inline lt_kind lt_dtype_kind(lt_dtype dtype) {
#define LT_DTYPE_KIND(name, id, type, kind, ...) (kind),
  static const uint8_t kinds[] = {LT_DTYPES(LT_DTYPE_KIND, )};
  return (lt_kind)kinds[dtype];
}

static inline bool lt_dtype_is_float(lt_dtype dtype) {
  return lt_dtype_kind(dtype) == LT_KIND_FLOAT;
}

static inline const char *lt_dtype_name(lt_dtype dtype) {
#define LT_DTYPE_NAME(name, id, ...) #name,
  static const char *const names[] = {LT_DTYPES(LT_DTYPE_NAME, )};
  return dtype == LT_BOOL ? "bool" : names[dtype]; /* `bool` is a macro, so not a row's name */
}

/* The significant bits of a float dtype. */
static inline int lt_dtype_precision(lt_dtype dtype) {
  return dtype == LT_FLOAT64 ? 53 : dtype == LT_FLOAT32 ? 24 : dtype == LT_FLOAT16 ? 11 : 8;
}

/* The range of a dtype that is not a float. */
static inline uint64_t lt_dtype_highest(lt_dtype dtype) {
  if (dtype == LT_BOOL) return 1;
  return UINT64_MAX >> (64 - 8 * lt_dtype_size(dtype) + (lt_dtype_kind(dtype) == LT_KIND_SIGNED));
}

static inline int64_t lt_dtype_lowest(lt_dtype dtype) {
  return lt_dtype_kind(dtype) == LT_KIND_SIGNED ? -(int64_t)lt_dtype_highest(dtype) - 1 : 0;
}

#endif
