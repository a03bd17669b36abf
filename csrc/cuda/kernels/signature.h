/* How the compiler describes a kernel's parameters, one integer each. This text goes before a
 * script's own source, out of reach of its macros, so it includes nothing. */
#ifndef LT_SIGNATURE_H
#define LT_SIGNATURE_H

typedef enum lt_passing { LT_BY_VALUE, LT_BY_CONST_POINTER, LT_BY_POINTER } lt_passing;

/* The first four are those of lt_kind. */
enum { LT_IS_BOOL, LT_IS_UNSIGNED, LT_IS_SIGNED, LT_IS_FLOAT, LT_IS_BFLOAT, LT_IS_OTHER };

/* A code is a passing, a kind and a size, which for LT_IS_OTHER is the alignment. */
enum { LT_CODE_KIND_UNIT = 4, LT_CODE_SIZE_UNIT = 32 };

#ifdef __CUDACC_RTC__

struct __half;
struct __nv_bfloat16;

namespace lt_signature {

template <int KIND, int SIZE> struct coded {
  static constexpr int code = KIND * LT_CODE_KIND_UNIT + SIZE * LT_CODE_SIZE_UNIT;
};

/* void and incomplete types have no alignment. */
template <class T> constexpr auto alignment_of(int) -> decltype(sizeof(T)) { return alignof(T); }
template <class T> constexpr int alignment_of(...) { return 1; }

template <class T, bool = __is_enum(T)> struct type : coded<LT_IS_OTHER, alignment_of<T>(0)> {};
template <class T> struct type<T, true> : type<__underlying_type(T)> {};
template <class T>
struct whole : coded<(T(-1) < T(0) ? LT_IS_SIGNED : LT_IS_UNSIGNED), sizeof(T)> {};
template <> struct type<bool> : coded<LT_IS_BOOL, 1> {};
template <> struct type<char> : whole<char> {};
template <> struct type<signed char> : whole<signed char> {};
template <> struct type<unsigned char> : whole<unsigned char> {};
template <> struct type<short> : whole<short> {};
template <> struct type<unsigned short> : whole<unsigned short> {};
template <> struct type<int> : whole<int> {};
template <> struct type<unsigned> : whole<unsigned> {};
template <> struct type<long> : whole<long> {};
template <> struct type<unsigned long> : whole<unsigned long> {};
template <> struct type<long long> : whole<long long> {};
template <> struct type<unsigned long long> : whole<unsigned long long> {};
template <> struct type<float> : coded<LT_IS_FLOAT, 4> {};
template <> struct type<double> : coded<LT_IS_FLOAT, 8> {};
template <> struct type<__half> : coded<LT_IS_FLOAT, 2> {};
template <> struct type<__nv_bfloat16> : coded<LT_IS_BFLOAT, 2> {};

/* What a pointer leads to, without qualifiers and array bounds. */
template <class T> struct target : type<T> {};
template <class T, size_t N> struct target<T[N]> : target<T> {};
template <class T> struct unqualified : target<T> {};
template <class T> struct unqualified<volatile T> : target<T> {};

template <class T> constexpr int parameter = LT_BY_VALUE + type<T>::code;
template <class T> constexpr int parameter<T *> = LT_BY_POINTER + unqualified<T>::code;
template <class T> constexpr int parameter<const T *> = LT_BY_CONST_POINTER + unqualified<T>::code;
template <class T> constexpr int parameter<T *__restrict__> = parameter<T *>;

template <int...> struct codes;
template <class... P> codes<parameter<P>...> *lt_codes_of(void (*)(P...));

/* The lowered name of lt_show<decltype(lt_codes_of(&kernel))> spells the codes out. */
template <class> __global__ void lt_show() {}

} // namespace lt_signature

#endif
#endif
