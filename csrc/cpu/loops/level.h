/* What the instruction set that is being compiled for has. */
#ifndef LT_LEVEL_H
#define LT_LEVEL_H

#if defined(__AVX512F__)
#define LT_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define LT_VECTOR_BYTES 32
#else
#define LT_VECTOR_BYTES 16
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
#define LT_VECTOR_REGISTERS 32
#else
#define LT_VECTOR_REGISTERS 16
#endif

#if defined(__FMA__) || defined(__aarch64__)
#define LT_HAS_FMA 1
#else
#define LT_HAS_FMA 0
#endif

#endif
