/* Operands. Each value becomes a row, so that handlers need not tell constants from registers. */
#include "parser.h"

operand ptx_constant(parser *p, uint64_t value) {
  ptx_module *module = p->module;
  uint32_t *recent = &p->recent_constants[(value * 0x9E3779B97F4A7C15u >> 56) % RECENT_CONSTANTS];
  if (*recent >= module->constants.count || module->constants.items[*recent][0] != value) {
    *recent = module->constants.count;
    uint64_t *fresh = *APPEND(module->constants);
    for (int lane = 0; lane < LANES; lane++) fresh[lane] = value;
  }
  return (operand){*recent, IN_CONSTANT};
}

operand ptx_take_predicate(parser *p) {
  bool is_negated = take_if(p, "!");
  if (take_if(p, "_")) return (operand){SINK_PREDICATE, IN_PREDICATE};
  symbol named = ptx_resolve(p, ptx_take_name(p));
  if (named.kind != SYMBOL_PREDICATE) ptx_reject(p, "'%.*s' is no predicate", SPELLED(named.name));
  return (operand){named.index, IN_PREDICATE, is_negated};
}

uint64_t ptx_address_of(parser *p, const symbol *named) {
  function *user = p->current;
  if (named->kind == SYMBOL_FUNCTION) {
    if (user) *APPEND(user->functions_used) = named->index;
    return space_base(CODE) + named->index;
  }
  if (named->kind != SYMBOL_VARIABLE) ptx_reject(p, "'%.*s' has no address", SPELLED(named->name));
  if (user && named->space == SHARED) *APPEND(user->shared_used) = named->index;
  return p->module->variables[named->space].items[named->index].address;
}

/* An instruction of its own reads it into a fresh register. */
static operand read_special(parser *p, const opcode *special) {
  instruction read = ptx_blank(p, special);
  read.operands[0] = (operand){p->current->frame.registers++, IN_REGISTER};
  *APPEND(p->module->code) = read;
  return read.operands[0];
}

static operand take_value(parser *p, instruction *in) {
  if (ptx_at_number(p)) return ptx_constant(p, ptx_take_number(p, in->source_type));
  if (at(p, "!")) return ptx_take_predicate(p);
  if (take_if(p, "_")) return (operand){SINK_REGISTER, IN_REGISTER};
  if (take_if(p, "WARP_SZ")) return ptx_constant(p, LANES);
  symbol named = ptx_resolve(p, ptx_take_name(p));
  if (named.kind == SYMBOL_REGISTER) return (operand){named.index, IN_REGISTER};
  if (named.kind == SYMBOL_PREDICATE) return (operand){named.index, IN_PREDICATE};
  if (named.kind == SYMBOL_SPECIAL) return read_special(p, named.definition);
  in->offset += ptx_address_of(p, &named) + ptx_take_offset(p);
  if (named.space == LOCAL) return (operand){FRAME_BASE_REGISTER, IN_REGISTER};
  return ptx_constant(p, 0);
}

static void take_address(parser *p, instruction *in) {
  in->base = take_value(p, in);
  if (in->base.kind == IN_PREDICATE) ptx_reject(p, "a predicate is no address");
  in->offset += ptx_take_offset(p);
  ptx_expect(p, "]");
}

void ptx_branch_to(parser *p, word label) {
  *APPEND(p->open_branches) = (open_branch){label, p->module->code.count};
}

/* Returns the operand's letter. */
static char take_operand(parser *p, instruction *in, char expected) {
  if (expected == 'l') {
    ptx_branch_to(p, ptx_take_name(p));
    return 'l';
  }
  if (take_if(p, "[")) {
    take_address(p, in);
    return 'a';
  }
  if (in->operand_count == MAX_OPERANDS) ptx_reject(p, "unsupported: too many operands");
  operand value = in->operands[in->operand_count++] = take_value(p, in);
  if (take_if(p, "|")) in->second = ptx_take_predicate(p);
  return "rcp"[value.kind];
}

void ptx_take_operands(parser *p, instruction *in, char found[MAX_OPERANDS + 2]) {
  /* All forms of an instruction agree on where a label goes. */
  const char *expected = in->form->operands;
  size_t count = 0;
  while (!at(p, ";")) {
    if (count > MAX_OPERANDS) ptx_reject(p, "unsupported: too many operands");
    if (count) ptx_expect(p, ",");
    if (take_if(p, "{") && count == 0) in->flags |= STARTS_WITH_VECTOR;
    found[count++] = take_operand(p, in, *expected);
    take_if(p, "}");
    if (*expected) expected++;
  }
  found[count] = '\0';
}

static void take_arguments(parser *p) {
  if (!take_if(p, "(")) return;
  while (!take_if(p, ")")) {
    symbol named = ptx_resolve(p, ptx_take_name(p));
    if (named.kind != SYMBOL_VARIABLE || named.space != LOCAL)
      ptx_reject(p, "unsupported: an argument that is not a .param");
    *APPEND(p->module->arguments) = named.index;
    take_if(p, ",");
  }
  take_if(p, ",");
}

void ptx_take_call_operands(parser *p, instruction *in) {
  ptx_module *module = p->module;
  in->target = module->arguments.count;
  *APPEND(module->arguments) = 0;
  take_arguments(p);
  in->base = take_value(p, in);
  if (in->base.kind == IN_PREDICATE) ptx_reject(p, "a predicate is no function");
  take_if(p, ",");
  take_arguments(p);
  if (!at(p, ";")) ptx_take_name(p); /* the prototype */
  module->arguments.items[in->target] = module->arguments.count - in->target - 1;
}
