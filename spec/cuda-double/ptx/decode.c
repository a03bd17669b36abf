/* From a mnemonic and its operands to the form that runs it. Modifiers that many instructions share
 * become fields. The others stay in the name, so one that no form knows makes it unsupported. */
#include "parser.h"

typedef enum { SETS_NOTHING, SETS_TYPE, SETS_SPACE, SETS_ROUNDING, SETS_RELATIONS } modifier_effect;

typedef struct {
  const char *name;
  modifier_effect effect;
  uint8_t value, flags;
} modifier;

/* clang-format off */
static const modifier MODIFIERS[] = {
  {".pred", SETS_TYPE, PRED},
  {".b8", SETS_TYPE, U8}, {".b16", SETS_TYPE, U16}, {".b32", SETS_TYPE, U32},
  {".b64", SETS_TYPE, U64}, {".u8", SETS_TYPE, U8}, {".u16", SETS_TYPE, U16},
  {".u32", SETS_TYPE, U32}, {".u64", SETS_TYPE, U64}, {".s8", SETS_TYPE, S8},
  {".s16", SETS_TYPE, S16}, {".s32", SETS_TYPE, S32}, {".s64", SETS_TYPE, S64},
  {".f16", SETS_TYPE, F16}, {".bf16", SETS_TYPE, BF16}, {".f32", SETS_TYPE, F32},
  {".f64", SETS_TYPE, F64}, {".f16x2", SETS_TYPE, F16X2}, {".bf16x2", SETS_TYPE, BF16X2},

  {".global", SETS_SPACE, GLOBAL}, {".const", SETS_SPACE, CONSTANT}, {".local", SETS_SPACE, LOCAL},
  {".shared", SETS_SPACE, SHARED}, {".shared::cta", SETS_SPACE, SHARED},
  {".param", SETS_SPACE, PARAM}, {".param::entry", SETS_SPACE, PARAM},
  {".param::func", SETS_SPACE, PARAM},

  {".rn", SETS_ROUNDING, TO_NEAREST}, {".rni", SETS_ROUNDING, TO_NEAREST, TO_INTEGRAL},
  {".rz", SETS_ROUNDING, TO_ZERO}, {".rzi", SETS_ROUNDING, TO_ZERO, TO_INTEGRAL},
  {".rm", SETS_ROUNDING, DOWNWARD}, {".rmi", SETS_ROUNDING, DOWNWARD, TO_INTEGRAL},
  {".rp", SETS_ROUNDING, UPWARD}, {".rpi", SETS_ROUNDING, UPWARD, TO_INTEGRAL},

  {".eq", SETS_RELATIONS, EQUAL}, {".equ", SETS_RELATIONS, EQUAL | UNORDERED},
  {".ne", SETS_RELATIONS, LESS | GREATER}, {".neu", SETS_RELATIONS, LESS | GREATER | UNORDERED},
  {".lt", SETS_RELATIONS, LESS}, {".ltu", SETS_RELATIONS, LESS | UNORDERED},
  {".le", SETS_RELATIONS, LESS | EQUAL}, {".leu", SETS_RELATIONS, LESS | EQUAL | UNORDERED},
  {".gt", SETS_RELATIONS, GREATER}, {".gtu", SETS_RELATIONS, GREATER | UNORDERED},
  {".ge", SETS_RELATIONS, GREATER | EQUAL}, {".geu", SETS_RELATIONS, GREATER | EQUAL | UNORDERED},
  {".lo", SETS_RELATIONS, LESS}, {".ls", SETS_RELATIONS, LESS | EQUAL},
  {".hi", SETS_RELATIONS, GREATER}, {".hs", SETS_RELATIONS, GREATER | EQUAL},
  {".num", SETS_RELATIONS, LESS | EQUAL | GREATER}, {".nan", SETS_RELATIONS, UNORDERED},

  {".ftz", .flags = FLUSHES}, {".sat", .flags = SATURATES}, {".relu", .flags = RECTIFIES},
  {".aligned", .flags = ALIGNED}, {".volatile", .flags = POLLS}, {".relaxed", .flags = POLLS},
  {".acquire", .flags = POLLS}, {".cv", .flags = POLLS}, {".cg", .flags = POLLS},

  /* Memory is sequentially consistent and has no caches, and approximations are exact. */
  {".weak"}, {".release"}, {".acq_rel"}, {".sc"}, {".cta"}, {".gpu"}, {".gl"}, {".sys"}, {".nc"},
  {".ca"}, {".cs"}, {".lu"}, {".wb"}, {".wt"}, {".L1"}, {".L2"}, {".L1::evict_normal"},
  {".L1::evict_first"}, {".L1::evict_last"}, {".L1::no_allocate"}, {".L2::64B"}, {".L2::128B"},
  {".L2::256B"}, {".approx"}, {".full"}, {".noftz"}, {".uni"}};
/* clang-format on */

static void define_forms(parser *p, const opcode *forms, symbol_kind kind) {
  const opcode *end = forms;
  while (end->name) end++;
  /* Backwards, because a look-up finds the newest first. */
  for (; end > forms; end--)
    ptx_define(p, (symbol){.name = word_of(end[-1].name), .kind = kind, .definition = end - 1});
}

void ptx_define_instruction_set(parser *p) {
  static const opcode *const GROUPS[] = {
      ptx_atomic_opcodes,  ptx_barrier_opcodes, ptx_bit_opcodes,     ptx_collective_opcodes,
      ptx_compare_opcodes, ptx_control_opcodes, ptx_convert_opcodes, ptx_real_opcodes,
      ptx_memory_opcodes,  ptx_integer_opcodes};
  for (size_t i = 0; i < LENGTH(GROUPS); i++) define_forms(p, GROUPS[i], SYMBOL_OPCODE);
  define_forms(p, ptx_special_registers, SYMBOL_SPECIAL);
  for (const modifier *each = MODIFIERS; each < MODIFIERS + LENGTH(MODIFIERS); each++)
    ptx_define(p,
               (symbol){.name = word_of(each->name), .kind = SYMBOL_MODIFIER, .definition = each});
}

static const modifier *modifier_named(const parser *p, word name) {
  const symbol *found = ptx_lookup(p, name, SYMBOL_MODIFIER, NULL);
  return found ? found->definition : NULL;
}

value_type ptx_type_named(const parser *p, word directive) {
  const modifier *found = modifier_named(p, directive);
  return found && found->effect == SETS_TYPE ? found->value : UNTYPED;
}

instruction ptx_blank(const parser *p, const opcode *form) {
  return (instruction){.run = form ? form->run : NULL,
                       .form = form,
                       .guard = {FALSE_PREDICATE, IN_PREDICATE, true},
                       .second = {SINK_PREDICATE, IN_PREDICATE},
                       .target = (uint32_t)(p->current - p->module->functions.items),
                       .line = p->line};
}

instruction ptx_blank_named(const parser *p, const char *name) {
  return ptx_blank(p, ptx_lookup(p, word_of(name), SYMBOL_OPCODE, NULL)->definition);
}

/* False if the modifier belongs in the name instead. */
static bool apply(const modifier *found, word name, instruction *in) {
  if (!found) return false;
  switch (found->effect) {
  case SETS_NOTHING:
    /* Only in a vote does .uni change the meaning. */
    if (words_match(name, word_of("vote.sync"))) return false;
    break;
  case SETS_TYPE:
    if (in->type == UNTYPED) in->type = found->value;
    in->source_type = found->value;
    break;
  case SETS_SPACE: in->space = found->value; break;
  case SETS_ROUNDING: in->rounding = found->value; break;
  case SETS_RELATIONS:
    /* Elsewhere, .lo and .hi are halves of a product. */
    if (!words_match(name, word_of("setp")) && !words_match(name, word_of("set"))) return false;
    in->relations = found->value;
    break;
  }
  in->flags |= found->flags;
  return true;
}

/* Returns what remains of the mnemonic, in `buffer`, which is at least as long. */
static word apply_modifiers(const parser *p, word mnemonic, instruction *in, char *buffer) {
  word name = {buffer, 0};
  const char *end = mnemonic.start + mnemonic.length;
  for (word part = {mnemonic.start, 0}; part.start < end; part.start += part.length) {
    part.length = 1;
    while (part.start + part.length < end && part.start[part.length] != '.') part.length++;
    if (name.length && apply(modifier_named(p, part), name, in)) continue;
    memcpy(buffer + name.length, part.start, part.length);
    name.length += part.length;
  }
  return name;
}

static bool letter_fits(char wanted, char found) {
  switch (wanted) {
  case 'd': return found == 'r';
  case 's': return found == 'r' || found == 'c';
  case 'q': return found == 'p' || found == 'c';
  default: return found == wanted;
  }
}

static bool form_fits(const opcode *form, const instruction *in, const char *found) {
  if (!is_among(in->source_type, form->types)) return false;
  if (form->is_plain_only && (in->flags || in->rounding != TO_NEAREST)) return false;
  const char *wanted = form->operands + (form->operands[0] == '_');
  while (*wanted && letter_fits(*wanted, *found)) wanted++, found++;
  return !*wanted && !*found;
}

static void adopt_form(const parser *p, instruction *in, const opcode *form) {
  in->form = form;
  in->run = form->run;
  if (form->operands[0] == '_') {
    memmove(in->operands + 1, in->operands, in->operand_count++ * sizeof(operand));
    in->operands[0] = (operand){SINK_REGISTER, IN_REGISTER};
  }
  operand *each = in->operands;
  for (const char *letter = form->operands; *letter; letter++) {
    if (*letter == 'q' && each->kind == IN_CONSTANT) {
      bool is_true = p->module->constants.items[each->index][0] != 0;
      *each = (operand){FALSE_PREDICATE, IN_PREDICATE, is_true};
    }
    if (*letter != 'a' && *letter != 'l') each++;
  }
}

void ptx_decode(parser *p, word mnemonic, operand guard) {
  instruction in = ptx_blank(p, NULL);
  in.guard = guard;
  char buffer[128], found[MAX_OPERANDS + 2] = "";
  const symbol *candidate = NULL;
  if (mnemonic.length <= sizeof buffer)
    candidate = ptx_lookup(p, apply_modifiers(p, mnemonic, &in, buffer), SYMBOL_OPCODE, NULL);
  if (!candidate) ptx_reject(p, "unsupported instruction '%.*s'", SPELLED(mnemonic));

  in.form = candidate->definition;
  if (words_match(candidate->name, word_of("call"))) ptx_take_call_operands(p, &in);
  else ptx_take_operands(p, &in, found);
  while (candidate && !form_fits(candidate->definition, &in, found))
    candidate = ptx_lookup(p, candidate->name, SYMBOL_OPCODE, candidate);
  if (!candidate) ptx_reject(p, "unsupported form of '%.*s'", SPELLED(mnemonic));
  adopt_form(p, &in, candidate->definition);
  *APPEND(p->module->code) = in;
  ptx_expect(p, ";");
}
