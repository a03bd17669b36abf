/* The state of a launch, and what handlers use to reach it. A fault leaves by longjmp. */
#ifndef PTX_MACHINE_H
#define PTX_MACHINE_H

#include "module.h"

#include <setjmp.h>

#pragma GCC visibility push(hidden)

#define ALL_LANES UINT32_MAX
#define FOR_LANES(lane, lanes)                                                                     \
  for (lane_set rest_ = (lanes), lane; rest_ && ((lane) = first_lane(rest_), true);                \
       rest_ &= rest_ - 1)

enum { MAX_WARPS = 32, BARRIERS = 16, RECENT_WINDOWS = 8, MAX_DEPTH = 512 };

/* What the lanes of a warp have at one depth of calls. They need not be in the same function. */
typedef struct frame {
  struct frame *deeper;
  struct frame *next_spare;
  lane_set *predicates;
  unsigned char *locals;
  size_t local_stride;
  lane_set unpoisoned; /* lanes whose locals are poisoned when they are first touched */
  uint32_t call_site[LANES];
  row registers[];
} frame;

/* Lanes at the lowest position run first, so that they catch up with the rest: the deepest call,
 * and in it the earliest instruction. */
typedef uint64_t position;

typedef struct machine machine;

struct warp {
  machine *machine;
  unsigned index;
  frame *root;

  /* The lanes that are running, and where. */
  lane_set active;
  uint32_t pc, depth;
  uint32_t rival_pc;  /* from here on, other lanes have a claim to run */
  const row *rows[2]; /* by operand_kind */
  lane_set *predicates;

  /* Every other live lane is in one of these sets, at its position. */
  lane_set ready, yielded, at_sync, at_barrier;
  position positions[LANES];
  lane_set live;

  lane_set carry;
  unsigned polls; /* since it last yielded */
  unsigned barrier;
  lane_set members[LANES]; /* for lanes at_sync: whom they wait for */
  row offered;             /* and the value that they bring */
};

typedef struct {
  const instruction *first; /* by which a thread reached it */
  uint32_t waiting_warps;
  unsigned arrived_warps, expected_warps; /* 0 expected means all that are live */
  unsigned voters, votes;
} barrier;

typedef struct {
  unsigned char *bytes;
  uint64_t poisoned_in; /* a value of blocks_started */
} shared_storage;

struct machine {
  const ptx_module *module;
  const function *kernel;
  const ptx_launch *launch;
  unsigned block[3]; /* the one that is running */
  uint64_t blocks_started, clock;
  unsigned warp_count, live_warps;
  bool has_progressed; /* whether anything happened that could end another thread's wait */
  barrier barriers[BARRIERS];
  uint32_t barriers_in_use; /* a bit for each that some thread has reached */
  shared_storage *shared;
  frame *spare_frames;
  ptx_window recent_windows[RECENT_WINDOWS];
  unsigned windows_found;
  warp *warps;
  ptx_status status;
  char *message;
  jmp_buf on_fault;
};

/* warp.c */

/* Blames the instruction before `w->pc`. */
__attribute__((format(printf, 4, 5))) _Noreturn void
ptx_fault(const warp *w, unsigned lane, ptx_status status, const char *format, ...);
/* Blames the instruction at which the first of those lanes stands. */
_Noreturn void ptx_fault_stuck(warp *w, lane_set lanes, const char *reason);
void ptx_warp_start(warp *w, lane_set lanes);
/* Until every lane has exited, yielded or reached a barrier. */
void ptx_warp_run(warp *w);
/* Takes running lanes out, to wait at `where` as members of `set`, one of the warp's own. */
void ptx_park(warp *w, lane_set lanes, position where, lane_set *set);
/* Finishes the instructions at which the lanes wait, and makes them ready. None may be running. */
void ptx_resume(warp *w, lane_set lanes);
unsigned ptx_thread_index(const warp *w, unsigned lane, unsigned axis);

/* frame.c */

frame *ptx_frame_acquire(machine *m);
/* Makes the frame if this is the first call to reach that depth. */
frame *ptx_frame_at(warp *w, uint32_t depth);
void ptx_frame_release(warp *w);
void ptx_frames_free(machine *m);
unsigned char *ptx_frame_locals(frame *holder, unsigned lane);

/* address.c */

/* Memory that an instruction may touch. Only local memory differs from lane to lane. */
typedef struct {
  uint64_t address;
  size_t size;
  unsigned char *bytes;
  size_t lane_stride;
} region;

typedef struct {
  state_space space;
  size_t size;
  bool writes;
} access_kind;

state_space ptx_space_of(uint64_t generic_address);
/* The region that holds the whole access, or a fault. The address is a generic one. */
region ptx_region_for(warp *w, unsigned lane, uint64_t address, access_kind access);

/* op_collective.c */

void ptx_complete_syncs(warp *w);

/* op_barrier.c */

/* For a warp whose live lanes are all at a barrier. */
void ptx_barrier_arrive(warp *w);
void ptx_release_barriers(machine *m);

static inline unsigned first_lane(lane_set lanes) { return (unsigned)__builtin_ctz(lanes); }

static inline lane_set lane_bit(unsigned lane) { return 1u << lane; }

static inline position position_at(uint32_t depth, uint32_t pc) {
  return (position)(MAX_DEPTH - depth) << 32 | pc;
}

/* That of the instruction which is running. */
static inline position current_position(const warp *w) { return position_at(w->depth, w->pc - 1); }

static inline const instruction *instruction_at(const warp *w, unsigned lane) {
  return &w->machine->module->code.items[(uint32_t)w->positions[lane]];
}

static inline const uint64_t *row_of(const warp *w, operand value) {
  return w->rows[value.kind][value.index];
}

static inline const uint64_t *source(const warp *w, const instruction *in, unsigned index) {
  return row_of(w, in->operands[index]);
}

static inline uint64_t *destination(warp *w, const instruction *in, unsigned index) {
  return (uint64_t *)w->rows[IN_REGISTER][in->operands[index].index];
}

static inline lane_set truth_of(const warp *w, operand predicate) {
  return w->predicates[predicate.index] ^ -(lane_set)predicate.is_negated;
}

static inline void set_truth(warp *w, operand predicate, lane_set lanes, lane_set truth) {
  lane_set *held = &w->predicates[predicate.index];
  *held = (*held & ~lanes) | (truth & lanes);
}

static inline void broadcast(uint64_t *result, lane_set lanes, uint64_t value) {
  if (lanes == ALL_LANES)
    for (int lane = 0; lane < LANES; lane++) result[lane] = value;
  else FOR_LANES(lane, lanes) result[lane] = value;
}

/* To 64 bits, by the type's sign. */
static inline uint64_t extend(shape type, uint64_t value) {
  return ((value & type.mask) ^ type.sign) - type.sign;
}

/* An unsigned number that sorts as the value does. */
static inline uint64_t rank(shape type, uint64_t value) { return (value & type.mask) ^ type.sign; }

static inline uint64_t generic_address(state_space space, uint64_t address) {
  return space == SHARED ? space_base(SHARED) + (uint32_t)address : address;
}

/* The bytes for one lane. `last` starts empty, and spares the next lane the search. */
static inline unsigned char *reach(warp *w, unsigned lane, uint64_t address, access_kind access,
                                   region *last) {
  address = generic_address(access.space, address);
  uint64_t offset = address - last->address;
  if (offset >= last->size || offset + access.size > last->size || (address & (access.size - 1))) {
    *last = ptx_region_for(w, lane, address, access);
    offset = address - last->address;
  }
  return last->bytes + offset + lane * last->lane_stride;
}

/* Defines a handler that sets operand 0 to an expression of the values a, b, c and d that follow
 * it, of the shapes `type` and `from`, and of `variant`. A full warp goes two lanes at a time,
 * which compilers vectorise although the rows may be the same. */
#define LANEWISE(name, expression)                                                                 \
  static inline uint64_t name##_lane(MAY_BE_UNUSED shape type, MAY_BE_UNUSED shape from,           \
                                     MAY_BE_UNUSED unsigned variant, MAY_BE_UNUSED uint64_t a,     \
                                     MAY_BE_UNUSED uint64_t b, MAY_BE_UNUSED uint64_t c,           \
                                     MAY_BE_UNUSED uint64_t d) {                                   \
    return (expression);                                                                           \
  }                                                                                                \
  static void name(warp *w, const instruction *in, lane_set lanes) {                               \
    const shape type = shape_of(in->type), from = shape_of(in->source_type);                       \
    const unsigned variant = in->form->variant;                                                    \
    const uint64_t *a = source(w, in, 1), *b = source(w, in, 2), *c = source(w, in, 3),            \
                   *d = source(w, in, 4);                                                          \
    uint64_t *result = destination(w, in, 0);                                                      \
    if (lanes != ALL_LANES) {                                                                      \
      FOR_LANES(i, lanes) result[i] = name##_lane(type, from, variant, a[i], b[i], c[i], d[i]);    \
      return;                                                                                      \
    }                                                                                              \
    for (int i = 0, j = 1; i < LANES; i += 2, j += 2) {                                            \
      uint64_t even = name##_lane(type, from, variant, a[i], b[i], c[i], d[i]);                    \
      uint64_t odd = name##_lane(type, from, variant, a[j], b[j], c[j], d[j]);                     \
      result[i] = even;                                                                            \
      result[j] = odd;                                                                             \
    }                                                                                              \
  }

#define MAY_BE_UNUSED __attribute__((unused))

#pragma GCC visibility pop

#endif
