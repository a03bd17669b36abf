/* The integer operations that atomics, warp reductions and plain arithmetic have in common. */
#ifndef PTX_COMBINE_H
#define PTX_COMBINE_H

#include "machine.h"

/* `b` is for the second operand of a compare-and-swap. */
#define COMBINER(name, expression)                                                                 \
  static inline uint64_t name(MAY_BE_UNUSED shape type, MAY_BE_UNUSED uint64_t old, uint64_t a,    \
                              MAY_BE_UNUSED uint64_t b) {                                          \
    return (expression);                                                                           \
  }

COMBINER(combine_add, old + a)
COMBINER(combine_min, rank(type, a) < rank(type, old) ? a : old)
COMBINER(combine_max, rank(type, a) > rank(type, old) ? a : old)
COMBINER(combine_and, (old & a))
COMBINER(combine_or, old | a)
COMBINER(combine_xor, old ^ a)

#endif
