/* Writes the few lines that bind a program to the templates under kernels/. */
#include "cuda/walk.h"

static const char *type_of(int dtype) {
  return dtype == LT_BOOL ? "boolean" : lt_dtype_name((lt_dtype)dtype);
}

static bool is_read(const lt_walk_key *key, int operand) {
  for (int s = 0; s < key->step_count; s++) {
    const lt_step_key *step = &key->steps[s];
    for (int i = 0; i < lt_ops[step->op].arity; i++) {
      if (step->inputs[i].origin == LT_FROM_OPERAND && step->inputs[i].index == operand)
        return true;
    }
  }
  return false;
}

static void write_input(const lt_walk_key *key, const lt_step_key *step, int i, FILE *source) {
  int index = step->inputs[i].index;
  const char *to = type_of(step->inputs[i].dtype), *via = type_of(step->inputs[i].rounded);
  if (step->inputs[i].origin == LT_FROM_NUMBER) {
    fprintf(source, "number<%s>(numbers[%d])", to, index);
  } else if (step->inputs[i].origin == LT_FROM_OPERAND) {
    fprintf(source, "route<%s, %s, %s>(in%d.at[i])", to, via, type_of(key->dtypes[index]), index);
  } else {
    fprintf(source, "route<%s, %s, %s>(v%d)", to, via, type_of(key->steps[index].rounded), index);
  }
}

static void write_step(const lt_walk_key *key, int number, FILE *source) {
  const lt_step_key *step = &key->steps[number];
  const char *produced = type_of(step->produced), *rounded = type_of(step->rounded);
  fprintf(source, "      auto v%d = cast<%s, %s>(op_%s::apply<%s, %s>(", number, rounded, produced,
          lt_ops[step->op].name, type_of(step->dtype), produced);
  for (int i = 0; i < lt_ops[step->op].arity; i++) {
    fputs(i == 0 ? "\n          " : ",\n          ", source);
    write_input(key, step, i, source);
  }
  fputs("));\n", source);
  if (step->target == LT_NO_TARGET) return;
  fprintf(source, "      out%d.at[i] = cast<%s, %s>(v%d);\n", number,
          type_of(key->dtypes[step->target]), rounded, number);
}

/* All loads come before all stores, so an operand may be both read and written. */
static void write_program(const lt_walk_key *key, FILE *source) {
  int last = key->step_count - 1;
  fputs("struct program {\n"
        "  template <class Place> LT_INLINE auto run(const Place &at, const uint64_t *numbers) {\n",
        source);
  for (int i = 0; i < key->operand_count; i++) {
    if (!is_read(key, i)) continue;
    fprintf(source, "    auto in%d = at.template load<%s>(%d);\n", i, type_of(key->dtypes[i]), i);
  }
  for (int s = 0; s <= last; s++) {
    if (key->steps[s].target == LT_NO_TARGET) continue;
    fprintf(source, "    pack<%s, Place::LANES> out%d;\n",
            type_of(key->dtypes[key->steps[s].target]), s);
  }
  fprintf(source,
          "    pack<%s, Place::LANES> result;\n"
          "    UNROLLED for (int i = 0; i < Place::LANES; i++) {\n",
          type_of(key->steps[last].rounded));
  for (int s = 0; s <= last; s++) write_step(key, s, source);
  fprintf(source, "      result.at[i] = v%d;\n    }\n", last);
  for (int s = 0; s <= last; s++) {
    if (key->steps[s].target == LT_NO_TARGET) continue;
    fprintf(source, "    at.store(%d, out%d);\n", key->steps[s].target, s);
  }
  fputs("    return result;\n  }\n};\n", source);
}

void lt_write_walk_source(const void *bytes, FILE *source, lt_recipe *recipe) {
  static const struct {
    const char *file, *name;
  } walkers[] = {[LT_WALK_MAP] = {"map", "map"},
                 [LT_WALK_MAP_TILES] = {"map", "map_tiles"},
                 [LT_WALK_FOLD] = {"fold", "fold"},
                 [LT_WALK_GATHER] = {"index", "gather"},
                 [LT_WALK_LIST_WRITES] = {"index", "list_writes"},
                 [LT_WALK_SCATTER] = {"index", "scatter"},
                 [LT_WALK_SCATTER_ADD] = {"index", "scatter_add"}};
  const lt_walk_key *key = bytes;
  fprintf(source, "#include \"cuda/kernels/%s.cuh\"\ntypedef walk<%d, %d, %d, %s> arguments;\n",
          walkers[key->walker].file, key->operand_count, key->number_count, key->lanes,
          key->is_wide ? "true" : "false");
  if (key->step_count > 0) write_program(key, source);
  lt_write_entry_point(source, recipe);
  fprintf(source, " { %s<%s", walkers[key->walker].name,
          key->step_count > 0 ? "program" : type_of(key->dtypes[0]));
  if (key->walker == LT_WALK_FOLD) {
    fprintf(source, ", op_%s, %s", lt_ops[key->fold].name, type_of(key->dtypes[0]));
  }
  fputs(">(a); }\n", source);
}
