/* One table for every name: a stack, so that scopes close, hashed so that loading is quick. */
#include "parser.h"

static uint32_t hash_of(word name) {
  uint32_t hash = 0;
  for (size_t i = 0; i < name.length; i++) hash = hash * 31 + (unsigned char)name.start[i];
  return hash;
}

void ptx_define(parser *p, symbol fresh) {
  fresh.hash = hash_of(fresh.name);
  uint32_t *bucket = &p->buckets[fresh.hash % SYMBOL_BUCKETS];
  fresh.older = *bucket;
  *APPEND(p->symbols) = fresh;
  *bucket = p->symbols.count;
}

static const symbol *find(const parser *p, word name, unsigned kinds, const symbol *after) {
  uint32_t hash = after ? after->hash : hash_of(name);
  for (uint32_t link = after ? after->older : p->buckets[hash % SYMBOL_BUCKETS]; link;) {
    const symbol *each = &p->symbols.items[link - 1];
    if (each->hash == hash && (ONLY(each->kind) & kinds) && words_match(each->name, name))
      return each;
    link = each->older;
  }
  return NULL;
}

const symbol *ptx_lookup(const parser *p, word name, symbol_kind kind, const symbol *after) {
  return find(p, name, ONLY(kind), after);
}

symbol ptx_resolve(parser *p, word name) {
  const unsigned registers = ONLY(SYMBOL_REGISTER) | ONLY(SYMBOL_PREDICATE);
  const unsigned values =
      registers | ONLY(SYMBOL_SPECIAL) | ONLY(SYMBOL_VARIABLE) | ONLY(SYMBOL_FUNCTION);
  const symbol *whole = find(p, name, values, NULL);
  while (whole && whole->range) whole = find(p, name, values, whole);

  word stem = name;
  uint64_t number = 0;
  for (uint64_t place = 1; stem.length > 1; stem.length--, place *= 10) {
    unsigned digit = (unsigned)stem.start[stem.length - 1] - '0';
    if (digit > 9) break;
    number += digit * place;
  }
  const symbol *ranged = stem.length < name.length ? find(p, stem, registers, NULL) : NULL;
  while (ranged && number >= ranged->range) ranged = find(p, stem, registers, ranged);

  if (whole && (!ranged || whole > ranged)) return *whole;
  if (!ranged) ptx_reject(p, "unsupported or undeclared name '%.*s'", SPELLED(name));
  symbol member = *ranged;
  member.index += (uint32_t)number;
  return member;
}

static void bind_branches(parser *p, uint32_t kept) {
  uint32_t still_open = 0;
  for (uint32_t i = 0; i < p->open_branches.count; i++) {
    open_branch branch = p->open_branches.items[i];
    const symbol *label = ptx_lookup(p, branch.label, SYMBOL_LABEL, NULL);
    if (label && label >= p->symbols.items + kept)
      p->module->code.items[branch.from].target = label->index;
    else p->open_branches.items[still_open++] = branch;
  }
  p->open_branches.count = still_open;
}

void ptx_close_scope(parser *p, uint32_t kept) {
  bool has_labels = false;
  for (uint32_t i = kept; i < p->symbols.count; i++)
    has_labels |= p->symbols.items[i].kind == SYMBOL_LABEL;
  if (has_labels) bind_branches(p, kept);
  while (p->symbols.count > kept) {
    const symbol *newest = &p->symbols.items[--p->symbols.count];
    p->buckets[newest->hash % SYMBOL_BUCKETS] = newest->older;
  }
}
