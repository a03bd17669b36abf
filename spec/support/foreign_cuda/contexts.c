/* Contexts: those that a spec asks for, and those that calls borrow. */
#include "foreign.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MAX_DEVICES = 16 };

static atomic_bool borrows_contexts = true;
static pthread_mutex_t primaries_lock = PTHREAD_MUTEX_INITIALIZER;
static CUcontext primaries[MAX_DEVICES];

static CUresult primary_context(int device, CUcontext *context) {
  if (device < 0 || device >= MAX_DEVICES) return CUDA_ERROR_INVALID_DEVICE;
  CUresult result = CUDA_SUCCESS;
  pthread_mutex_lock(&primaries_lock);
  if (!primaries[device]) result = driver.cuDevicePrimaryCtxRetain(&primaries[device], device);
  *context = primaries[device];
  pthread_mutex_unlock(&primaries_lock);
  return result;
}

static void push_primary_context(lua_State *L, int device) {
  CUcontext context = NULL;
  need_driver(L);
  check(L, "cuDevicePrimaryCtxRetain", primary_context(device, &context));
  CALL(L, cuCtxPushCurrent, context);
}

static bool is_device_memory(CUdeviceptr address, int *device) {
  unsigned type = 0;
  CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                      CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  void *values[] = {&type, device};
  return address && driver.cuPointerGetAttributes(2, attributes, values, address) == CUDA_SUCCESS &&
         type == CU_MEMORYTYPE_DEVICE;
}

bool borrow_context(lua_State *L, CUdeviceptr first, CUdeviceptr second) {
  CUcontext current;
  CALL(L, cuCtxGetCurrent, &current);
  if (current || !borrows_contexts) return false;
  int device = 0;
  bool is_placed = is_device_memory(first, &device) || is_device_memory(second, &device);
  push_primary_context(L, is_placed ? device : 0);
  return true;
}

CUresult give_context_back(bool is_borrowed, CUresult result) {
  CUcontext popped;
  if (is_borrowed) driver.cuCtxPopCurrent(&popped);
  return result;
}

/* primary_context([device]) -> context, retained once however often it is asked for */
static int l_primary_context(lua_State *L) {
  int device = (int)luaL_optinteger(L, 1, 0);
  CUcontext context = NULL;
  need_driver(L);
  check(L, "cuDevicePrimaryCtxRetain", primary_context(device, &context));
  return push_pointer(L, context);
}

/* release_primary_context([device]) gives up this module's reference, if it has one */
static int l_release_primary_context(lua_State *L) {
  lua_Integer device = luaL_optinteger(L, 1, 0);
  luaL_argcheck(L, device >= 0 && device < MAX_DEVICES, 1, "no such device");
  CUresult result = CUDA_SUCCESS;
  pthread_mutex_lock(&primaries_lock);
  if (primaries[device]) result = driver.cuDevicePrimaryCtxRelease((CUdevice)device);
  if (result == CUDA_SUCCESS) primaries[device] = NULL;
  pthread_mutex_unlock(&primaries_lock);
  check(L, "cuDevicePrimaryCtxRelease", result);
  return 0;
}

/* create_context([device]) -> a context of the host's own, not yet current */
static int l_create_context(lua_State *L) {
  CUdevice device = (CUdevice)luaL_optinteger(L, 1, 0);
  CUcontext context;
  CALL(L, cuCtxCreate_v2, &context, 0, device);
  CALL(L, cuCtxPopCurrent, &context);
  return push_pointer(L, context);
}

static int l_destroy_context(lua_State *L) {
  CALL(L, cuCtxDestroy, check_pointer(L, 1));
  return 0;
}

static int l_push_context(lua_State *L) {
  CALL(L, cuCtxPushCurrent, check_pointer(L, 1));
  return 0;
}

static int l_pop_context(lua_State *L) {
  CUcontext popped;
  CALL(L, cuCtxPopCurrent, &popped);
  return push_pointer(L, popped);
}

/* set_context(context | nil) replaces the top of the stack */
static int l_set_context(lua_State *L) {
  CALL(L, cuCtxSetCurrent, opt_pointer(L, 1));
  return 0;
}

/* current_context() -> context, device | nil */
static int l_current_context(lua_State *L) {
  CUcontext current;
  CUdevice device;
  CALL(L, cuCtxGetCurrent, &current);
  push_pointer(L, current);
  if (!current) return 1;
  CALL(L, cuCtxGetDevice, &device);
  return 1 + push_integer(L, device);
}

/* borrow_contexts(false) lets calls reach the driver with no context current */
static int l_borrow_contexts(lua_State *L) {
  luaL_checktype(L, 1, LUA_TBOOLEAN);
  borrows_contexts = lua_toboolean(L, 1);
  return 0;
}

bool enter_device(lua_State *L, int index) {
  if (lua_isnoneornil(L, index)) return borrow_context(L, 0, 0);
  push_primary_context(L, (int)luaL_checkinteger(L, index));
  return true;
}

/* synchronize([device]) */
static int l_synchronize(lua_State *L) {
  bool is_borrowed = enter_device(L, 1);
  check(L, "cuCtxSynchronize", give_context_back(is_borrowed, driver.cuCtxSynchronize()));
  return 0;
}

const luaL_Reg context_functions[] = {
    FUNCTION(primary_context),
    FUNCTION(release_primary_context),
    FUNCTION(create_context),
    FUNCTION(destroy_context),
    FUNCTION(push_context),
    FUNCTION(pop_context),
    FUNCTION(set_context),
    FUNCTION(current_context),
    FUNCTION(borrow_contexts),
    FUNCTION(synchronize),
    {NULL, NULL},
};
