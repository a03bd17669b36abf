/* Finding entry points by name and version. */
#include "double.h"

#include <string.h>

/* Which signature the name cuCtxCreate stands for depends on the header. */
#define CTX_CREATE_SINCE (CUDA_VERSION >= 13000 ? 12050 : 3020)

typedef void (*any_function)(void);

typedef struct {
  const char *name;
  int since;
  any_function function; /* NULL: that signature exists, but not here */
} signature;

static const signature signatures[] = {
#define ENTRY_POINT(name, since, needs) {#name, since, (any_function)(name)},
#include "entry_points.def"
#undef ENTRY_POINT
    {"cuCtxCreate", 3020, (any_function)cuCtxCreate_v2},
    {"cuCtxCreate", 11040, (any_function)cuCtxCreate_v3},
#if CUDA_VERSION < 13000
    {"cuCtxCreate", 12050, NULL},
#endif
    {"cuCtxGetDevice", 13000, (any_function)cuCtxGetDevice_v2},
    {"cuCtxSynchronize", 13000, (any_function)cuCtxSynchronize_v2},
    {"cuStreamGetCtx", 12050, NULL},
};

static any_function newest_signature(const char *name, int version) {
  const signature *newest = NULL;
  for (size_t i = 0; i < COUNT_OF(signatures); i++) {
    const signature *next = &signatures[i];
    if (next->since > version || strcmp(next->name, name) != 0) continue;
    if (!newest || next->since > newest->since) newest = next;
  }
  return newest ? newest->function : NULL;
}

static CUdriverProcAddressQueryResult reason_for_absence(const char *name) {
  return newest_signature(name, INT32_MAX) ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                                           : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
}

CUresult cuGetProcAddress(const char *name, void **address, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status) {
  ENTER(cuGetProcAddress);
  REQUIRE(name != NULL && address != NULL);
  /* There are no variants in which stream 0 is the per-thread stream. */
  REQUIRE(flags == CU_GET_PROC_ADDRESS_DEFAULT || flags == CU_GET_PROC_ADDRESS_LEGACY_STREAM);
  if (version > settings.driver_version) return CUDA_ERROR_INVALID_VALUE;
  any_function function = newest_signature(name, version);
  memcpy(address, &function, sizeof function);
  if (status) *status = function ? CU_GET_PROC_ADDRESS_SUCCESS : reason_for_absence(name);
  return CUDA_SUCCESS;
}

/* NVRTC calls this without checking that it exists, and copes with a refusal. */
CUresult cuGetExportTable(const void **table, const CUuuid *id) {
  ENTER(cuGetExportTable);
  (void)id;
  if (table) *table = NULL;
  return CUDA_ERROR_NOT_SUPPORTED;
}
