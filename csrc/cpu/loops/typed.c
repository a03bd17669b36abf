/* Stamps out typed.h for each dtype that arithmetic is done in. */
#include "cpu/loops.h"

#include "cpu/loops/float_exp.h"
#include "cpu/loops/level.h"
#include "cpu/loops/vector_math.h"

/* One expression serves signed, unsigned and float types, so some of its tests are constant. */
#pragma GCC diagnostic ignored "-Wtype-limits"
#pragma GCC diagnostic ignored "-Wsign-compare"
#pragma GCC diagnostic ignored "-Wtautological-compare"
#pragma GCC diagnostic ignored "-Wint-in-bool-context"
#pragma GCC diagnostic ignored "-Wunused-function"

#define T LT_JOIN(lt, DTYPE)
#define F(name) LT_JOIN(name, DTYPE)

#define IS_FLOAT 0
#define IS_BOOL 1
#define IS_WIDE 0
#define DTYPE boolean
#define U uint8_t
#include "cpu/loops/typed.h"

#undef IS_BOOL
#define IS_BOOL 0
#define DTYPE uint8
#define U uint8_t
#include "cpu/loops/typed.h"
#define DTYPE int8
#define U uint8_t
#include "cpu/loops/typed.h"
#define DTYPE uint16
#define U uint16_t
#include "cpu/loops/typed.h"
#define DTYPE int16
#define U uint16_t
#include "cpu/loops/typed.h"

#undef IS_WIDE
#define IS_WIDE 1
#define DTYPE uint32
#define U uint32_t
#include "cpu/loops/typed.h"
#define DTYPE int32
#define U uint32_t
#define UNSIGNED_TWIN uint32
#include "cpu/loops/typed.h"
#define DTYPE uint64
#define U uint64_t
#include "cpu/loops/typed.h"
#define DTYPE int64
#define U uint64_t
#define UNSIGNED_TWIN uint64
#include "cpu/loops/typed.h"

#undef IS_FLOAT
#define IS_FLOAT 1
#define M(name) name
#define DTYPE float64
#define U uint64_t
#include "cpu/loops/typed.h"

#undef M
#define M(name) name##f
/* libmvec's is as quick on narrower vectors. */
#if defined(__AVX512F__) || !defined(LT_HAS_MVEC)
#define expf lt_expf
#endif
#define HAS_ROW_LOOPS
#define DTYPE float32
#define U uint32_t
#include "cpu/loops/typed.h"

const lt_typed_loops *const LT_FOR_SIMD(lt_typed_loops)[LT_DTYPE_COUNT] = {
#define NAME_LOOPS(name, id, ...) [id] = &loops_##name,
    LT_INTEGER_DTYPES(NAME_LOOPS, )[LT_BOOL] = &loops_boolean, [LT_FLOAT32] = &loops_float32,
    [LT_FLOAT64] = &loops_float64};
