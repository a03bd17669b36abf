/* The loops for one type T, from the op table. Included once for each, and undefines DTYPE and U.
 */
#include "core/op_functions.h"

#define KEEP(...) __VA_ARGS__
#define DROP(...)
#define IF_ALL KEEP
#if IS_FLOAT
#define IF_FLOATS KEEP
#define IF_BITS DROP
#else
#define IF_FLOATS DROP
#define IF_BITS KEEP
#endif
#if IS_BOOL
#define IF_BOOLS KEEP
#define IF_NUMBERS DROP
#define IF_INTEGERS DROP
#else
#define IF_BOOLS DROP
#define IF_NUMBERS KEEP
#define IF_INTEGERS IF_BITS
#endif

/* Foreign bytes that are not 0 count as true. This is a minimum, since GCC 12 can store the mask of
 * a vector of `!= 0` as it is. */
#define TIDY(value) (IS_BOOL && (value) > 1 ? (T)1 : (value))

/* By rule: the types of the result and of the first input. */
#define TYPES_SAME T, T
#define TYPES_FLOAT T, T
#define TYPES_LOGIC T, T
#define TYPES_COMPARE uint8_t, T
#define TYPES_SELECT T, uint8_t

/* A call that only huge quotients need would keep a whole loop from being vectorised, so a block is
 * looked over first. */
#define IF_DIVIDES_CHEAP DROP
#define IF_DIVIDES_LIBM DROP
#define IF_DIVIDES_DEAR KEEP
#define DIVIDE_BLOCK 64
#define DIVIDE_ORDINARY_BLOCKS(name)                                                               \
  for (int is_ordinary = 1; done + DIVIDE_BLOCK <= count; done += DIVIDE_BLOCK) {                  \
    for (int64_t i = done; i < done + DIVIDE_BLOCK; i++)                                           \
      is_ordinary &= F(has_small_quotient)(a[i], b[i]);                                            \
    if (!is_ordinary) break;                                                                       \
    _Pragma("omp simd") for (int64_t i = done; i < done + DIVIDE_BLOCK; i++) {                     \
      ((T *)out)[i] = F(name##_from)(a[i], b[i], F(small_remainder)(a[i], b[i]));                  \
    }                                                                                              \
  }

#define DEFINE_MAP(name, arity, cost, expression, result, first)                                   \
  LT_INLINE result F(op_##name)(first a, T b, T c, T d) {                                          \
    a = IS_BOOL && a > 1 ? 1 : a, b = TIDY(b), c = TIDY(c), (void)b, (void)c, (void)d;             \
    result value = (result)(expression);                                                           \
    return IS_BOOL && value > 1 ? 1 : value;                                                       \
  }                                                                                                \
  static void F(map_##name)(void *out, const void *const *inputs, int64_t count) {                 \
    const first *a = inputs[0];                                                                    \
    const T *b = inputs[(arity) > 1], *c = inputs[(arity) > 2 ? 2 : 0];                            \
    const T *d = inputs[(arity) > 3 ? 3 : (arity) > 1];                                            \
    int64_t done = 0;                                                                              \
    IF_FLOATS(IF_DIVIDES_##cost(DIVIDE_ORDINARY_BLOCKS(name)))                                     \
    _Pragma("omp simd") for (int64_t i = done; i < count; i++) {                                   \
      ((result *)out)[i] = F(op_##name)(a[i], b[i], c[i], d[i]);                                   \
    }                                                                                              \
  }
#define WITH_TYPES(macro, ...) macro(__VA_ARGS__)

#define LT_STEP LT_OP
#define LT_OP(name, arity, rule, dtypes, cost, expression)                                         \
  IF_##dtypes(WITH_TYPES(DEFINE_MAP, name, arity, cost, expression, TYPES_##rule))
#include "core/ops.def"
#undef LT_OP

/* Only cheap rows from floats to floats gain from running on short rows in place. */
#ifdef HAS_ROW_LOOPS
#define IF_ROWS_CHEAP KEEP
#else
#define IF_ROWS_CHEAP DROP
#endif
#define IF_ROWS_DEAR DROP
#define IF_ROWS_LIBM DROP
#define IF_SAME KEEP
#define IF_FLOAT KEEP
#define IF_LOGIC DROP
#define IF_COMPARE DROP
#define IF_SELECT DROP
#define IF_ROWS(rule, dtypes, cost, ...) IF_##dtypes(IF_##rule(IF_ROWS_##cost(__VA_ARGS__)))

#ifdef HAS_ROW_LOOPS
#include "cpu/loops/typed_rows.h"

#include "cpu/loops/typed_chain.h"
#endif

#include "cpu/loops/typed_folds.h"
DEFINE_FOLD(minimum, minimum, identity)
DEFINE_FOLD(maximum, maximum, identity)
DEFINE_COLUMNS(minimum)
DEFINE_COLUMNS(maximum)
DEFINE_FIND(minimum)
DEFINE_FIND(maximum)
#if defined(HAS_ROW_LOOPS) && defined(__AVX2__)
#include "cpu/loops/float_extremes.h"
#define QUICKEST(name) name##_by_hand
#else
#define QUICKEST F
#endif
#if IS_FLOAT
DEFINE_FOLD(dot, add, mul)
DEFINE_FOLD(squares, add, square)
DEFINE_FOLD(spread, add, squared_difference)
#endif

/* Sums and products are made in 32 bits at least, and wrap alike with or without a sign. */
#if defined(UNSIGNED_TWIN)
#define WRAPPING(name) LT_JOIN(name, UNSIGNED_TWIN)
#elif IS_WIDE
#define WRAPPING F
#include "cpu/loops/typed_product.h"
DEFINE_FOLD(add, add, identity)
DEFINE_FOLD(mul, mul, identity)
DEFINE_COLUMNS(add)
DEFINE_COLUMNS(mul)
#else
#define WRAPPING(name) NULL
#endif

static const lt_typed_loops F(loops) = {
#define LT_OP(name, arity, rule, dtypes, cost, expression)                                         \
  IF_##dtypes(.map[LT_OP_##name] = F(map_##name), )                                                \
      IF_ROWS(rule, dtypes, cost, .rows[LT_OP_##name] = F(rows_##name), )
#include "core/ops.def"
#undef LT_OP
    .fold = {[LT_OP_add] = WRAPPING(fold_add),
             [LT_OP_mul] = WRAPPING(fold_mul),
             [LT_OP_minimum] = QUICKEST(fold_minimum),
             [LT_OP_maximum] = QUICKEST(fold_maximum)},
    .fold_columns = {[LT_OP_add] = WRAPPING(columns_add),
                     [LT_OP_mul] = WRAPPING(columns_mul),
                     [LT_OP_minimum] = F(columns_minimum),
                     [LT_OP_maximum] = F(columns_maximum)},
#if IS_FLOAT
    .sum_of = {[LT_OP_mul] = F(fold_dot),
               [LT_OP_square] = F(fold_squares),
               [LT_OP_squared_difference] = F(fold_spread)},
#elif !IS_WIDE
    .widening_sum = F(fold_widening),
#endif
#ifdef HAS_ROW_LOOPS
    .chain = run_chain,
#endif
    .find = {[LT_OP_minimum] = QUICKEST(find_minimum), [LT_OP_maximum] = QUICKEST(find_maximum)},
    .multiply = WRAPPING(multiply)};

#undef DTYPE
#undef U
#undef UNSIGNED_TWIN
#undef WRAPPING
#undef QUICKEST
#undef IF_FLOATS
#undef IF_BITS
#undef IF_BOOLS
#undef IF_NUMBERS
#undef IF_INTEGERS
#undef IF_ROWS_CHEAP
