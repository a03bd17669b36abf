/* One value on its way between a caller and a tensor, held without loss. */
#ifndef LT_SCALAR_H
#define LT_SCALAR_H

#include "core/context.h"
#include "core/convert.h"

typedef struct lt_scalar {
  lt_kind kind;
  union {
    int64_t integer; /* signed, and bool */
    uint64_t natural;
    double real;
  };
} lt_scalar;

/* Room for one element of any dtype. */
typedef struct lt_element {
  _Alignas(8) char bytes[8];
} lt_element;

static inline lt_scalar lt_scalar_integer(int64_t value) {
  return (lt_scalar){.kind = LT_KIND_SIGNED, .integer = value};
}

static inline lt_scalar lt_scalar_real(double value) {
  return (lt_scalar){.kind = LT_KIND_FLOAT, .real = value};
}

static inline double lt_scalar_to_double(lt_scalar value) {
  if (value.kind == LT_KIND_FLOAT) return value.real;
  return value.kind == LT_KIND_UNSIGNED ? (double)value.natural : (double)value.integer;
}

LT_INLINE lt_scalar lt_scalar_load(lt_dtype dtype, const void *element) {
  switch (dtype) {
#define LT_SCALAR_LOAD(name, id, type, of_kind, ...)                                               \
  case id:                                                                                         \
    if ((of_kind) == LT_KIND_FLOAT)                                                                \
      return lt_scalar_real((double)lt_load_##name(*(const lt_##name *)element));                  \
    return (lt_scalar){.kind = (of_kind),                                                          \
                       .integer = (int64_t)lt_load_##name(*(const lt_##name *)element)};
    LT_DTYPES(LT_SCALAR_LOAD, )
  default: __builtin_unreachable();
  }
}

/* Converts as `to` does: it rounds, wraps and saturates. */
LT_INLINE void lt_scalar_cast(lt_scalar value, lt_dtype dtype, void *element) {
  switch (dtype) {
#define LT_SCALAR_CAST(name, id, ...)                                                              \
  case id:                                                                                         \
    *(lt_##name *)element = value.kind == LT_KIND_FLOAT      ? lt_store(name, value.real)          \
                            : value.kind == LT_KIND_UNSIGNED ? lt_store(name, value.natural)       \
                                                             : lt_store(name, value.integer);      \
    return;
    LT_DTYPES(LT_SCALAR_CAST, )
  default: __builtin_unreachable();
  }
}

/* Whether `dtype` takes `value`: floats take anything, the rest only whole numbers in range. */
LT_INLINE bool lt_scalar_fits(lt_scalar value, lt_dtype dtype) {
  if (lt_dtype_is_float(dtype)) return true;
  uint64_t highest = lt_dtype_highest(dtype);
  int64_t lowest = lt_dtype_lowest(dtype);
  if (value.kind == LT_KIND_FLOAT) {
    double v = value.real;
    if (!(v >= (double)lowest && v < (double)highest + 1)) return false;
    return v >= 0x1p63 || v == (double)(int64_t)v;
  }
  if (value.kind != LT_KIND_UNSIGNED && value.integer < 0) return value.integer >= lowest;
  return value.natural <= highest;
}

/* Sets the message for a value that does not fit. */
void lt_scalar_explain_misfit(lt_context *ctx, lt_scalar value, lt_dtype dtype);

/* Writes nothing unless the value fits. */
LT_INLINE lt_status lt_scalar_store(lt_context *ctx, lt_scalar value, lt_dtype dtype,
                                    void *element) {
  if (!lt_scalar_fits(value, dtype)) {
    lt_scalar_explain_misfit(ctx, value, dtype);
    return LT_ERROR_ARGUMENT;
  }
  lt_scalar_cast(value, dtype, element);
  return LT_OK;
}

/* The same text whether a whole number is held as an integer or as a float. */
lt_text lt_scalar_text(lt_scalar value);

#endif
