/* The dtypes as C++ types, and packs of them in memory. */
#pragma once

#include "core/convert.h"
#include "cuda/kernels/arguments.h"

#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define WHOLE_WARP 0xffffffffU

/* Constants are enumerators, since a static member would take device memory. */
template <int id> struct element;

#define DEFINE_ELEMENT(name, enumerator, type, of_kind, ...)                                       \
  template <> struct element<enumerator> {                                                         \
    typedef type stored;                                                                           \
    enum : int { id = enumerator, kind = of_kind };                                                \
    LT_INLINE auto load(stored value) { return lt_load_##name(value); }                            \
    template <class V> LT_INLINE stored store(V v) {                                               \
      if constexpr ((V)0.5 != 0 && sizeof(V) == 4) return lt_##name##_from_float(v);               \
      else if constexpr ((V)0.5 != 0) return lt_##name##_from_double(v);                           \
      else if constexpr (sizeof(V) < 4) return lt_##name##_from_small(v);                          \
      else if constexpr (sizeof(V) == 4) return lt_##name##_from_medium(v);                        \
      else if constexpr ((V)-1 < 0) return lt_##name##_from_signed(v);                             \
      else return lt_##name##_from_unsigned(v);                                                    \
    }                                                                                              \
  };                                                                                               \
  typedef element<enumerator> name;
LT_DTYPES(DEFINE_ELEMENT, )

template <class To, class From> LT_INLINE typename To::stored cast(typename From::stored value) {
  if constexpr (+To::id == +From::id) return value;
  else return To::store(From::load(value));
}

template <class To, class Via, class From>
LT_INLINE typename To::stored route(typename From::stored value) {
  return cast<To, Via>(cast<Via, From>(value));
}

/* The value whose bytes lead a word. */
template <class Type> LT_INLINE typename Type::stored number(uint64_t word) {
  typename Type::stored value;
  memcpy(&value, &word, sizeof value);
  return value;
}

/* The unsigned type of a size, for moving elements and packs as they are. */
template <int size>
using bits = element<size == 1   ? LT_UINT8
                     : size == 2 ? LT_UINT16
                     : size == 4 ? LT_UINT32
                                 : LT_UINT64>;
template <int size> struct word_of { typedef typename bits<size>::stored type; };
template <> struct word_of<16> { typedef uint4 type; };

template <class Type, int lanes> struct pack {
  typedef typename Type::stored stored;
  enum : int { BYTES = lanes * sizeof(stored), WORDS = (BYTES + 15) / 16 };
  typedef typename word_of<BYTES / WORDS>::type word;
  stored at[lanes];

  LT_INLINE bool is_whole(uint64_t address, int64_t step, int count) {
    return step == sizeof(stored) && count == lanes && address % sizeof(word) == 0;
  }

  template <class T> LT_INLINE T *global(uint64_t address) {
    return (T *)__cvta_global_to_generic(address);
  }

  /* Lanes from `count` on are 0. */
  LT_INLINE pack load(uint64_t address, int64_t step, int count) {
    pack values;
    if (is_whole(address, step, count)) {
      word words[WORDS];
      UNROLLED for (int i = 0; i < WORDS; i++) words[i] = global<word>(address)[i];
      memcpy(values.at, words, BYTES);
    } else {
      UNROLLED for (int i = 0; i < lanes; i++, address += step) {
        values.at[i] = i < count ? *global<stored>(address) : stored();
      }
    }
    return values;
  }

  __forceinline__ void store(uint64_t address, int64_t step, int count) const {
    if (is_whole(address, step, count)) {
      word words[WORDS];
      memcpy(words, at, BYTES);
      /* The compiler would split a plain store, to share it with the other branch. */
      UNROLLED for (int i = 0; i < WORDS; i++) __stwb(global<word>(address) + i, words[i]);
    } else {
      UNROLLED for (int i = 0; i < lanes; i++, address += step) {
        if (i < count) *global<stored>(address) = at[i];
      }
    }
  }
};

/* How many of `lanes` are there, when `left` elements remain. */
template <class Count> LT_INLINE int lanes_within(Count left, int lanes) {
  return left < 0 ? 0 : left < lanes ? (int)left : lanes;
}

LT_INLINE int64_t thread_number() { return (int64_t)blockIdx.x * LT_BLOCK_THREADS + threadIdx.x; }

/* Shuffles take no type narrower than an int. */
template <class T> LT_INLINE T from_lane_across(T value, int distance) {
  return (T)__shfl_xor_sync(WHOLE_WARP, +value, distance);
}
