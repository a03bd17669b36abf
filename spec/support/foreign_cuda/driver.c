/* Loading the driver, and what it says about itself. */
#include "foreign.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define RESOLVE(name) resolve(library, QUOTED(name), &driver.name, &missing);

driver_table driver;

static char load_failure[256];
static bool has_controls;
static atomic_bool is_initialized;

void resolve(void *library, const char *name, void *function, const char **missing) {
  void *symbol = dlsym(library, name);
  memcpy(function, &symbol, sizeof symbol);
  if (!symbol) *missing = name;
}

static void load_driver(void) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE);
  if (!library) {
    snprintf(load_failure, sizeof load_failure, "%s", dlerror());
    return;
  }
  const char *missing = NULL;
  DRIVER_FUNCTIONS(RESOLVE)
  if (missing) snprintf(load_failure, sizeof load_failure, "libcuda.so.1 lacks %s", missing);
  CONTROL_FUNCTIONS(RESOLVE)
  has_controls = !missing;
}

bool is_loaded(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_driver);
  return load_failure[0] == '\0';
}

bool is_double(void) { return is_loaded() && has_controls; }

static void need_library(lua_State *L) {
  if (!is_loaded()) luaL_error(L, "%s", load_failure);
}

static CUresult initialize(void) {
  CUresult result = is_initialized ? CUDA_SUCCESS : driver.cuInit(0);
  if (result == CUDA_SUCCESS) is_initialized = true;
  return result;
}

void check(lua_State *L, const char *call, CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char *name = NULL;
  driver.cuGetErrorName(result, &name);
  luaL_error(L, "%s: %s (%d)", call, name ? name : "unknown code", (int)result);
}

void need_driver(lua_State *L) {
  need_library(L);
  check(L, "cuInit", initialize());
}

void *open_toolkit_library(const char *name, int flags) {
  char soname[64];
  snprintf(soname, sizeof soname, "lib%s.so.%d", name, CUDA_VERSION / 1000);
  return dlopen(soname, RTLD_NOW | RTLD_NODELETE | flags);
}

/* has_loaded("nvrtc" | "cublas") -> whether anything in this process has loaded that library */
static int l_has_loaded(lua_State *L) {
  return push_boolean(L, open_toolkit_library(luaL_checkstring(L, 1), RTLD_NOLOAD) != NULL);
}

/* is_available() -> true | false, reason */
static int l_is_available(lua_State *L) {
  CUresult result = is_loaded() ? initialize() : CUDA_ERROR_NOT_FOUND;
  lua_pushboolean(L, result == CUDA_SUCCESS);
  if (result == CUDA_SUCCESS) return 1;
  if (is_loaded()) lua_pushfstring(L, "cuInit gave %d", (int)result);
  else lua_pushstring(L, load_failure);
  return 2;
}

static int l_driver_version(lua_State *L) {
  int version;
  CALL(L, cuDriverGetVersion, &version);
  return push_integer(L, version);
}

static int l_device_count(lua_State *L) {
  int count;
  CALL(L, cuDeviceGetCount, &count);
  return push_integer(L, count);
}

/* proc_address(name, version) -> pointer | nil */
static int l_proc_address(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  int version = (int)luaL_checkinteger(L, 2);
  void *address;
  CALL(L, cuGetProcAddress, name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
  return push_pointer(L, address);
}

/* device_attribute(CUdevice_attribute, [device]) -> value */
static int l_device_attribute(lua_State *L) {
  int value;
  CALL(L, cuDeviceGetAttribute, &value, (CUdevice_attribute)luaL_checkinteger(L, 1),
       (CUdevice)luaL_optinteger(L, 2, 0));
  return push_integer(L, value);
}

const luaL_Reg driver_functions[] = {
    FUNCTION(has_loaded),   FUNCTION(is_available), FUNCTION(driver_version),
    FUNCTION(device_count), FUNCTION(proc_address), FUNCTION(device_attribute),
    {NULL, NULL},
};
