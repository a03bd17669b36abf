/* A raw kernel's parameters: learning them from the compiler, and checking arguments for them. */
#ifndef LT_PARAMETERS_H
#define LT_PARAMETERS_H

#include "core/raw_kernel.h"
#include "cuda/kernels/signature.h"

/* With a kernel's name in it, an expression whose lowered name lt_parameters_read takes. */
#define LT_SIGNATURE_FORMAT "lt_signature::lt_show<decltype(lt_signature::lt_codes_of(&%s))>"

/* What that expression needs before the source. */
const char *lt_signature_prelude(void);

typedef struct lt_parameter {
  lt_passing passing;
  lt_dtype dtype; /* LT_DTYPE_COUNT for a pointer that takes any */
  int alignment;
} lt_parameter;

typedef struct lt_parameters {
  const char *kernel_name;
  int count;
  lt_parameter at[LT_MAX_RAW_PARAMETERS];
} lt_parameters;

/* Refuses parameters that a script has no value for. The kernel's name must be set. */
lt_status lt_parameters_read(lt_context *ctx, const char *lowered_name, lt_parameters *out);

/* Checks all that needs no address, and converts the numbers into `values`. Sets `device` if there
 * is a tensor. */
lt_status lt_parameters_check(lt_context *ctx, const lt_parameters *parameters,
                              const lt_raw_launch *launch, lt_element *values, lt_device *device);

/* Puts the argument's number and the kernel's name before the message, and gives `status` back. */
lt_status lt_parameters_blame(lt_context *ctx, const lt_parameters *parameters, int index,
                              lt_status status);

#endif
