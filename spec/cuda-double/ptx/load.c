/* The structure of a module: its header, functions, scopes and labels. */
#include "parser.h"

#include <stdlib.h>

enum { MAX_NESTING = 100, DYNAMIC_SHARED_ALIGNMENT = 1024 };

static uint32_t next_instruction(const parser *p) { return p->module->code.count; }

/* A table for brx.idx becomes a branch over the table, and then a branch for each target. */
static void take_branch_targets(parser *p) {
  uint32_t table = next_instruction(p);
  *APPEND(p->module->code) = ptx_blank_named(p, "bra");
  do {
    ptx_branch_to(p, ptx_take_name(p));
    *APPEND(p->module->code) = ptx_blank_named(p, "bra");
  } while (take_if(p, ","));
  p->module->code.items[table].target = next_instruction(p);
}

static void take_directive(parser *p) {
  if (at(p, ".loc")) {
    ptx_skip_line(p);
    return;
  }
  if (take_if(p, ".pragma") || take_if(p, ".callprototype") || take_if(p, ".calltargets")) {
    ptx_skip_past(p, ";");
    return;
  }
  if (take_if(p, ".reg")) ptx_declare_registers(p);
  else if (take_if(p, ".local") || take_if(p, ".param")) ptx_declare_variable(p, LOCAL, false);
  else if (take_if(p, ".shared")) ptx_declare_variable(p, SHARED, false);
  else if (take_if(p, ".branchtargets")) take_branch_targets(p);
  else ptx_reject(p, "unsupported directive '%.*s'", SPELLED(p->token));
  ptx_expect(p, ";");
}

static void take_label_or_instruction(parser *p) {
  operand guard = {FALSE_PREDICATE, IN_PREDICATE, true};
  if (take_if(p, "@")) guard = ptx_take_predicate(p);
  word name = ptx_take_name(p);
  if (take_if(p, ":"))
    ptx_define(p, (symbol){.name = name, .kind = SYMBOL_LABEL, .index = next_instruction(p)});
  else ptx_decode(p, name, guard);
}

static void take_scope(parser *p, int nesting) {
  if (nesting > MAX_NESTING) ptx_reject(p, "unsupported: over %d nested scopes", MAX_NESTING);
  uint32_t kept = p->symbols.count;
  ptx_expect(p, "{");
  while (!take_if(p, "}")) {
    if (at(p, "{")) take_scope(p, nesting + 1);
    else if (p->token.length && *p->token.start == '.') take_directive(p);
    else if (!take_if(p, ";")) take_label_or_instruction(p);
  }
  ptx_close_scope(p, kept);
}

static void take_body(parser *p) {
  function *current = p->current;
  current->is_defined = true;
  current->start = next_instruction(p);
  take_scope(p, 0);
  if (p->open_branches.count)
    ptx_reject(p, "no label '%.*s'", SPELLED(p->open_branches.items[0].label));
  *APPEND(p->module->code) = ptx_blank_named(p, "ret");
}

static uint32_t take_formals(parser *p, state_space space) {
  uint32_t count = 0;
  if (!take_if(p, "(")) return 0;
  for (; !take_if(p, ")"); count++) {
    if (count) ptx_expect(p, ",");
    ptx_expect(p, ".param");
    ptx_declare_variable(p, space, false);
  }
  return count;
}

static void take_tuning(parser *p) {
  while (!at(p, "{") && !at(p, ";")) {
    if (take_if(p, ".maxntid") || take_if(p, ".reqntid")) {
      p->current->facts.max_threads = 1;
      do p->current->facts.max_threads *= ptx_take_count(p, UINT16_MAX);
      while (take_if(p, ","));
    } else if (take_if(p, ".minnctapersm") || take_if(p, ".maxnreg")) {
      ptx_take_count(p, UINT32_MAX);
    } else if (take_if(p, ".pragma")) {
      ptx_skip_past(p, ";");
    } else if (!take_if(p, ".noreturn")) {
      ptx_reject(p, "unsupported directive '%.*s'", SPELLED(p->token));
    }
  }
}

/* The name comes after the results, but has to outlive their scope. */
static word peek_function_name(parser *p) {
  const char *next = p->next;
  word token = p->token;
  uint32_t line = p->line;
  if (at(p, "(")) ptx_skip_past(p, ")");
  word name = ptx_take_name(p);
  p->next = next;
  p->token = token;
  p->line = line;
  return name;
}

static function *declare_function(parser *p, word name, bool is_entry) {
  const symbol *earlier = ptx_lookup(p, name, SYMBOL_FUNCTION, NULL);
  if (earlier) {
    function *declared = &p->module->functions.items[earlier->index];
    if (declared->is_entry != is_entry) ptx_reject(p, "'%.*s' changes its kind", SPELLED(name));
    return declared;
  }
  ptx_define(p,
             (symbol){.name = name, .kind = SYMBOL_FUNCTION, .index = p->module->functions.count});
  function *fresh = APPEND(p->module->functions);
  *fresh = (function){.facts.name = ptx_copy_word(name), .module = p->module, .is_entry = is_entry};
  return fresh;
}

static void enlarge(frame_size *size, const frame_size *needed) {
  if (size->registers < needed->registers) size->registers = needed->registers;
  if (size->predicates < needed->predicates) size->predicates = needed->predicates;
  if (size->local_bytes < needed->local_bytes) size->local_bytes = needed->local_bytes;
}

static void take_function(parser *p, bool is_entry, bool is_extern) {
  function *current = p->current = declare_function(p, peek_function_name(p), is_entry);
  if (current->is_defined) ptx_reject(p, "%s is declared after its body", current->facts.name);
  uint32_t kept = p->symbols.count;
  state_space space = is_entry ? PARAM : LOCAL;
  current->frame = (frame_size){RESERVED_REGISTERS, RESERVED_PREDICATES, 0};
  current->facts.parameter_bytes = 0;
  current->first_formal = p->module->variables[space].count;
  current->result_count = take_formals(p, space);
  ptx_take_name(p);
  current->formal_count = current->result_count + take_formals(p, space);
  take_tuning(p);
  if (is_extern) {
    current->provided = ptx_builtin_named(current->facts.name, current->formal_count);
    if (!current->provided) ptx_reject(p, "unsupported extern function %s", current->facts.name);
  }
  if (!take_if(p, ";")) take_body(p);
  if (!is_entry) enlarge(&p->module->callee_frame, &current->frame);
  ptx_close_scope(p, kept);
  p->current = NULL;
}

/* The digits of the token, as one number. */
static int take_digits(parser *p) {
  word text = ptx_take(p);
  int value = 0;
  for (size_t i = 0; i < text.length && value < INT16_MAX; i++)
    if (text.start[i] >= '0' && text.start[i] <= '9') value = value * 10 + text.start[i] - '0';
  return value;
}

static void take_header(parser *p) {
  ptx_expect(p, ".version");
  p->module->version = take_digits(p);
  ptx_expect(p, ".target");
  p->module->target = take_digits(p);
  while (take_if(p, ",")) ptx_take_name(p);
  ptx_expect(p, ".address_size");
  ptx_expect(p, "64");
}

static void take_definition(parser *p) {
  bool is_extern = take_if(p, ".extern");
  if (at(p, ".visible") || at(p, ".weak") || at(p, ".common")) ptx_take(p);
  bool is_entry = take_if(p, ".entry");
  if (is_entry || take_if(p, ".func")) {
    take_function(p, is_entry, is_extern);
    return;
  }
  if (take_if(p, ".global")) ptx_declare_variable(p, GLOBAL, is_extern);
  else if (take_if(p, ".const")) ptx_declare_variable(p, CONSTANT, is_extern);
  else if (take_if(p, ".shared")) ptx_declare_variable(p, SHARED, is_extern);
  else ptx_reject(p, "unsupported directive '%.*s'", SPELLED(p->token));
  ptx_expect(p, ";");
}

static bool take_module(parser *p) {
  if (setjmp(p->on_error)) return false;
  *APPEND(p->module->variables[SHARED]) =
      (variable){.address = (1 << SLOT_SHIFT) + DYNAMIC_SHARED_ALIGNMENT};
  ptx_define_instruction_set(p);
  ptx_take(p);
  take_header(p);
  while (p->token.length) {
    if (at(p, ".file")) ptx_skip_line(p);
    else if (at(p, ".section")) ptx_skip_past(p, "}");
    else if (at(p, ".pragma")) ptx_skip_past(p, ";");
    else take_definition(p);
  }
  ptx_complete_facts(p->module);
  return true;
}

ptx_module *ptx_load(const char *text, size_t length, char error[PTX_MESSAGE_SIZE]) {
  ptx_module *module = ptx_or_abort(calloc(1, sizeof *module));
  parser p = {.next = text, .end = text + length, .line = 1, .module = module, .error = error};
  error[0] = '\0';
  bool is_loaded = take_module(&p);
  free(p.symbols.items);
  free(p.open_branches.items);
  if (is_loaded) return module;
  ptx_unload(module);
  return NULL;
}
