/* A chain is a run of cheap float32 steps. It goes over a tile a block at a time, and each step
 * hands its block to the next in vector registers. */
#ifndef LT_CHAIN_H
#define LT_CHAIN_H

#include "core/program.h"

/* Rows are X(op, the input that the registers hold). A comparison gives 0 or 1 as a float, which
 * only `where` can read. */
/* clang-format off */
#define LT_LINKS(X)                                                                                \
  X(add, 0) X(sub, 0) X(sub, 1) X(mul, 0) X(div, 0) X(div, 1) X(add_scaled, 0) X(add_scaled, 1)    \
  X(identity, 0) X(neg, 0) X(abs, 0) X(relu, 0) X(square, 0) X(sqrt, 0) X(minimum, 0)              \
  X(maximum, 0) X(clamp, 0) X(lt, 0) X(le, 0) X(gt, 0) X(ge, 0) X(where, 0)
/* clang-format on */

typedef enum lt_link_code {
#define LT_LINK_ENUMERATOR(op, held) LT_LINK_##op##_##held,
  LT_LINKS(LT_LINK_ENUMERATOR) LT_LINK_COUNT
} lt_link_code;

#define LT_CHAIN_PLACES 24
#define LT_LARGEST_BLOCK 512 /* bytes */
#define LT_NOWHERE UINT8_MAX

/* Its numbers are places of the chain. */
typedef struct lt_link {
  uint8_t code;
  uint8_t load; /* into the registers, first */
  uint8_t others[2];
  uint8_t store;
  bool ends_in_number; /* the last of the others */
} lt_link;

typedef struct lt_chain {
  const lt_link *links; /* the first loads, and the last stores */
  int link_count, place_count;
  /* Sets of places, as bits. */
  uint32_t repeating; /* one block serves for all: that of a number, or of a local value */
  uint32_t local, stored;
} lt_chain;

typedef void lt_chain_loop(const lt_chain *chain, char *const *places, int64_t count);

#endif
