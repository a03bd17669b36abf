/* The little of OpenGL 4.5 that the stand-in and the specs call, found through EGL at run time so
 * that neither needs its headers. */
#ifndef CUDA_DOUBLE_OPENGL_H
#define CUDA_DOUBLE_OPENGL_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
  GL_UNPACK_ALIGNMENT = 0x0CF5,
  GL_PACK_ALIGNMENT = 0x0D05,
  GL_TEXTURE_2D = 0x0DE1,
  GL_TEXTURE_WIDTH = 0x1000,
  GL_TEXTURE_HEIGHT = 0x1001,
  GL_TEXTURE_INTERNAL_FORMAT = 0x1003,
  GL_TEXTURE_DEPTH = 0x8071,
  GL_BUFFER_SIZE = 0x8764,
  GL_DYNAMIC_DRAW = 0x88E8
};

/* clang-format off */
#define OPENGL_FUNCTIONS(X)                                                                        \
  X(void *, eglGetCurrentContext, void)                                                            \
  X(unsigned, glGetError, void)                                                                    \
  X(void, glGetIntegerv, unsigned, int *)                                                          \
  X(void, glPixelStorei, unsigned, int)                                                            \
  X(void, glCreateBuffers, int, unsigned *)                                                        \
  X(unsigned char, glIsBuffer, unsigned)                                                           \
  X(void, glNamedBufferData, unsigned, ptrdiff_t, const void *, unsigned)                          \
  X(void, glNamedBufferSubData, unsigned, ptrdiff_t, ptrdiff_t, const void *)                      \
  X(void, glGetNamedBufferSubData, unsigned, ptrdiff_t, ptrdiff_t, void *)                         \
  X(void, glGetNamedBufferParameteri64v, unsigned, unsigned, int64_t *)                            \
  X(void, glCreateTextures, unsigned, int, unsigned *)                                             \
  X(unsigned char, glIsTexture, unsigned)                                                          \
  X(void, glTextureStorage2D, unsigned, int, unsigned, int, int)                                   \
  X(void, glTextureSubImage2D, unsigned, int, int, int, int, int, unsigned, unsigned, const void *)\
  X(void, glGetTextureImage, unsigned, int, unsigned, unsigned, int, void *)                       \
  X(void, glGetTextureLevelParameteriv, unsigned, int, unsigned, int *)
/* clang-format on */

typedef struct {
  void *(*find)(const char *name);
#define OPENGL_FIELD(result, name, ...) result (*name)(__VA_ARGS__);
  OPENGL_FUNCTIONS(OPENGL_FIELD)
} opengl;

/* `mode` is dlopen's. */
static inline bool opengl_load(opengl *gl, int mode) {
  void *library = dlopen("libEGL.so.1", mode);
  if (!library) return false;
  *(void **)&gl->find = dlsym(library, "eglGetProcAddress");
#define OPENGL_FIND(result, name, ...) *(void **)&gl->name = gl->find(#name);
  OPENGL_FUNCTIONS(OPENGL_FIND)
  return true;
}

/* `layout` and `type` are the arguments that move its texels unchanged; `array_format` is a
 * CUarray_format, or 0 if CUDA has none for it. */
typedef struct {
  const char *name;
  int internal_format;
  unsigned layout, type, channels, channel_size, array_format;
} texture_format;

static const texture_format texture_formats[] = {{"R8", 0x8229, 0x1903, 0x1401, 1, 1, 0x01},
                                                 {"RG8", 0x822B, 0x8227, 0x1401, 2, 1, 0x01},
                                                 {"RGB8", 0x8051, 0x1907, 0x1401, 3, 1, 0},
                                                 {"RGBA8", 0x8058, 0x1908, 0x1401, 4, 1, 0x01},
                                                 {"RGBA", 0x1908, 0x1908, 0x1401, 4, 1, 0x01},
                                                 {"R16", 0x822A, 0x1903, 0x1403, 1, 2, 0x02},
                                                 {"RG16", 0x822C, 0x8227, 0x1403, 2, 2, 0x02},
                                                 {"RGBA16", 0x805B, 0x1908, 0x1403, 4, 2, 0x02},
                                                 {"R16F", 0x822D, 0x1903, 0x140B, 1, 2, 0x10},
                                                 {"RG16F", 0x822F, 0x8227, 0x140B, 2, 2, 0x10},
                                                 {"RGBA16F", 0x881A, 0x1908, 0x140B, 4, 2, 0x10},
                                                 {"R32F", 0x822E, 0x1903, 0x1406, 1, 4, 0x20},
                                                 {"RG32F", 0x8230, 0x8227, 0x1406, 2, 4, 0x20},
                                                 {"RGBA32F", 0x8814, 0x1908, 0x1406, 4, 4, 0x20},
                                                 {"R8I", 0x8231, 0x8D94, 0x1400, 1, 1, 0x08},
                                                 {"R16I", 0x8233, 0x8D94, 0x1402, 1, 2, 0x09},
                                                 {"R32I", 0x8235, 0x8D94, 0x1404, 1, 4, 0x0A},
                                                 {"R32UI", 0x8236, 0x8D94, 0x1405, 1, 4, 0x03},
                                                 {NULL}};

/* Level 0 of a texture with one layer. */
typedef struct {
  const texture_format *format; /* NULL if it is none of those above */
  int width, height;
} texture_image;

static inline texture_image opengl_describe_texture(const opengl *gl, unsigned id) {
  texture_image image = {NULL, 0, 0};
  int depth = 0, internal_format = 0;
  if (gl->glIsTexture(id)) gl->glGetTextureLevelParameteriv(id, 0, GL_TEXTURE_DEPTH, &depth);
  if (depth != 1) return image;
  gl->glGetTextureLevelParameteriv(id, 0, GL_TEXTURE_WIDTH, &image.width);
  gl->glGetTextureLevelParameteriv(id, 0, GL_TEXTURE_HEIGHT, &image.height);
  gl->glGetTextureLevelParameteriv(id, 0, GL_TEXTURE_INTERNAL_FORMAT, &internal_format);
  for (const texture_format *format = texture_formats; format->name; format++)
    if (format->internal_format == internal_format) image.format = format;
  return image;
}

static inline size_t texture_size(texture_image image) {
  if (!image.format) return 0;
  return (size_t)image.width * (size_t)image.height * image.format->channels *
         image.format->channel_size;
}

static inline size_t opengl_buffer_size(const opengl *gl, unsigned id) {
  int64_t size = 0;
  if (gl->glIsBuffer(id)) gl->glGetNamedBufferParameteri64v(id, GL_BUFFER_SIZE, &size);
  return (size_t)size;
}

/* With no padding between rows. */
static inline void opengl_move_texels(const opengl *gl, unsigned id, void *bytes, bool to_texture) {
  texture_image image = opengl_describe_texture(gl, id);
  unsigned setting = to_texture ? GL_UNPACK_ALIGNMENT : GL_PACK_ALIGNMENT;
  int alignment;
  if (!image.format) return;
  unsigned layout = image.format->layout, type = image.format->type;
  gl->glGetIntegerv(setting, &alignment);
  gl->glPixelStorei(setting, 1);
  if (to_texture)
    gl->glTextureSubImage2D(id, 0, 0, 0, image.width, image.height, layout, type, bytes);
  else gl->glGetTextureImage(id, 0, layout, type, (int)texture_size(image), bytes);
  gl->glPixelStorei(setting, alignment);
}

#endif
