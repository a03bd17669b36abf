/* The loop that runs a chain, for T. */

#define VECTOR_LANES (LT_VECTOR_BYTES / (int)sizeof(T))
#define BLOCK_BYTES (INT64_C(8) * LT_VECTOR_BYTES)
/* clang-format off */
#define EACH_REGISTER(X, ...)                                                                      \
  X(0, __VA_ARGS__) X(1, __VA_ARGS__) X(2, __VA_ARGS__) X(3, __VA_ARGS__)                          \
  X(4, __VA_ARGS__) X(5, __VA_ARGS__) X(6, __VA_ARGS__) X(7, __VA_ARGS__)
/* clang-format on */

typedef T vector __attribute__((vector_size(LT_VECTOR_BYTES), aligned(sizeof(T))));

/* The rows themselves, with a mask as a T. The compiler makes one instruction of each loop. */
#define LT_OP(name, arity, rule, dtypes, cost, expression)                                         \
  enum { arity_of_##name = (arity) };                                                              \
  IF_##dtypes(LT_INLINE T lane_##name(T a, T b, T c, T d) {                                        \
    (void)b, (void)c, (void)d;                                                                     \
    return AS_LANE_##rule(expression);                                                             \
  })
#define AS_LANE_COMPARE(expression) (expression) ? (T)1 : (T)0
#define AS_LANE_SAME(expression) (expression)
#define AS_LANE_FLOAT AS_LANE_SAME
#define AS_LANE_SELECT AS_LANE_SAME
#include "core/ops.def"
#undef LT_OP

#define DEFINE_LINK(op, held)                                                                      \
  LT_INLINE vector link_##op##_##held(vector own, const T *b, const T *c) {                        \
    T a[VECTOR_LANES], results[VECTOR_LANES];                                                      \
    *(vector *)a = own;                                                                            \
    _Pragma("omp simd") for (int i = 0; i < VECTOR_LANES; i++) {                                   \
      results[i] = (held) == 0 ? lane_##op(a[i], b[i], c[i], 0) : lane_##op(b[i], a[i], c[i], 0);  \
    }                                                                                              \
    return *(vector *)results;                                                                     \
  }
LT_LINKS(DEFINE_LINK)

/* A mask of 0 keeps an address on a number's block. */
typedef struct address {
  char *start;
  int64_t mask;
} address;

/* Eight vectors are passed in registers, and each function ends by jumping to the next. A loop
 * round a switch takes five branches for that one, which is more than the work. */
typedef struct instruction instruction;
#define PARAMETER(n, ...) , vector r##n
#define ARGUMENT(n, ...) , r##n
#define UNSET(n, ...)                                                                              \
  , (vector) { 0 }
#define PARAMETERS const instruction *own, int64_t at EACH_REGISTER(PARAMETER, )
typedef void code(PARAMETERS);

struct instruction {
  code *run;
  address b, c;
};

#define AT(operand) (own->operand.start + (at & own->operand.mask))
#define GO_ON own[1].run(own + 1, at EACH_REGISTER(ARGUMENT, ))
#define LOAD_REGISTER(n, from) r##n = ((const vector *)(from))[n];
#define STORE_REGISTER(n, to) ((vector *)(to))[n] = r##n;
#define APPLY_LINK(n, link, b_step, c_step)                                                        \
  r##n = link(r##n, (const T *)(b + (b_step) * (n)), (const T *)(c + (c_step) * (n)));
#define DEFINE_CODE(name, link, b_step, c_step)                                                    \
  static void name(PARAMETERS) {                                                                   \
    const vector *b = (const vector *)AT(b), *c = (const vector *)AT(c);                           \
    EACH_REGISTER(APPLY_LINK, link, b_step, c_step)                                                \
    GO_ON;                                                                                         \
  }

/* Loads are what a chain waits for, so where the last input is a number, one serves all eight. */
#define DEFINE_CODES(op, held)                                                                     \
  DEFINE_CODE(run_##op##_##held, link_##op##_##held, INT64_C(1), INT64_C(1))                       \
  DEFINE_CODE(run_##op##_##held##_by_number, link_##op##_##held, (int64_t)(arity_of_##op > 2),     \
              INT64_C(0))
LT_LINKS(DEFINE_CODES)

static void load_block(PARAMETERS) {
  const char *from = AT(b);
  EACH_REGISTER(LOAD_REGISTER, from)
  GO_ON;
}

static void store_last_block(PARAMETERS) {
  char *to = AT(b);
  EACH_REGISTER(STORE_REGISTER, to)
}

static void store_block(PARAMETERS) {
  store_last_block(own, at EACH_REGISTER(ARGUMENT, ));
  GO_ON;
}

LT_INLINE address address_of(const lt_chain *chain, char *const *places, int place) {
  return (address){places[place], (int64_t)(chain->repeating >> place & 1) - 1};
}

static void run_blocks(const lt_chain *chain, char *const *places, int64_t nbytes) {
#define NAME_CODES(op, held) {run_##op##_##held, run_##op##_##held##_by_number},
  static code *const codes[][2] = {LT_LINKS(NAME_CODES)};
  instruction program[3 * LT_MAX_STEPS], *next = program;
  const lt_link *link = chain->links, *last = link + chain->link_count - 1;
  do {
    if (link->load != LT_NOWHERE)
      *next++ = (instruction){load_block, address_of(chain, places, link->load)};
    *next++ = (instruction){codes[link->code][link->ends_in_number],
                            address_of(chain, places, link->others[0]),
                            address_of(chain, places, link->others[1])};
    if (link->store == LT_NOWHERE) continue;
    *next++ = (instruction){link == last ? store_last_block : store_block,
                            address_of(chain, places, link->store)};
  } while (link++ < last);
  for (int64_t at = 0; at < nbytes; at += BLOCK_BYTES)
    program->run(program, at EACH_REGISTER(UNSET, ));
#if defined(__AVX__)
  /* GCC leaves this out after a call that takes vectors, and then the callers' SSE code stalls. */
  __builtin_ia32_vzeroupper();
#endif
}

static void run_chain(const lt_chain *chain, char *const *places, int64_t count) {
  int64_t nbytes = count * (int64_t)sizeof(T), tail = nbytes % BLOCK_BYTES, whole = nbytes - tail;
  if (whole > 0) run_blocks(chain, places, whole);
  if (tail == 0) return;
  _Alignas(LT_VECTOR_BYTES) char padded[LT_CHAIN_PLACES][BLOCK_BYTES];
  char *tails[LT_CHAIN_PLACES];
  for (int i = 0; i < chain->place_count; i++) {
    tails[i] = chain->repeating >> i & 1 ? places[i] : padded[i];
    if ((chain->repeating | chain->stored) >> i & 1) continue;
    memset(padded[i], 0, BLOCK_BYTES);
    memcpy(padded[i], places[i] + whole, (size_t)tail);
  }
  run_blocks(chain, tails, BLOCK_BYTES);
  for (int i = 0; i < chain->place_count; i++) {
    if (chain->stored >> i & 1) memcpy(places[i] + whole, padded[i], (size_t)tail);
  }
}
