/* Questions about a loaded module, and its release. */
#include "module.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *ptx_or_abort(void *memory) {
  if (memory) return memory;
  fputs("ptx: out of memory\n", stderr);
  abort();
}

void *ptx_allocate(size_t size) { return ptx_or_abort(malloc(size ? size : 1)); }

/* A list's capacity is implied: its count, rounded up to a power of two. */
void *ptx_with_room(void *items, uint32_t count, size_t item_size) {
  if (count & (count - 1)) return items;
  return ptx_or_abort(realloc(items, (count ? 2 * (size_t)count : 1) * item_size));
}

void ptx_unload(ptx_module *module) {
  if (!module) return;
  for (uint32_t i = 0; i < module->functions.count; i++) {
    function *each = &module->functions.items[i];
    free((void *)each->facts.name);
    free((void *)each->facts.parameters);
    free(each->shared_used.items);
    free(each->functions_used.items);
  }
  for (int space = 0; space < SPACES; space++) {
    for (uint32_t i = 0; i < module->variables[space].count; i++) {
      free(module->variables[space].items[i].bytes);
      free(module->variables[space].items[i].name);
    }
    free(module->variables[space].items);
  }
  free(module->code.items);
  free(module->constants.items);
  free(module->functions.items);
  free(module->arguments.items);
  free(module);
}

int ptx_target(const ptx_module *module) { return module->target; }

int ptx_version(const ptx_module *module) { return module->version; }

const ptx_kernel *ptx_find(const ptx_module *module, const char *name) {
  for (uint32_t i = 0; i < module->functions.count; i++) {
    const function *each = &module->functions.items[i];
    if (each->is_entry && each->is_defined && strcmp(each->facts.name, name) == 0) return each;
  }
  return NULL;
}

const ptx_facts *ptx_kernel_facts(const ptx_kernel *kernel) { return &kernel->facts; }

bool ptx_find_variable(const ptx_module *module, const char *name, ptx_window *found) {
  for (int space = GLOBAL; space <= CONSTANT; space++) {
    for (uint32_t i = 0; i < module->variables[space].count; i++) {
      const variable *each = &module->variables[space].items[i];
      if (strcmp(each->name, name) != 0) continue;
      *found = (ptx_window){each->address, each->size, each->bytes, true};
      return true;
    }
  }
  return false;
}

/* `is_counted` has an element for each function, and then for each shared variable. */
static size_t shared_bytes_under(const ptx_module *module, uint32_t index, bool *is_counted) {
  if (is_counted[index]) return 0;
  is_counted[index] = true;
  const function *user = &module->functions.items[index];
  bool *is_variable_counted = is_counted + module->functions.count;
  size_t total = 0;
  for (uint32_t i = 0; i < user->shared_used.count; i++) {
    uint32_t used = user->shared_used.items[i];
    if (!is_variable_counted[used]) total += module->variables[SHARED].items[used].size;
    is_variable_counted[used] = true;
  }
  for (uint32_t i = 0; i < user->functions_used.count; i++)
    total += shared_bytes_under(module, user->functions_used.items[i], is_counted);
  return total;
}

static void list_parameters(function *kernel) {
  ptx_parameter *parameters = ptx_allocate(kernel->formal_count * sizeof *parameters);
  for (uint32_t i = 0; i < kernel->formal_count; i++) {
    const variable *formal = &kernel->module->variables[PARAM].items[kernel->first_formal + i];
    parameters[i] = (ptx_parameter){formal->offset, formal->size};
  }
  kernel->facts.parameters = parameters;
  kernel->facts.parameter_count = kernel->formal_count;
}

void ptx_complete_facts(ptx_module *module) {
  size_t marks = (size_t)module->functions.count + module->variables[SHARED].count;
  for (uint32_t i = 0; i < module->functions.count; i++) {
    function *kernel = &module->functions.items[i];
    if (!kernel->is_entry) continue;
    bool *is_counted = ptx_or_abort(calloc(marks, sizeof(bool)));
    kernel->facts.shared_bytes = shared_bytes_under(module, i, is_counted);
    free(is_counted);
    kernel->facts.local_bytes = kernel->frame.local_bytes;
    list_parameters(kernel);
  }
}
