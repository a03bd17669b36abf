/* The rows of the op table, as op_NAME::apply<Type>(a, b, c, d). */
#pragma once

#include "cuda/kernels/elements.cuh"

#define M(name)                                                                                    \
  [](auto... x) {                                                                                  \
    if constexpr (sizeof(T) == 4) return name##f((float)x...);                                     \
    else return name((double)x...);                                                                \
  }

template <class Type, bool is_float = Type::kind == LT_KIND_FLOAT> struct functions;

#define F(name) name
#define IS_BOOL (Type::id == LT_BOOL)
template <class Type> struct functions<Type, true> {
  typedef typename Type::stored T;
  typedef typename bits<sizeof(T)>::stored U;
#define IS_FLOAT 1
#include "core/op_functions.h"
#undef IS_FLOAT
};

template <class Type> struct functions<Type, false> {
  typedef typename Type::stored T;
  typedef typename bits<sizeof(T)>::stored U;
#define IS_FLOAT 0
#include "core/op_functions.h"
#undef IS_FLOAT
};
#undef F

/* The compiler assumes that signed integers never wrap. This keeps it from knowing what a result
 * came from, so the wrapped bits are what the next step gets. */
template <class T> LT_INLINE T opaque(T value) {
  if constexpr ((T)0.5 == 0 && sizeof(T) == 4) asm("" : "+r"(value));
  if constexpr ((T)0.5 == 0 && sizeof(T) == 8) asm("" : "+l"(value));
  return value;
}

#define F(name) functions<Type>::name
#define LT_STEP LT_OP
#define LT_OP(name, arity, rule, dtypes, cost, expression)                                         \
  struct op_##name {                                                                               \
    template <class Type, class Result, class First, class T = typename Type::stored>              \
    LT_INLINE auto apply(First a, T b = 0, T c = 0, T d = 0) {                                     \
      if constexpr (IS_BOOL) a = a != 0, b = b != 0, c = c != 0;                                   \
      auto value = (typename Result::stored)(expression);                                          \
      return opaque(Result::load(value));                                                          \
    }                                                                                              \
  };
#include "core/ops.def"
