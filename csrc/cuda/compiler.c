#include "cuda/compiler.h"

#include "core/os.h"
#include "cuda/built_in.h"
#include "cuda/disk_cache.h"
#include "cuda/toolkit.h"

#include <nvrtc.h>
#include <stdlib.h>
#include <string.h>

/* Changes whenever the same description would give other bytes. */
#define FORMAT_VERSION 1

/* In a folder that does not exist. NVRTC would otherwise include files from the working folder, and
 * the cache could not see them change. */
#define PROGRAM_NAME "<luatensor>/kernel.cu"

#define MOST_ARCHITECTURES 128
#define LONGEST_QUOTE 120

#define NVRTC_FUNCTIONS(X)                                                                         \
  X(Version)                                                                                       \
  X(GetErrorString)                                                                                \
  X(GetNumSupportedArchs)                                                                          \
  X(GetSupportedArchs)                                                                             \
  X(CreateProgram)                                                                                 \
  X(DestroyProgram)                                                                                \
  X(AddNameExpression)                                                                             \
  X(CompileProgram)                                                                                \
  X(GetProgramLogSize)                                                                             \
  X(GetProgramLog)                                                                                 \
  X(GetLoweredName)                                                                                \
  X(GetCUBINSize)                                                                                  \
  X(GetCUBIN)                                                                                      \
  X(GetPTXSize)                                                                                    \
  X(GetPTX)

static struct {
#define NVRTC_FIELD(name) __typeof__(nvrtc##name) *(name);
  NVRTC_FUNCTIONS(NVRTC_FIELD)
  lt_status status;
  lt_context failure;
  int major, minor, architecture_count, architectures[MOST_ARCHITECTURES];
} nvrtc;

static lt_status check(lt_context *ctx, const char *function, nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return LT_OK;
  return lt_fail(ctx, result == NVRTC_ERROR_OUT_OF_MEMORY ? LT_ERROR_MEMORY : LT_ERROR_DEVICE,
                 "%s failed with %s", function, nvrtc.GetErrorString(result));
}

#define NVRTC(ctx, name, ...) check(ctx, "nvrtc" #name, nvrtc.name(__VA_ARGS__))

static lt_status load(lt_context *ctx) {
#define NVRTC_IMPORT(name) {"nvrtc" #name, &nvrtc.name},
  static const lt_import imports[] = {NVRTC_FUNCTIONS(NVRTC_IMPORT)};
  lt_toolkit_library library = {.imports = imports, .import_count = LT_COUNT(imports)};
  snprintf(library.file, sizeof library.file, LT_NVRTC_FILE, LT_TOOLKIT_MAJOR);
  snprintf(library.companion, sizeof library.companion, LT_NVRTC_BUILTINS_FILE, LT_TOOLKIT_MAJOR,
           LT_TOOLKIT_MINOR);
  LT_TRY(lt_toolkit_load(ctx, &library));
  LT_TRY(NVRTC(ctx, Version, &nvrtc.major, &nvrtc.minor));
  LT_TRY(NVRTC(ctx, GetNumSupportedArchs, &nvrtc.architecture_count));
  if (nvrtc.architecture_count > MOST_ARCHITECTURES) {
    return lt_fail(ctx, LT_ERROR_DEVICE, "it lists too many architectures");
  }
  return NVRTC(ctx, GetSupportedArchs, nvrtc.architectures);
}

static void try_to_load(void) { nvrtc.status = load(&nvrtc.failure); }

static lt_status start(lt_context *ctx) {
  static lt_once once = LT_ONCE_INIT;
  lt_os_once(&once, try_to_load);
  if (nvrtc.status == LT_OK) return LT_OK;
  return lt_fail(ctx, LT_ERROR_DEVICE,
                 "this kernel is not in the cache, and NVRTC, which compiles it, is not available: "
                 "%s",
                 nvrtc.failure.message);
}

typedef struct options {
  int count;
  const char *at[16];
} options;

static void add(options *list, const char *option) { list->at[list->count++] = option; }

/* Those that are the same on every machine. */
static options language_options(const lt_recipe *recipe) {
  options list = {0};
  add(&list, "-std=c++17");
  add(&list, "-default-device");
  add(&list, "--device-int128");
  add(&list, "--disable-warnings"); /* they would crowd the errors out of a message */
  if (recipe->is_generated) add(&list, "--fmad=false");
  return list;
}

static int header_count(const lt_recipe *recipe) {
  return recipe->is_generated ? lt_header_count : lt_libc_header_count;
}

static uint64_t hash_string(uint64_t hash, const char *text) {
  return lt_hash(hash, text, strlen(text) + 1);
}

static void write_string(const char *text, FILE *out) { fwrite(text, 1, strlen(text) + 1, out); }

void lt_compile_describe(const lt_recipe *recipe, int architecture, FILE *out) {
  uint64_t headers = LT_HASH_START;
  for (int i = 0; i < header_count(recipe); i++) {
    headers = hash_string(hash_string(headers, lt_header_names[i]), lt_header_texts[i]);
  }
  fprintf(out, "luatensor %d, toolkit %d, sm_%d, headers %016llx,", FORMAT_VERSION, CUDA_VERSION,
          architecture, (unsigned long long)headers);
  options list = language_options(recipe);
  for (int i = 0; i < list.count; i++) fprintf(out, " %s", list.at[i]);
  fputc('\n', out);
  for (int i = 0; i < LT_MAX_EXPRESSIONS; i++) {
    write_string(recipe->expressions[i] ? recipe->expressions[i] : "", out);
  }
  write_string(recipe->source, out);
}

/* Keeps the log's first lines, whole but for the indented ones, which quote the source. */
static void summarize(const char *log, char *out, size_t size) {
  static const char more[] = "\n...";
  size_t used = 0;
  out[0] = '\0';
  for (const char *line = log; *(line += strspn(line, "\n")); line += strcspn(line, "\n")) {
    size_t length = strcspn(line, "\n"), room = size - used - sizeof more - 1;
    if (line[0] == ' ' && length > LONGEST_QUOTE) length = LONGEST_QUOTE;
    if (strspn(line, " ") >= length) continue;
    if (length < room || used == 0) {
      used += (size_t)sprintf(out + used, "\n%.*s", (int)(length < room ? length : room), line);
    }
    if (length >= room) {
      memcpy(out + used, more, sizeof more);
      return;
    }
  }
}

/* NVRTC looks the expressions up in a file of its own, after the source. Cuts the log there, and
 * gives the first complaint about them if the source has drawn none. */
static const char *cut_at_expressions(char *log) {
  char *first = strstr(log, "__nv_name_map(");
  if (!first) return NULL;
  first[strcspn(first, "\n")] = '\0';
  const char *complaint = first == log ? strstr(first, "error: ") : NULL;
  if (first != log) *first = '\0';
  return complaint ? complaint + strlen("error: ") : NULL;
}

static lt_status explain(lt_context *ctx, nvrtcProgram program, nvrtcResult result) {
  size_t size = 0;
  char summary[sizeof ctx->message - 128] = "";
  const char *fault = "the source does not compile";
  char *log = nvrtc.GetProgramLogSize(program, &size) == NVRTC_SUCCESS ? calloc(size + 1, 1) : NULL;
  if (log && nvrtc.GetProgramLog(program, log) == NVRTC_SUCCESS) {
    const char *complaint = cut_at_expressions(log);
    if (complaint) fault = "the name is not that of one __global__ function";
    summarize(complaint ? complaint : log, summary, sizeof summary);
  }
  free(log);
  if (result == NVRTC_ERROR_COMPILATION) return lt_refuse(ctx, "%s:%s", fault, summary);
  return lt_fail(ctx, result == NVRTC_ERROR_OUT_OF_MEMORY ? LT_ERROR_MEMORY : LT_ERROR_DEVICE,
                 "nvrtcCompileProgram failed with %s%s", nvrtc.GetErrorString(result), summary);
}

/* The newest that NVRTC knows and the device can run, or 0. */
static int choose_target(int architecture) {
  int target = 0;
  for (int i = 0; i < nvrtc.architecture_count; i++) {
    int known = nvrtc.architectures[i];
    if (known <= architecture && known > target) target = known;
  }
  return target;
}

static lt_status run(lt_context *ctx, nvrtcProgram program, const lt_recipe *recipe, int target,
                     bool is_native) {
  for (int i = 0; i < LT_MAX_EXPRESSIONS; i++) {
    if (recipe->expressions[i]) {
      LT_TRY(NVRTC(ctx, AddNameExpression, program, recipe->expressions[i]));
    }
  }
  options list = language_options(recipe);
  char machine[32], includes[LT_PATH_SIZE], templates[LT_PATH_SIZE];
  snprintf(machine, sizeof machine, "-arch=%s_%d", is_native ? "sm" : "compute", target);
  add(&list, machine);
  snprintf(includes, sizeof includes, "-I%s", lt_toolkit_includes);
  snprintf(templates, sizeof templates, "-I%s/cccl", lt_toolkit_includes);
  if (!recipe->is_generated) {
    add(&list, includes);
    add(&list, templates); /* where CUDA 13 keeps <cuda/std/...> and CUB */
  }
  /* From 12.9 on, NVRTC would start the driver to keep a cache of its own. */
  if (nvrtc.major * 100 + nvrtc.minor >= 1209) add(&list, "--no-cache");
  nvrtcResult result = nvrtc.CompileProgram(program, list.count, list.at);
  return result == NVRTC_SUCCESS ? LT_OK : explain(ctx, program, result);
}

static lt_status write_symbols(lt_context *ctx, nvrtcProgram program, const lt_recipe *recipe,
                               FILE *out) {
  size_t size = 0;
  for (int i = 0; i < LT_MAX_EXPRESSIONS; i++) {
    const char *symbol = "";
    if (recipe->expressions[i]) {
      LT_TRY(NVRTC(ctx, GetLoweredName, program, recipe->expressions[i], &symbol));
    }
    write_string(symbol, out);
    size += strlen(symbol) + 1;
  }
  for (; size % LT_IMAGE_ALIGNMENT != 0; size++) fputc('\0', out);
  return LT_OK;
}

static lt_status write_image(lt_context *ctx, nvrtcProgram program, bool is_native, FILE *out) {
  size_t size;
  LT_TRY(is_native ? NVRTC(ctx, GetCUBINSize, program, &size)
                   : NVRTC(ctx, GetPTXSize, program, &size));
  char *image = malloc(size);
  if (!image) return lt_fail(ctx, LT_ERROR_MEMORY, "out of memory for a compiled kernel");
  lt_status status =
      is_native ? NVRTC(ctx, GetCUBIN, program, image) : NVRTC(ctx, GetPTX, program, image);
  if (status == LT_OK) fwrite(image, 1, size, out);
  free(image);
  return status;
}

lt_status lt_compile(lt_context *ctx, const lt_recipe *recipe, int architecture, FILE *out) {
  LT_TRY(start(ctx));
  int target = choose_target(architecture);
  if (target == 0) {
    return lt_fail(ctx, LT_ERROR_DEVICE,
                   "NVRTC %d.%d cannot compile for this device, which is sm_%d; build luatensor "
                   "with an older CUDA Toolkit",
                   nvrtc.major, nvrtc.minor, architecture);
  }
  /* For a device that NVRTC does not know, the driver finishes the job from PTX. */
  bool is_native = target == architecture;
  nvrtcProgram program;
  LT_TRY(NVRTC(ctx, CreateProgram, &program, recipe->source, PROGRAM_NAME, header_count(recipe),
               lt_header_texts, lt_header_names));
  lt_status status = run(ctx, program, recipe, target, is_native);
  if (status == LT_OK) status = write_symbols(ctx, program, recipe, out);
  if (status == LT_OK) status = write_image(ctx, program, is_native, out);
  nvrtc.DestroyProgram(&program);
  return status;
}
