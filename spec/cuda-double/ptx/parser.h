/* The loader's state. It reads the text once, and leaves by longjmp at the first error. */
#ifndef PTX_PARSER_H
#define PTX_PARSER_H

#include "module.h"

#include <setjmp.h>
#include <string.h>

#pragma GCC visibility push(hidden)

/* A piece of the text. As a token, it is empty at the end. */
typedef struct {
  const char *start;
  size_t length;
} word;

/* The arguments for "%.*s". */
#define SPELLED(text) (int)(text).length, (text).start

typedef enum {
  SYMBOL_OPCODE,
  SYMBOL_MODIFIER,
  SYMBOL_SPECIAL,
  SYMBOL_REGISTER,
  SYMBOL_PREDICATE,
  SYMBOL_VARIABLE,
  SYMBOL_FUNCTION,
  SYMBOL_LABEL
} symbol_kind;

typedef struct {
  word name;
  symbol_kind kind;
  state_space space;
  uint32_t index;
  uint32_t range; /* 9 for %r<9>, and 0 for a single name */
  const void *definition;
  uint32_t hash, older; /* the next in its bucket, counted from 1 */
} symbol;

typedef struct {
  word label;
  uint32_t from;
} open_branch;

enum { SYMBOL_BUCKETS = 1024, RECENT_CONSTANTS = 256 };

typedef struct {
  const char *next, *end;
  word token;
  uint32_t line;
  ptx_module *module;
  function *current; /* NULL between functions */
  LIST(symbol) symbols;
  LIST(open_branch) open_branches;
  uint32_t buckets[SYMBOL_BUCKETS];
  uint32_t recent_constants[RECENT_CONSTANTS];
  char *error;
  jmp_buf on_error;
} parser;

/* lexer.c */

__attribute__((format(printf, 2, 3))) _Noreturn void ptx_reject(parser *p, const char *format, ...);
/* Returns the current token and moves on. */
word ptx_take(parser *p);
word ptx_take_name(parser *p);
void ptx_expect(parser *p, const char *text);
void ptx_skip_line(parser *p);
void ptx_skip_past(parser *p, const char *text);
bool ptx_at_number(const parser *p);
/* The bits of a literal, for use as a `type`. */
uint64_t ptx_take_number(parser *p, value_type type);
/* An integer from 0 to `limit`. */
uint32_t ptx_take_count(parser *p, uint32_t limit);
/* "+4", "+-4" or "-4"; 0 if there is none. */
uint64_t ptx_take_offset(parser *p);
char *ptx_copy_word(word text);

static inline word word_of(const char *text) { return (word){text, strlen(text)}; }

static inline bool words_match(word a, word b) {
  return a.length == b.length && memcmp(a.start, b.start, a.length) == 0;
}

static inline bool at(const parser *p, const char *text) {
  return words_match(p->token, word_of(text));
}

static inline bool take_if(parser *p, const char *text) {
  if (!at(p, text)) return false;
  ptx_take(p);
  return true;
}

/* symbols.c: a pointer to a symbol lasts until the next definition. */

void ptx_define(parser *p, symbol fresh);
/* The newest of that name and kind, or the newest before `after` if that is not NULL. */
const symbol *ptx_lookup(const parser *p, word name, symbol_kind kind, const symbol *after);
/* What a name means as an operand, with `index` that of the very register. */
symbol ptx_resolve(parser *p, word name);
/* Binds branches to the labels defined since there were `kept` symbols, and forgets those. */
void ptx_close_scope(parser *p, uint32_t kept);

/* declaration.c: each starts after the directive that names the state space. */

void ptx_declare_registers(parser *p);
void ptx_declare_variable(parser *p, state_space space, bool is_extern);

/* operand.c */

operand ptx_constant(parser *p, uint64_t value);
operand ptx_take_predicate(parser *p);
/* The address of a variable or a function, which the current function is noted to use. */
uint64_t ptx_address_of(parser *p, const symbol *named);
/* Reads up to the semicolon. `found` gets a letter for each operand, as in `opcode`, but with
 * c for a constant and r for a register. */
void ptx_take_operands(parser *p, instruction *in, char found[MAX_OPERANDS + 2]);
void ptx_take_call_operands(parser *p, instruction *in);
/* The next instruction to be emitted goes to that label. */
void ptx_branch_to(parser *p, word label);

/* decode.c */

void ptx_define_instruction_set(parser *p);
/* UNTYPED if the directive, such as ".u32", is no type. */
value_type ptx_type_named(const parser *p, word directive);
/* An unguarded instruction without operands. */
instruction ptx_blank(const parser *p, const opcode *form);
/* The same, in the first form of that name. */
instruction ptx_blank_named(const parser *p, const char *name);
void ptx_decode(parser *p, word mnemonic, operand guard);

#pragma GCC visibility pop

#endif
