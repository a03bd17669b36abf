/* A module once it is decoded: what the loader makes and the machine runs. */
#ifndef PTX_MODULE_H
#define PTX_MODULE_H

#include "ptx.h"

#pragma GCC visibility push(hidden)

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* These abort when memory runs out. */
void *ptx_or_abort(void *memory);
void *ptx_allocate(size_t size);
void *ptx_with_room(void *items, uint32_t count, size_t item_size);

#define LIST(type)                                                                                 \
  struct {                                                                                         \
    type *items;                                                                                   \
    uint32_t count;                                                                                \
  }

/* Adds an uninitialised item, and gives its address until the list grows again. */
#define APPEND(list)                                                                               \
  ((list).items = ptx_with_room((list).items, (list).count, sizeof *(list).items),                 \
   &(list).items[(list).count++])

enum { LANES = 32, MAX_OPERANDS = 5 };

/* One register of a warp. Bits above an instruction's width are junk, which readers cut off. */
typedef uint64_t row[LANES];
/* A bit for each lane. Predicate registers are held in this form. */
typedef uint32_t lane_set;

/* clang-format off */
typedef enum {
  UNTYPED, PRED, U8, U16, U32, U64, S8, S16, S32, S64, F16, BF16, F32, F64, F16X2, BF16X2
} value_type;
/* clang-format on */

/* Sets of types. The bit types (.b32) count as unsigned. */
#define ONLY(type) (1u << (type))
enum {
  SIGNED = ONLY(S8) | ONLY(S16) | ONLY(S32) | ONLY(S64),
  INTEGERS = SIGNED | ONLY(U8) | ONLY(U16) | ONLY(U32) | ONLY(U64),
  PAIRS = ONLY(F16X2) | ONLY(BF16X2),
  REALS = PAIRS | ONLY(F16) | ONLY(BF16) | ONLY(F32) | ONLY(F64),
  NUMBERS = INTEGERS | REALS,
  ANY_TYPE = NUMBERS | ONLY(PRED) | ONLY(UNTYPED)
};

typedef struct {
  unsigned bits;
  uint64_t mask;
  uint64_t sign; /* the top bit of a signed integer, or else 0 */
} shape;

static inline bool is_among(value_type type, unsigned types) { return ONLY(type) & types; }

static inline shape shape_of(value_type type) {
  static const uint8_t BITS[] = {64, 8, 8, 16, 32, 64, 8, 16, 32, 64, 16, 16, 32, 64, 32, 32};
  unsigned bits = BITS[type];
  return (shape){bits, UINT64_MAX >> (64 - bits), (uint64_t)is_among(type, SIGNED) << (bits - 1)};
}

/* Addresses. Those that the interpreter hands out have their state space in the top byte:
 *   global, const  a host pointer below it
 *   shared         a slot for each variable; outside generic addressing, the low 32 bits alone
 *   param, local   a slot for each variable, and for local ones the depth of the call
 * Slots are far apart, so running off one variable never reaches the next. */
typedef enum { GENERIC, GLOBAL, CONSTANT, SHARED, LOCAL, PARAM, CODE, SPACES } state_space;

enum { SLOT_SHIFT = 20, DEPTH_SHIFT = 40, SPACE_SHIFT = 56, FIRST_SPACE_TAG = 0x50 };

static inline uint64_t space_base(state_space space) {
  return (uint64_t)(FIRST_SPACE_TAG + space) << SPACE_SHIFT;
}

typedef struct {
  uint64_t address; /* if local: from the base of the frame */
  size_t size;
  size_t offset;        /* local and param: in the frame or among the parameters */
  unsigned char *bytes; /* global and const */
  char *name;           /* likewise */
} variable;

enum { DYNAMIC_SHARED = 0 }; /* the variable that all extern shared arrays are */

typedef enum { IN_REGISTER, IN_CONSTANT, IN_PREDICATE } operand_kind;

typedef struct {
  uint32_t index : 29, kind : 2, is_negated : 1;
} operand;

/* Every frame has these. */
enum { FRAME_BASE_REGISTER, SINK_REGISTER, RESERVED_REGISTERS };
enum { FALSE_PREDICATE, SINK_PREDICATE, RESERVED_PREDICATES };

typedef enum { TO_NEAREST, TO_ZERO, DOWNWARD, UPWARD } rounding;

/* A comparison is the set of relations for which it holds. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

enum {
  FLUSHES = 1,   /* .ftz */
  SATURATES = 2, /* .sat */
  RECTIFIES = 4, /* .relu */
  TO_INTEGRAL = 8,
  POLLS = 16, /* volatile or the like, so perhaps a wait for another thread */
  ALIGNED = 32,
  STARTS_WITH_VECTOR = 64
};

typedef struct warp warp;
typedef struct instruction instruction;
typedef void handler(warp *w, const instruction *in, lane_set lanes);

/* One form of an instruction. The first form that fits is taken. */
typedef struct {
  const char *name; /* without the modifiers that decode.c turns into fields */
  /* A letter for each operand, with vectors flattened: d register written, s value read,
   * p predicate written, q predicate read, a address, l label, _ a result that is dropped. */
  const char *operands;
  unsigned types; /* for the last type named */
  handler *run;
  unsigned variant;
  bool is_plain_only; /* not with a rounding other than to nearest, nor with any flag */
  handler *finish;    /* once the threads that it waits for have arrived */
  double (*real)(double a, double b, double c);
  uint64_t (*combine)(shape type, uint64_t old, uint64_t a, uint64_t b);
} opcode;

struct instruction {
  handler *run;
  const opcode *form;
  uint64_t offset; /* added to `base`, or to the variable whose address is taken */
  operand operands[MAX_OPERANDS];
  operand guard, base;
  operand second; /* the predicate after a | */
  /* Of a branch, an instruction; of a call, its first argument; of ret, its function. */
  uint32_t target;
  uint32_t line;
  uint8_t operand_count;
  uint8_t type, source_type; /* the first and the last named */
  uint8_t space, rounding, relations, flags;
};

typedef struct {
  uint32_t registers, predicates;
  size_t local_bytes;
} frame_size;

typedef uint64_t builtin(warp *w, unsigned lane, const uint64_t *arguments);

/* Kernels and the functions that they call. */
struct ptx_kernel {
  ptx_facts facts;
  const ptx_module *module;
  bool is_entry, is_defined;
  builtin *provided;
  uint32_t start;
  frame_size frame;
  /* Results, then parameters: consecutive variables, which are local unless this is an entry. */
  uint32_t first_formal, result_count, formal_count;
  LIST(uint32_t) shared_used;
  LIST(uint32_t) functions_used;
};
typedef struct ptx_kernel function;

struct ptx_module {
  int version, target;
  LIST(instruction) code;
  LIST(row) constants;
  LIST(function) functions;
  LIST(variable) variables[SPACES];
  LIST(uint32_t) arguments; /* for each call, a count and then that many local variables */
  frame_size callee_frame;  /* enough for any function that is not an entry */
};

/* Each ends with a form that has no name. */
extern const opcode ptx_atomic_opcodes[], ptx_barrier_opcodes[], ptx_bit_opcodes[],
    ptx_collective_opcodes[], ptx_compare_opcodes[], ptx_control_opcodes[], ptx_convert_opcodes[],
    ptx_integer_opcodes[], ptx_memory_opcodes[], ptx_real_opcodes[], ptx_special_registers[];

/* NULL unless the machine provides a function of that name with that many formals. */
builtin *ptx_builtin_named(const char *name, uint32_t formal_count);
/* Fills in the facts that depend on the whole module. */
void ptx_complete_facts(ptx_module *module);

#pragma GCC visibility pop

#endif
