/* From an address to the bytes behind it, with every check that a GPU makes and some more. */
#include "machine.h"

#include <inttypes.h>
#include <string.h>

state_space ptx_space_of(uint64_t generic_address) {
  uint64_t space = (generic_address >> SPACE_SHIFT) - FIRST_SPACE_TAG;
  return space > GLOBAL && space < SPACES ? (state_space)space : GLOBAL;
}

static bool holds(uint64_t start, size_t size, uint64_t address) { return address - start < size; }

static const ptx_window *device_window(machine *m, uint64_t address) {
  for (ptx_window *each = m->recent_windows; each < m->recent_windows + RECENT_WINDOWS; each++)
    if (holds(each->address, each->size, address)) return each;
  ptx_window found;
  if (!m->launch->find_window(m->launch->user, address, &found)) return NULL;
  ptx_window *kept = &m->recent_windows[m->windows_found++ % RECENT_WINDOWS];
  *kept = found;
  return kept;
}

static region module_region(const ptx_module *module, state_space space, uint64_t address) {
  for (uint32_t i = 0; i < module->variables[space].count; i++) {
    const variable *each = &module->variables[space].items[i];
    if (holds(each->address, each->size, address))
      return (region){each->address, each->size, each->bytes};
  }
  return (region){0};
}

static const variable *slot_variable(const machine *m, state_space space, uint64_t address) {
  uint64_t index = ((address & ((1ull << DEPTH_SHIFT) - 1)) >> SLOT_SHIFT) - 1;
  if (index >= m->module->variables[space].count) return NULL;
  return &m->module->variables[space].items[index];
}

static region shared_region(machine *m, uint64_t address) {
  const variable *found = slot_variable(m, SHARED, address);
  if (!found) return (region){0};
  ptrdiff_t index = found - m->module->variables[SHARED].items;
  size_t size = index == DYNAMIC_SHARED ? m->launch->dynamic_shared_bytes : found->size;
  shared_storage *storage = &m->shared[index];
  if (!storage->bytes) storage->bytes = ptx_allocate(size);
  if (storage->poisoned_in != m->blocks_started) memset(storage->bytes, PTX_POISON, size);
  storage->poisoned_in = m->blocks_started;
  return (region){space_base(SHARED) + found->address, size, storage->bytes};
}

static region local_region(warp *w, uint64_t address) {
  const variable *found = slot_variable(w->machine, LOCAL, address);
  uint64_t depth = (address - space_base(LOCAL)) >> DEPTH_SHIFT;
  if (!found || depth > w->depth) return (region){0};
  frame *holder = ptx_frame_at(w, (uint32_t)depth);
  if (found->offset + found->size > holder->local_stride) return (region){0};
  return (region){holder->registers[FRAME_BASE_REGISTER][0] + found->address, found->size,
                  ptx_frame_locals(holder, 0) + found->offset, holder->local_stride};
}

static region parameter_region(const machine *m, uint64_t address) {
  const variable *found = slot_variable(m, PARAM, address);
  if (!found || found->offset + found->size > m->kernel->facts.parameter_bytes) return (region){0};
  return (region){found->address, found->size,
                  (unsigned char *)m->launch->parameters + found->offset};
}

/* The region that the address is in or near, or an empty one. */
static region find_region(warp *w, uint64_t address, bool *is_writable) {
  machine *m = w->machine;
  state_space space = ptx_space_of(address);
  *is_writable = space != CONSTANT && space != PARAM;
  if (space == SHARED) return shared_region(m, address);
  if (space == LOCAL) return local_region(w, address);
  if (space == PARAM) return parameter_region(m, address);
  if (address >> SPACE_SHIFT == space_base(space) >> SPACE_SHIFT)
    return module_region(m->module, space, address);
  const ptx_window *window = device_window(m, address);
  if (!window) return (region){0};
  *is_writable = window->is_writable;
  return (region){window->address, window->size, window->bytes};
}

static _Noreturn void refuse(warp *w, unsigned lane, uint64_t address, access_kind access,
                             ptx_status status, const char *reason) {
  static const char *const NAMES[] = {"generic", "global", "const", "shared", "local", "param"};
  ptx_fault(w, lane, status, "%s address: %s %s of %zu bytes at 0x%" PRIx64 " %s",
            status == PTX_MISALIGNED ? "misaligned" : "illegal", NAMES[access.space],
            access.writes ? "write" : "read", access.size, address, reason);
}

region ptx_region_for(warp *w, unsigned lane, uint64_t address, access_kind access) {
  state_space space = ptx_space_of(address);
  /* The arguments of calls are kept in local memory. */
  if (access.space != GENERIC && access.space != space &&
      !(access.space == PARAM && space == LOCAL))
    refuse(w, lane, address, access, PTX_ILLEGAL_ADDRESS, "is in another state space");
  bool is_writable;
  region found = find_region(w, address, &is_writable);
  if (!holds(found.address, found.size, address))
    refuse(w, lane, address, access, PTX_ILLEGAL_ADDRESS, "is out of bounds");
  if (address & (access.size - 1))
    refuse(w, lane, address, access, PTX_MISALIGNED, "is not at a multiple of its size");
  if (!holds(found.address, found.size, address + access.size - 1))
    refuse(w, lane, address, access, PTX_ILLEGAL_ADDRESS, "ends out of bounds");
  if (access.writes && !is_writable)
    refuse(w, lane, address, access, PTX_ILLEGAL_ADDRESS, "is in read-only memory");
  return found;
}
