/* What a backend runs at each position of a plan. An eager operation is a program of one step. */
#ifndef LT_PROGRAM_H
#define LT_PROGRAM_H

#include "core/ops.h"
#include "core/scalar.h"

#define LT_MAX_STEPS 32

typedef enum lt_origin { LT_FROM_NUMBER, LT_FROM_OPERAND, LT_FROM_STEP } lt_origin;

typedef struct lt_input {
  lt_origin origin;
  int index;         /* of the plan's operand, or of an earlier step */
  lt_dtype rounded;  /* the promoted dtype, which a value passes through */
  lt_dtype dtype;    /* what the loop reads */
  lt_element number; /* of that dtype */
} lt_input;

static inline bool lt_are_same_number(const lt_input *a, const lt_input *b) {
  LT_FOR_SIZE(lt_dtype_size(a->dtype), return memcmp(&a->number, &b->number, SIZE) == 0);
}

#define LT_NO_TARGET (-1)

/* One row of the op table, at one dtype. */
typedef struct lt_step {
  lt_op op;
  lt_dtype dtype;    /* T */
  lt_dtype produced; /* what the loop writes */
  lt_dtype rounded;  /* the result's dtype, which a value passes through */
  int target;        /* the operand that it is stored in */
  lt_input inputs[LT_MAX_INPUTS];
} lt_step;

/* Casts a value to `dtype`, and has no target. */
static inline lt_step lt_identity_step(lt_dtype dtype, lt_origin origin, int index) {
  lt_dtype working = lt_working_dtype(dtype);
  return (lt_step){LT_OP_identity, working,      working,
                   dtype,          LT_NO_TARGET, {{origin, index, dtype, working}}};
}

/* No step reads an operand that an earlier one has stored in. */
typedef struct lt_program {
  const lt_step *steps;
  int count;
} lt_program;

#endif
