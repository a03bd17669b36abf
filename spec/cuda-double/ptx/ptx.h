/* An interpreter for the PTX that NVRTC emits. It is stricter than a GPU: every access is checked,
 * fresh shared and local memory is poisoned, and blocks and warps run in a scrambled order.
 *
 * It has no global state. A module must be used by one thread at a time. Link with -lm. */
#ifndef PTX_H
#define PTX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

enum { PTX_MESSAGE_SIZE = 512, PTX_POISON = 0xCD };

typedef struct ptx_module ptx_module;
typedef struct ptx_kernel ptx_kernel;

/* NULL, with the reason in `error`, for text that is malformed or unsupported. */
ptx_module *ptx_load(const char *text, size_t length, char error[PTX_MESSAGE_SIZE]);
void ptx_unload(ptx_module *module);
/* 75 for ".target sm_75". */
int ptx_target(const ptx_module *module);
/* 90 for ".version 9.0". */
int ptx_version(const ptx_module *module);
/* NULL if there is no such entry. The kernel lives as long as its module. */
const ptx_kernel *ptx_find(const ptx_module *module, const char *name);

typedef struct {
  size_t offset, size;
} ptx_parameter;

typedef struct {
  const char *name;
  size_t parameter_count;
  const ptx_parameter *parameters;
  size_t parameter_bytes; /* up to the end of the last one */
  size_t shared_bytes;    /* static only */
  size_t local_bytes;     /* per thread, without those of the functions that it calls */
  unsigned max_threads;   /* the product of .maxntid or .reqntid; 0 without either */
} ptx_facts;

const ptx_facts *ptx_kernel_facts(const ptx_kernel *kernel);

/* A range of global addresses, and where the CPU finds its first byte. */
typedef struct {
  uint64_t address;
  size_t size;
  unsigned char *bytes;
  bool is_writable;
} ptx_window;

/* Finds a __device__ or __constant__ variable. These live in the module, at addresses that no host
 * mapping can have, and kernels reach them without asking `find_window`. */
bool ptx_find_variable(const ptx_module *module, const char *name, ptx_window *found);

typedef struct {
  unsigned grid[3], block[3]; /* none 0, and at most 1024 threads in a block */
  size_t dynamic_shared_bytes;
  const void *parameters; /* parameter_bytes of them, laid out as the facts say */
  /* Gives a window that holds `address`, or returns false. Windows must stay valid until ptx_run
   * returns. An access that runs past the end of its window is illegal. */
  bool (*find_window)(void *user, uint64_t address, ptx_window *found);
  void *user;
} ptx_launch;

/* Each is the CUresult that a driver would give. */
typedef enum {
  PTX_OK = 0,
  PTX_DEADLOCK = 702, /* also a barrier or *.sync that some of its threads can never reach */
  PTX_ILLEGAL_ADDRESS = 700,
  PTX_ASSERT = 710,
  PTX_STACK_OVERFLOW = 714,
  PTX_ILLEGAL_INSTRUCTION = 715,
  PTX_MISALIGNED = 716,
  PTX_TRAP = 719
} ptx_status;

/* Runs the whole grid, or up to the first fault, whose kernel, thread and line go to `message`.
 * A kernel's printf writes to stdout. */
ptx_status ptx_run(const ptx_kernel *kernel, const ptx_launch *launch,
                   char message[PTX_MESSAGE_SIZE]);

#pragma GCC visibility pop

#endif
