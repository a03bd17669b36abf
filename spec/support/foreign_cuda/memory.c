/* Device memory, pinned memory and registrations. */
#include "foreign.h"

#include <pthread.h>
#include <stdatomic.h>

static atomic_int deletions;

/* alloc(nbytes, [device]) -> pointer */
static int l_alloc(lua_State *L) {
  size_t size = check_size(L, 1);
  CUdeviceptr address;
  bool is_borrowed = enter_device(L, 2);
  check(L, "cuMemAlloc", give_context_back(is_borrowed, driver.cuMemAlloc(&address, size)));
  return push_pointer(L, (void *)(uintptr_t)address);
}

/* Neither this nor the deleter waits for queued work, so the stand-in sees an early release. */
static int l_free(lua_State *L) {
  CUdeviceptr address = check_address(L, 1);
  CALL_NEAR(L, address, 0, cuMemFree, address);
  return 0;
}

void delete_device_memory(void *pointer) {
  CUdeviceptr address = (uintptr_t)pointer;
  CUcontext owner;
  deletions++;
  if (!is_loaded()) return;
  bool is_pushed =
      driver.cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, address) == CUDA_SUCCESS &&
      driver.cuCtxPushCurrent(owner) == CUDA_SUCCESS;
  give_context_back(is_pushed, driver.cuMemFree(address));
}

/* deletions() -> how often the deleter has run in this process */
static int l_deletions(lua_State *L) { return push_integer(L, deletions); }

static void *run_deleter(void *pointer) {
  delete_device_memory(pointer);
  return NULL;
}

/* delete_on_thread(pointer) runs the deleter on a new thread, and waits for it */
static int l_delete_on_thread(lua_State *L) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, run_deleter, check_pointer(L, 1)) != 0)
    return luaL_error(L, "cannot start a thread");
  pthread_join(thread, NULL);
  return 0;
}

/* memory_info([device]) -> free bytes, total bytes */
static int l_memory_info(lua_State *L) {
  size_t available, total;
  bool is_borrowed = enter_device(L, 1);
  check(L, "cuMemGetInfo", give_context_back(is_borrowed, driver.cuMemGetInfo(&available, &total)));
  push_integer(L, (int64_t)available);
  return 1 + push_integer(L, (int64_t)total);
}

static int l_alloc_pinned(lua_State *L) {
  size_t size = check_size(L, 1);
  void *pointer;
  CALL_IN_CONTEXT(L, cuMemAllocHost, &pointer, size);
  return push_pointer(L, pointer);
}

static int l_free_pinned(lua_State *L) {
  void *pointer = check_pointer(L, 1);
  CALL_IN_CONTEXT(L, cuMemFreeHost, pointer);
  return 0;
}

/* register(pointer, nbytes, ["readonly"]) */
static int l_register(lua_State *L) {
  void *pointer = check_pointer(L, 1);
  size_t size = check_size(L, 2);
  unsigned flags = CU_MEMHOSTREGISTER_PORTABLE;
  if (is_mode(L, 3, "writable", "readonly")) flags |= CU_MEMHOSTREGISTER_READ_ONLY;
  CALL_IN_CONTEXT(L, cuMemHostRegister, pointer, size, flags);
  return 0;
}

static int l_unregister(lua_State *L) {
  void *pointer = check_pointer(L, 1);
  CALL_IN_CONTEXT(L, cuMemHostUnregister, pointer);
  return 0;
}

/* describe(pointer) -> {type = "device" | "host", device, context, start, size} | nil */
static int l_describe(lua_State *L) {
  CUdeviceptr address = check_address(L, 1), start = 0;
  unsigned type = 0;
  int device = 0;
  CUcontext context = NULL;
  size_t size = 0;
  CUpointer_attribute attributes[] = {
      CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
      CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
      CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  void *values[] = {&type, &device, &context, &start, &size};
  CALL(L, cuPointerGetAttributes, sizeof values / sizeof *values, attributes, values, address);
  if (type == 0) return push_pointer(L, NULL);
  lua_newtable(L);
  lua_pushstring(L, type == CU_MEMORYTYPE_DEVICE ? "device" : "host");
  lua_setfield(L, -2, "type");
  push_pointer(L, context);
  lua_setfield(L, -2, "context");
  push_pointer(L, (void *)(uintptr_t)start);
  lua_setfield(L, -2, "start");
  set_integer(L, "device", (size_t)device);
  set_integer(L, "size", size);
  return 1;
}

const luaL_Reg memory_functions[] = {
    FUNCTION(alloc),       FUNCTION(free),
    FUNCTION(deletions),   FUNCTION(delete_on_thread),
    FUNCTION(memory_info), FUNCTION(alloc_pinned),
    FUNCTION(free_pinned), FUNCTION(register),
    FUNCTION(unregister),  FUNCTION(describe),
    {NULL, NULL},
};
