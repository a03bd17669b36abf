/* NVRTC has the functions built in. */
#ifndef LT_LIBC_MATH_H
#define LT_LIBC_MATH_H

#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#define M_PI 3.14159265358979323846

#endif
