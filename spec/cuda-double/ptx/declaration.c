/* Registers and variables: their declarations, addresses and initial values. */
#include "parser.h"

#include <stdlib.h>

enum {
  MAX_REGISTERS = 1 << 20,
  MAX_ALIGNMENT = 1 << 16,
  MAX_SLOT_BYTES = 1 << (SLOT_SHIFT - 1),
  MAX_SHARED_VARIABLES = (1 << (32 - SLOT_SHIFT)) - 1,
  MAX_GLOBAL_BYTES = 1 << 30
};

static value_type take_type(parser *p) {
  value_type type = ptx_type_named(p, p->token);
  if (type == UNTYPED) ptx_reject(p, "unsupported type '%.*s'", SPELLED(p->token));
  ptx_take(p);
  return type;
}

void ptx_declare_registers(parser *p) {
  bool is_predicate = take_type(p) == PRED;
  uint32_t *used = is_predicate ? &p->current->frame.predicates : &p->current->frame.registers;
  do {
    symbol fresh = {.name = ptx_take_name(p),
                    .kind = is_predicate ? SYMBOL_PREDICATE : SYMBOL_REGISTER,
                    .index = *used};
    if (take_if(p, "<")) {
      fresh.range = ptx_take_count(p, MAX_REGISTERS);
      ptx_expect(p, ">");
    }
    *used += fresh.range ? fresh.range : 1;
    if (*used > MAX_REGISTERS) ptx_reject(p, "unsupported: over %d registers", MAX_REGISTERS);
    ptx_define(p, fresh);
  } while (take_if(p, ","));
}

static size_t round_up(size_t size, size_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

static size_t take_alignment(parser *p) {
  if (!take_if(p, ".align")) return 0;
  uint32_t alignment = ptx_take_count(p, MAX_ALIGNMENT);
  if (!alignment || (alignment & (alignment - 1))) ptx_reject(p, "bad alignment %u", alignment);
  return alignment;
}

static void skip_pointee(parser *p) {
  if (!take_if(p, ".ptr")) return;
  if (at(p, ".global") || at(p, ".const") || at(p, ".shared") || at(p, ".local")) ptx_take(p);
  take_alignment(p);
}

static size_t take_dimensions(parser *p, size_t size, uint32_t limit) {
  while (take_if(p, "[")) {
    size *= at(p, "]") ? 0 : ptx_take_count(p, limit);
    if (size > limit) ptx_reject(p, "unsupported: a variable of over %u bytes", limit);
    ptx_expect(p, "]");
  }
  return size;
}

static uint64_t take_initial_address(parser *p) {
  bool is_wrapped = take_if(p, "generic");
  if (is_wrapped) ptx_expect(p, "(");
  symbol named = ptx_resolve(p, ptx_take_name(p));
  if (is_wrapped) ptx_expect(p, ")");
  return ptx_address_of(p, &named) + ptx_take_offset(p);
}

static uint64_t take_initial_value(parser *p, value_type type) {
  if (!ptx_at_number(p)) return take_initial_address(p);
  uint64_t value = ptx_take_number(p, type);
  if (!value || !take_if(p, "(")) return value;
  /* 0xFF00(name) is one byte of an address, in a packed struct. */
  uint64_t address = take_initial_address(p);
  ptx_expect(p, ")");
  return (address & value) >> __builtin_ctzll(value);
}

static void take_initialiser(parser *p, const variable *target, value_type type) {
  size_t size = shape_of(type).bits / 8, offset = 0;
  bool is_list = take_if(p, "{");
  do {
    uint64_t value = take_initial_value(p, type);
    if (offset + size > target->size) ptx_reject(p, "too many values for %s", target->name);
    memcpy(target->bytes + offset, &value, size);
    offset += size;
  } while (is_list && take_if(p, ","));
  if (is_list) ptx_expect(p, "}");
}

static void place_in_module(variable *fresh, state_space space, size_t alignment, word name) {
  fresh->name = ptx_copy_word(name);
  if (alignment < sizeof(void *)) alignment = sizeof(void *);
  /* The spare byte keeps the end of one variable from being the start of another. */
  size_t size = round_up(fresh->size + 1, alignment);
  fresh->bytes = memset(ptx_or_abort(aligned_alloc(alignment, size)), 0, size);
  fresh->address = space_base(space) | (uintptr_t)fresh->bytes;
}

/* A shared or local variable is aligned as it asks to be, and no better. */
static void place_in_slot(parser *p, variable *fresh, state_space space, size_t alignment) {
  uint64_t slot = (uint64_t)p->module->variables[space].count << SLOT_SHIFT;
  if (space == SHARED) {
    if (p->module->variables[space].count > MAX_SHARED_VARIABLES)
      ptx_reject(p, "unsupported: over %d shared variables", MAX_SHARED_VARIABLES);
    fresh->address = slot + alignment;
    return;
  }
  function *owner = p->current;
  size_t *used = space == LOCAL ? &owner->frame.local_bytes : &owner->facts.parameter_bytes;
  fresh->offset = round_up(*used, alignment);
  *used = fresh->offset + fresh->size;
  if (*used > MAX_SLOT_BYTES) ptx_reject(p, "unsupported: over %d bytes a thread", MAX_SLOT_BYTES);
  fresh->address = space == LOCAL ? slot + alignment : space_base(PARAM) + slot + fresh->offset;
}

void ptx_declare_variable(parser *p, state_space space, bool is_extern) {
  if (take_if(p, ".attribute")) ptx_reject(p, "unsupported: managed variables");
  size_t alignment = take_alignment(p);
  value_type type = take_type(p);
  size_t size = shape_of(type).bits / 8;
  if (!alignment) alignment = size;
  skip_pointee(p);
  symbol named = {.name = ptx_take_name(p), .kind = SYMBOL_VARIABLE, .space = space};
  bool is_in_module = space == GLOBAL || space == CONSTANT;
  size = take_dimensions(p, size, is_in_module ? MAX_GLOBAL_BYTES : MAX_SLOT_BYTES);
  if (is_extern) {
    if (space != SHARED) ptx_reject(p, "unsupported extern variable '%.*s'", SPELLED(named.name));
    named.index = DYNAMIC_SHARED;
    ptx_define(p, named);
    return;
  }
  named.index = p->module->variables[space].count;
  ptx_define(p, named);
  variable *fresh = APPEND(p->module->variables[space]);
  *fresh = (variable){.size = size};
  if (is_in_module) place_in_module(fresh, space, alignment, named.name);
  else place_in_slot(p, fresh, space, alignment);
  if (is_in_module && take_if(p, "=")) take_initialiser(p, fresh, type);
}
