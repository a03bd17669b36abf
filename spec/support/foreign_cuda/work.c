/* Copies and memsets. */
#include "foreign.h"

/* render(pointer, count, value, [element_size], [stream]) fills elements of 1 (the default), 2 or
 * 4 bytes on the legacy stream, and does not wait */
static int l_render(lua_State *L) {
  CUdeviceptr address = check_address(L, 1);
  size_t count = check_size(L, 2);
  unsigned value = (unsigned)luaL_checkinteger(L, 3);
  CUstream stream = opt_pointer(L, 5);
  switch (luaL_optinteger(L, 4, 1)) {
  case 1: CALL_NEAR(L, address, 0, cuMemsetD8Async, address, value, count, stream); break;
  case 2: CALL_NEAR(L, address, 0, cuMemsetD16Async, address, value, count, stream); break;
  case 4: CALL_NEAR(L, address, 0, cuMemsetD32Async, address, value, count, stream); break;
  default: return luaL_argerror(L, 4, "must be 1, 2 or 4");
  }
  return 0;
}

/* upload(pointer, string): like any pageable upload, it may still be pending on return */
static int l_upload(lua_State *L) {
  CUdeviceptr address = check_address(L, 1);
  size_t size;
  const char *bytes = luaL_checklstring(L, 2, &size);
  CALL_NEAR(L, address, 0, cuMemcpyHtoD, address, bytes, size);
  return 0;
}

/* download(pointer, nbytes) -> string, read in the order of the legacy stream */
static int l_download(lua_State *L) {
  CUdeviceptr address = check_address(L, 1);
  size_t size = check_size(L, 2);
  char *bytes = lua_newuserdata(L, size);
  CALL_NEAR(L, address, 0, cuMemcpyDtoH, bytes, address, size);
  lua_pushlstring(L, bytes, size);
  return 1;
}

/* copy(to, from, nbytes), between any two kinds of memory */
static int l_copy(lua_State *L) {
  CUdeviceptr to = check_address(L, 1), from = check_address(L, 2);
  size_t size = check_size(L, 3);
  CALL_NEAR(L, to, from, cuMemcpy, to, from, size);
  return 0;
}

/* copy_async(to, from, nbytes, [stream]) */
static int l_copy_async(lua_State *L) {
  CUdeviceptr to = check_address(L, 1), from = check_address(L, 2);
  size_t size = check_size(L, 3);
  CUstream stream = opt_pointer(L, 4);
  CALL_NEAR(L, to, from, cuMemcpyAsync, to, from, size, stream);
  return 0;
}

/* copy_2d_async(to, to_pitch, from, from_pitch, width, height, [stream]) */
static int l_copy_2d_async(lua_State *L) {
  CUDA_MEMCPY2D area = {
      .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
      .dstDevice = check_address(L, 1),
      .dstPitch = check_size(L, 2),
      .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
      .srcDevice = check_address(L, 3),
      .srcPitch = check_size(L, 4),
      .WidthInBytes = check_size(L, 5),
      .Height = check_size(L, 6),
  };
  CUstream stream = opt_pointer(L, 7);
  CALL_NEAR(L, area.dstDevice, area.srcDevice, cuMemcpy2DAsync, &area, stream);
  return 0;
}

/* copy_peer_async(to, from, nbytes, [stream]) */
static int l_copy_peer_async(lua_State *L) {
  CUdeviceptr to = check_address(L, 1), from = check_address(L, 2);
  size_t size = check_size(L, 3);
  CUstream stream = opt_pointer(L, 4);
  CUcontext to_context, from_context;
  CALL(L, cuPointerGetAttribute, &to_context, CU_POINTER_ATTRIBUTE_CONTEXT, to);
  CALL(L, cuPointerGetAttribute, &from_context, CU_POINTER_ATTRIBUTE_CONTEXT, from);
  CALL_NEAR(L, to, from, cuMemcpyPeerAsync, to, to_context, from, from_context, size, stream);
  return 0;
}

const luaL_Reg work_functions[] = {
    FUNCTION(render),     FUNCTION(upload),        FUNCTION(download),        FUNCTION(copy),
    FUNCTION(copy_async), FUNCTION(copy_2d_async), FUNCTION(copy_peer_async), {NULL, NULL},
};
