/* The toolkit's own NVRTC, which has the same soname as the stand-in. */
#ifndef CUDA_DOUBLE_NVRTC_REAL_H
#define CUDA_DOUBLE_NVRTC_REAL_H

#include <nvrtc.h>

/* clang-format off */
#define REAL_FUNCTIONS(X)                                                                          \
  X(GetErrorString) X(Version) X(GetNumSupportedArchs) X(GetSupportedArchs) X(CreateProgram)       \
  X(DestroyProgram) X(CompileProgram) X(GetPTXSize) X(GetPTX) X(GetCUBINSize) X(GetCUBIN)          \
  X(GetProgramLogSize) X(GetProgramLog) X(AddNameExpression) X(GetLoweredName)
/* clang-format on */

#pragma GCC visibility push(hidden)

typedef struct {
#define DECLARE(name) __typeof__(nvrtc##name) *(name);
  REAL_FUNCTIONS(DECLARE)
#undef DECLARE
} real_nvrtc;

/* Loads it on first use, and aborts if that fails. */
const real_nvrtc *real(void);

/* Between these, LeakSanitizer overlooks what this thread allocates: NVRTC keeps some for good. */
void real_work_begin(void);
void real_work_end(void);

#pragma GCC visibility pop

#endif
