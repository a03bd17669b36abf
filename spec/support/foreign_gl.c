/* A host's side of OpenGL, for specs: contexts without a window, buffers and textures. */
#include "../cuda-double/opengl.h"
#include "functions.h"

#include <lauxlib.h>
#include <lua.h>

/* Mesa's driver loses a block from its start-up when it is unloaded. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define IGNORE_LEAKS __lsan_disable
#define HEED_LEAKS __lsan_enable
#else
#define IGNORE_LEAKS()
#define HEED_LEAKS()
#endif

enum {
  EGL_NONE = 0x3038,
  EGL_OPENGL_API = 0x30A2,
  EGL_PLATFORM_DEVICE = 0x313F,
  EGL_PLATFORM_SURFACELESS = 0x31DD,
  EGL_CUDA_DEVICE = 0x323A
};

#define EGL(result, name, ...) ((result(*)(__VA_ARGS__))gl.find(#name))

static opengl gl;
static void *display;

static void *open_display(unsigned platform, void *device) {
  void *found =
      EGL(void *, eglGetPlatformDisplay, unsigned, void *, void *)(platform, device, NULL);
  return found && EGL(unsigned, eglInitialize, void *, int *, int *)(found, NULL, NULL) ? found
                                                                                        : NULL;
}

static void *open_nvidia_display(void) {
  void *devices[32];
  int count = 0;
  if (!gl.find("eglQueryDevicesEXT")) return NULL;
  EGL(unsigned, eglQueryDevicesEXT, int, void **, int *)(32, devices, &count);
  for (int i = 0; i < count; i++) {
    intptr_t ordinal;
    if (EGL(unsigned, eglQueryDeviceAttribEXT, void *, int, intptr_t *)(devices[i], EGL_CUDA_DEVICE,
                                                                        &ordinal)) {
      return open_display(EGL_PLATFORM_DEVICE, devices[i]);
    }
  }
  return NULL;
}

static int push_absence(lua_State *L, const char *reason) {
  lua_pushnil(L);
  lua_pushstring(L, reason);
  return 2;
}

static int push_context(lua_State *L) {
  bool is_on_card = lua_toboolean(L, 1);
  if (!gl.find && !opengl_load(&gl, RTLD_NOW)) return push_absence(L, "libEGL.so.1 was not found");
  if (!display)
    display = is_on_card ? open_nvidia_display() : open_display(EGL_PLATFORM_SURFACELESS, NULL);
  if (!display) {
    return push_absence(L, is_on_card ? "EGL has no NVIDIA device (libEGL_nvidia.so.0 is missing)"
                                      : "EGL has no surfaceless display (Mesa is missing)");
  }
  EGL(unsigned, eglBindAPI, unsigned)(EGL_OPENGL_API);
  void *context = EGL(void *, eglCreateContext, void *, void *, void *,
                      const int *)(display, NULL, NULL, (const int[]){EGL_NONE});
  if (!context) return push_absence(L, "EGL gave no OpenGL context");
  lua_pushlightuserdata(L, context);
  return 1;
}

/* create_context(is_on_card) -> a context, or nil and the reason */
static int l_create_context(lua_State *L) {
  IGNORE_LEAKS();
  int count = push_context(L);
  HEED_LEAKS();
  return count;
}

/* make_current(context or nil) */
static int l_make_current(lua_State *L) {
  bool is_done = EGL(unsigned, eglMakeCurrent, void *, void *, void *,
                     void *)(display, NULL, NULL, lua_touserdata(L, 1));
  return is_done ? 0 : luaL_error(L, "eglMakeCurrent failed");
}

/* Ends every context. */
static int l_terminate(lua_State *L) {
  lua_settop(L, 0);
  l_make_current(L);
  EGL(unsigned, eglTerminate, void *)(display);
  EGL(unsigned, eglReleaseThread, void)();
  display = NULL;
  return 0;
}

static int give_top(lua_State *L) {
  unsigned error = gl.glGetError();
  return error ? luaL_error(L, "OpenGL error %d", (int)error) : 1;
}

/* buffer(bytes) -> id */
static int l_buffer(lua_State *L) {
  size_t size;
  const char *bytes = luaL_checklstring(L, 1, &size);
  unsigned id;
  gl.glCreateBuffers(1, &id);
  gl.glNamedBufferData(id, (ptrdiff_t)size, bytes, GL_DYNAMIC_DRAW);
  lua_pushinteger(L, id);
  return give_top(L);
}

static int l_write_buffer(lua_State *L) {
  size_t size;
  const char *bytes = luaL_checklstring(L, 2, &size);
  gl.glNamedBufferSubData((unsigned)luaL_checkinteger(L, 1), 0, (ptrdiff_t)size, bytes);
  return give_top(L);
}

static int l_read_buffer(lua_State *L) {
  unsigned id = (unsigned)luaL_checkinteger(L, 1);
  size_t size = opengl_buffer_size(&gl, id);
  char *bytes = lua_newuserdata(L, size);
  gl.glGetNamedBufferSubData(id, 0, (ptrdiff_t)size, bytes);
  lua_pushlstring(L, bytes, size);
  return give_top(L);
}

/* texture(format, width, height, bytes) -> id */
static int l_texture(lua_State *L) {
  const texture_format *format = texture_formats;
  while (format->name && strcmp(format->name, luaL_checkstring(L, 1)) != 0) format++;
  luaL_argcheck(L, format->name, 1, "unknown format");
  texture_image image = {format, (int)luaL_checkinteger(L, 2), (int)luaL_checkinteger(L, 3)};
  size_t size;
  const char *bytes = luaL_checklstring(L, 4, &size);
  luaL_argcheck(L, size == texture_size(image), 4, "wrong size");
  unsigned id;
  gl.glCreateTextures(GL_TEXTURE_2D, 1, &id);
  gl.glTextureStorage2D(id, 1, (unsigned)format->internal_format, image.width, image.height);
  opengl_move_texels(&gl, id, (void *)bytes, true);
  lua_pushinteger(L, id);
  return give_top(L);
}

static int l_read_texture(lua_State *L) {
  unsigned id = (unsigned)luaL_checkinteger(L, 1);
  size_t size = texture_size(opengl_describe_texture(&gl, id));
  char *bytes = lua_newuserdata(L, size);
  opengl_move_texels(&gl, id, bytes, false);
  lua_pushlstring(L, bytes, size);
  return give_top(L);
}

int luaopen_foreign_gl(lua_State *L) {
  static const luaL_Reg functions[] = {{"create_context", l_create_context},
                                       {"make_current", l_make_current},
                                       {"terminate", l_terminate},
                                       {"buffer", l_buffer},
                                       {"write_buffer", l_write_buffer},
                                       {"read_buffer", l_read_buffer},
                                       {"texture", l_texture},
                                       {"read_texture", l_read_texture},
                                       {NULL, NULL}};
  lua_newtable(L);
  set_functions(L, functions);
  return 1;
}
