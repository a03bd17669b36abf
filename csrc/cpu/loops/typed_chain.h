/* The loop that runs a chain, for T. */

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif
#define VECTOR_LANES (VECTOR_BYTES / (int)sizeof(T))
#define BLOCK_BYTES (INT64_C(8) * VECTOR_BYTES)
/* clang-format off */
#define EACH_REGISTER(X, ...)                                                                      \
  X(0, __VA_ARGS__) X(1, __VA_ARGS__) X(2, __VA_ARGS__) X(3, __VA_ARGS__)                          \
  X(4, __VA_ARGS__) X(5, __VA_ARGS__) X(6, __VA_ARGS__) X(7, __VA_ARGS__)
/* clang-format on */

typedef T vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(T))));

/* The rows themselves, with a mask as a T. The compiler makes one instruction of each loop. */
#define LT_OP(name, arity, rule, dtypes, cost, expression)                                         \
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

#define DECLARE_REGISTER(n, ...) vector r##n = {0};
#define LOAD_REGISTER(n, from) r##n = ((const vector *)(from))[n];
#define STORE_REGISTER(n, to) ((vector *)(to))[n] = r##n;
#define APPLY_LINK(n, link)                                                                        \
  r##n = link(r##n, b + (ptrdiff_t)(n)*VECTOR_LANES, c + (ptrdiff_t)(n)*VECTOR_LANES);
#define RUN_LINK(op, held)                                                                         \
  case LT_LINK_##op##_##held: EACH_REGISTER(APPLY_LINK, link_##op##_##held) break;

/* A link with its addresses. A mask of 0 keeps one on a number's block. */
typedef struct placed_link {
  const char *load, *b, *c;
  char *store;
  int64_t load_mask, b_mask, c_mask;
  int code;
} placed_link;

static void run_blocks(const lt_chain *chain, char *const *places, int64_t nbytes) {
  placed_link links[LT_MAX_STEPS], *end = links + chain->link_count;
  for (int i = 0; i < chain->link_count; i++) {
    lt_link link = chain->links[i];
    bool loads = link.load != LT_NOWHERE;
    links[i] = (placed_link){loads ? places[link.load] : NULL,
                             places[link.others[0]],
                             places[link.others[1]],
                             link.store != LT_NOWHERE ? places[link.store] : NULL,
                             loads ? (int64_t)(chain->repeating >> link.load & 1) - 1 : 0,
                             (int64_t)(chain->repeating >> link.others[0] & 1) - 1,
                             (int64_t)(chain->repeating >> link.others[1] & 1) - 1,
                             link.code};
  }
  EACH_REGISTER(DECLARE_REGISTER, )
  for (int64_t at = 0; at < nbytes; at += BLOCK_BYTES) {
    for (const placed_link *link = links; link < end; link++) {
      const T *b = (const T *)(link->b + (at & link->b_mask));
      const T *c = (const T *)(link->c + (at & link->c_mask));
      if (link->load) {
        const char *from = link->load + (at & link->load_mask);
        EACH_REGISTER(LOAD_REGISTER, from)
      }
      switch (link->code) {
        LT_LINKS(RUN_LINK)
      default: __builtin_unreachable();
      }
      if (link->store) {
        char *to = link->store + at;
        EACH_REGISTER(STORE_REGISTER, to)
      }
    }
  }
}

static void run_chain(const lt_chain *chain, char *const *places, int64_t count) {
  int64_t nbytes = count * (int64_t)sizeof(T), tail = nbytes % BLOCK_BYTES, whole = nbytes - tail;
  if (whole > 0) run_blocks(chain, places, whole);
  if (tail == 0) return;
  _Alignas(VECTOR_BYTES) char padded[LT_CHAIN_PLACES][BLOCK_BYTES];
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
