/* A stand-in for libnvrtc that passes everything on to the real one. It adds two things: a source
 * must compile for each of the stand-in's devices, and a CUBIN carries its PTX (see image.h). */
#include "../control.h"
#include "../image.h"
#include "real.h"

#include <cuda.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define TRY(call)                                                                                  \
  do {                                                                                             \
    nvrtcResult try_result = (call);                                                               \
    if (try_result != NVRTC_SUCCESS) return try_result;                                            \
  } while (0)

enum { ASKED, SM_75, SM_90, BUILD_COUNT };

static const char *const architectures[BUILD_COUNT] = {[SM_75] = "sm_75", [SM_90] = "sm_90"};

typedef struct {
  nvrtcProgram real;
  const char **options;
  int option_count;
  char architecture_option[32];
  nvrtcResult result;
} build;

typedef struct {
  build builds[BUILD_COUNT];
  int reporting; /* the build whose log and result the caller gets */
  uint64_t hash; /* of all that makes the code, except the architecture */
} program;

static atomic_int_fast64_t compiles;

int64_t cuda_double_compiles(void) { return compiles; }

static void mix_into_hash(program *self, const char *text) {
  for (; text && *text; text++) self->hash = (self->hash ^ (unsigned char)*text) * 0x100000001B3U;
}

/* NULL for NULL, so that the real library refuses it. */
static nvrtcProgram reporting(nvrtcProgram handle) {
  const program *self = (program *)handle;
  return self ? self->builds[self->reporting].real : NULL;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *handle) {
  if (!handle || !*handle) return NVRTC_ERROR_INVALID_PROGRAM;
  program *self = (program *)*handle;
  for (int i = 0; i < BUILD_COUNT; i++)
    if (self->builds[i].real) real()->DestroyProgram(&self->builds[i].real);
  free(self);
  *handle = NULL;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *handle, const char *source, const char *name,
                               int header_count, const char *const *headers,
                               const char *const *header_names) {
  if (!handle) return NVRTC_ERROR_INVALID_PROGRAM;
  program *self = calloc(1, sizeof *self);
  if (!self) return NVRTC_ERROR_OUT_OF_MEMORY;
  *handle = (nvrtcProgram)self;
  for (int i = 0; i < BUILD_COUNT; i++) {
    nvrtcResult result = real()->CreateProgram(&self->builds[i].real, source, name, header_count,
                                               headers, header_names);
    if (result == NVRTC_SUCCESS) continue;
    nvrtcDestroyProgram(handle);
    return result;
  }
  mix_into_hash(self, source);
  for (int i = 0; i < header_count; i++) mix_into_hash(self, headers[i]);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram handle, const char *const expression) {
  if (!handle) return NVRTC_ERROR_INVALID_PROGRAM;
  program *self = (program *)handle;
  for (int i = 0; i < BUILD_COUNT; i++)
    TRY(real()->AddNameExpression(self->builds[i].real, expression));
  mix_into_hash(self, expression);
  return NVRTC_SUCCESS;
}

/* The architecture that an option names, or NULL. */
static const char *architecture_in(const char *option) {
  bool names_one = strncmp(option, "-arch=", strlen("-arch=")) == 0 ||
                   strncmp(option, "--gpu-architecture=", strlen("--gpu-architecture=")) == 0;
  return names_one ? strchr(option, '=') + 1 : NULL;
}

/* `job` has room for two options more than `count`. A NULL architecture keeps the caller's. */
static void choose_options(build *job, const char *architecture, int count,
                           const char *const *options) {
  /* With its cache, NVRTC would start the driver. Before 12.9 it has none. */
  bool would_cache = CUDA_VERSION >= 12090;
  job->option_count = 0;
  for (int i = 0; i < count; i++) {
    if (strcmp(options[i], "--no-cache") == 0 || strcmp(options[i], "-no-cache") == 0)
      would_cache = false;
    if (!architecture || !architecture_in(options[i]))
      job->options[job->option_count++] = options[i];
  }
  if (would_cache) job->options[job->option_count++] = "--no-cache";
  if (!architecture) return;
  snprintf(job->architecture_option, sizeof job->architecture_option, "-arch=%s", architecture);
  job->options[job->option_count++] = job->architecture_option;
}

static void *compile(void *argument) {
  build *job = argument;
  real_work_begin();
  job->result = real()->CompileProgram(job->real, job->option_count, job->options);
  real_work_end();
  return NULL;
}

static bool is_cross_checked(const program *self) {
  const char *text = getenv("CUDA_DOUBLE_CROSS_CHECK");
  uint64_t every = text ? strtoull(text, NULL, 10) : 1;
  return every <= 1 || (self->hash >> 32) % every == 0;
}

/* Side by side, so that the extra builds add little to the wait. */
static void compile_all(program *self, int duplicate) {
  if (!is_cross_checked(self)) {
    compile(&self->builds[ASKED]);
    return;
  }
  pthread_t threads[BUILD_COUNT];
  bool is_started[BUILD_COUNT] = {false};
  for (int i = SM_75; i < BUILD_COUNT; i++)
    is_started[i] =
        i != duplicate && pthread_create(&threads[i], NULL, compile, &self->builds[i]) == 0;
  for (int i = 0; i < BUILD_COUNT; i++) {
    if (is_started[i]) pthread_join(threads[i], NULL);
    else if (i != duplicate) compile(&self->builds[i]);
  }
}

static void keep_ptx(nvrtcProgram compiled, const char *folder, uint64_t hash,
                     const char *architecture) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%016" PRIx64 ".%s.ptx", folder, hash, architecture);
  size_t size = 0;
  char *text = real()->GetPTXSize(compiled, &size) == NVRTC_SUCCESS ? malloc(size) : NULL;
  FILE *file = text && real()->GetPTX(compiled, text) == NVRTC_SUCCESS ? fopen(path, "we") : NULL;
  if (!file || fputs(text, file) < 0 || fclose(file) != 0) {
    fprintf(stderr, "cuda-double: cannot write %s\n", path);
    abort();
  }
  free(text);
}

/* The build that would only repeat the caller's own, or BUILD_COUNT. */
static int duplicate_build(int count, const char *const *options) {
  const char *architecture = "";
  for (int i = 0; i < count; i++)
    if (architecture_in(options[i])) architecture = architecture_in(options[i]);
  int duplicate = SM_75;
  while (duplicate < BUILD_COUNT && strcmp(architecture, architectures[duplicate]) != 0)
    duplicate++;
  return duplicate;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram handle, int count, const char *const *options) {
  if (!handle) return NVRTC_ERROR_INVALID_PROGRAM;
  if (count < 0 || (count > 0 && !options)) return NVRTC_ERROR_INVALID_INPUT;
  program *self = (program *)handle;
  size_t room = (size_t)count + 2;
  const char **lists = calloc(BUILD_COUNT * room, sizeof *lists);
  if (!lists) return NVRTC_ERROR_OUT_OF_MEMORY;
  for (int i = 0; i < BUILD_COUNT; i++) {
    self->builds[i].options = lists + i * room;
    choose_options(&self->builds[i], architectures[i], count, options);
  }
  int duplicate = duplicate_build(count, options);
  compiles++;
  compile_all(self, duplicate);
  free(lists);
  for (self->reporting = 0; self->reporting < BUILD_COUNT; self->reporting++)
    TRY(self->builds[self->reporting].result);
  self->reporting = ASKED;

  for (int i = 0; i < count; i++)
    if (!architecture_in(options[i])) mix_into_hash(self, options[i]);
  const char *folder = getenv("CUDA_DOUBLE_KEEP_PTX");
  for (int i = SM_75; folder && *folder && i < BUILD_COUNT; i++)
    keep_ptx(self->builds[i == duplicate ? ASKED : i].real, folder, self->hash, architectures[i]);
  return NVRTC_SUCCESS;
}

/* A virtual architecture gives no CUBIN, and then there is no trailer either. */
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram handle, size_t *size) {
  size_t ptx_size;
  TRY(real()->GetCUBINSize(reporting(handle), size));
  if (*size == 0) return NVRTC_SUCCESS;
  TRY(real()->GetPTXSize(reporting(handle), &ptx_size));
  *size += strlen(IMAGE_MARK) + ptx_size;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram handle, char *image) {
  size_t size;
  TRY(real()->GetCUBINSize(reporting(handle), &size));
  TRY(real()->GetCUBIN(reporting(handle), image));
  if (size == 0) return NVRTC_SUCCESS;
  if (size != image_cubin_size(image)) {
    fputs("cuda-double: this CUBIN does not end where its headers say\n", stderr);
    return NVRTC_ERROR_INTERNAL_ERROR;
  }
  return real()->GetPTX(reporting(handle), stpcpy(image + size, IMAGE_MARK));
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram handle, size_t *size) {
  return real()->GetPTXSize(reporting(handle), size);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram handle, char *text) {
  return real()->GetPTX(reporting(handle), text);
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram handle, size_t *size) {
  return real()->GetProgramLogSize(reporting(handle), size);
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram handle, char *log) {
  return real()->GetProgramLog(reporting(handle), log);
}

nvrtcResult nvrtcGetLoweredName(nvrtcProgram handle, const char *const expression,
                                const char **lowered) {
  return real()->GetLoweredName(reporting(handle), expression, lowered);
}

const char *nvrtcGetErrorString(nvrtcResult result) { return real()->GetErrorString(result); }

nvrtcResult nvrtcVersion(int *major, int *minor) { return real()->Version(major, minor); }

nvrtcResult nvrtcGetNumSupportedArchs(int *count) { return real()->GetNumSupportedArchs(count); }

nvrtcResult nvrtcGetSupportedArchs(int *list) { return real()->GetSupportedArchs(list); }
