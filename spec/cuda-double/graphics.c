/* OpenGL interop, through the caller's own EGL context. Each mapping is a fresh device block, which
 * gets the object's bytes in stream order and gives them back when it is unmapped. */
#include "capture.h"
#include "opengl.h"

#include <stdlib.h>

typedef struct registration {
  resource resource;
  void *gl_context;
  unsigned id;
  bool is_texture;
  size_t size;
  texture_image image;
  block *memory; /* while it is mapped */
  CUarray array;
} registration;

static opengl gl;

/* A caller that has not loaded EGL has no context. */
static void *current_gl_context(void) {
  return gl.find || opengl_load(&gl, RTLD_NOW | RTLD_NOLOAD) ? gl.eglGetCurrentContext() : NULL;
}

CUresult cuGLGetDevices(unsigned *count, CUdevice *devices, unsigned room, unsigned which) {
  ENTER(cuGLGetDevices);
  REQUIRE(count != NULL && (devices != NULL || room == 0) && which >= 1 && which <= 3);
  if (!current_gl_context()) return CUDA_ERROR_INVALID_GRAPHICS_CONTEXT;
  *count = 1;
  if (room > 0) devices[0] = settings.gl_device;
  return CUDA_SUCCESS;
}

/* NVIDIA documents no outcome for these calls without a context. */
static CUresult check_gl_call(void) {
  TRY(capture_check_stalling_call());
  if (current_gl_context()) return CUDA_SUCCESS;
  return VIOLATION(CUDA_ERROR_INVALID_GRAPHICS_CONTEXT, "no OpenGL context is current");
}

static size_t size_now(unsigned id, bool is_texture) {
  return is_texture ? texture_size(opengl_describe_texture(&gl, id)) : opengl_buffer_size(&gl, id);
}

static CUresult add(CUgraphicsResource *handle, unsigned id, bool is_texture, unsigned flags) {
  REQUIRE(handle != NULL && flags == CU_GRAPHICS_REGISTER_FLAGS_NONE);
  TRY(check_gl_call());
  if (context_current()->device != settings.gl_device)
    return VIOLATION(CUDA_ERROR_INVALID_DEVICE, "OpenGL is on device %d", settings.gl_device);
  registration found = {
      .gl_context = current_gl_context(), id, is_texture, size_now(id, is_texture)};
  if (is_texture) found.image = opengl_describe_texture(&gl, id);
  if (found.size == 0 || (is_texture && !found.image.format->array_format))
    return CUDA_ERROR_INVALID_VALUE;
  found.resource = ledger_add(RESOURCE_GRAPHICS, context_current(), 0);
  *handle = handle_open(HANDLE_GRAPHICS, memcpy(heap_zeroed(sizeof found), &found, sizeof found));
  return CUDA_SUCCESS;
}

CUresult cuGraphicsGLRegisterBuffer(CUgraphicsResource *handle, unsigned id, unsigned flags) {
  ENTER(cuGraphicsGLRegisterBuffer);
  return add(handle, id, false, flags);
}

CUresult cuGraphicsGLRegisterImage(CUgraphicsResource *handle, unsigned id, unsigned target,
                                   unsigned flags) {
  ENTER(cuGraphicsGLRegisterImage);
  REQUIRE(target == GL_TEXTURE_2D);
  return add(handle, id, true, flags);
}

static CUresult find(CUgraphicsResource handle, registration **found) {
  *found = handle_object(HANDLE_GRAPHICS, handle);
  if (!*found) return VIOLATION(CUDA_ERROR_INVALID_HANDLE, "%p is not registered", (void *)handle);
  return context_check_owner(&(*found)->resource, "resource", handle);
}

static CUresult find_in_gl(CUgraphicsResource handle, registration **found) {
  TRY(find(handle, found));
  TRY(check_gl_call());
  if ((*found)->gl_context != current_gl_context()) return CUDA_ERROR_INVALID_GRAPHICS_CONTEXT;
  if (size_now((*found)->id, (*found)->is_texture) == (*found)->size) return CUDA_SUCCESS;
  return VIOLATION(CUDA_ERROR_UNKNOWN, "object %u was deleted or resized while it was registered",
                   (*found)->id);
}

CUresult cuGraphicsUnregisterResource(CUgraphicsResource handle) {
  ENTER(cuGraphicsUnregisterResource);
  registration *ending;
  TRY(find_in_gl(handle, &ending));
  if (ending->memory) return VIOLATION(CUDA_ERROR_ALREADY_MAPPED, "the resource is still mapped");
  ledger_remove(&ending->resource);
  handle_close(handle);
  free(ending);
  return CUDA_SUCCESS;
}

static unsigned char *bytes_of(block *memory) {
  return device_memory_bytes(memory, memory->address, memory->resource.size);
}

typedef struct {
  block *memory;
  unsigned char bytes[];
} arrival;

static void arrive(void *arguments) {
  const arrival *from_gl = arguments;
  memcpy(bytes_of(from_gl->memory), from_gl->bytes, from_gl->memory->resource.size);
}

CUresult cuGraphicsMapResources(unsigned count, CUgraphicsResource *handles, CUstream on) {
  ENTER(cuGraphicsMapResources);
  REQUIRE(count == 1 && handles != NULL);
  registration *r;
  stream *target;
  TRY(find_in_gl(handles[0], &r));
  TRY(stream_find_for_work(on, &target));
  if (r->memory) return VIOLATION(CUDA_ERROR_ALREADY_MAPPED, "the resource is already mapped");
  TRY(device_memory_allocate(r->size, &r->memory));
  arrival *from_gl = heap_zeroed(sizeof *from_gl + r->size);
  from_gl->memory = r->memory;
  if (r->is_texture) opengl_move_texels(&gl, r->id, from_gl->bytes, false);
  else gl.glGetNamedBufferSubData(r->id, 0, (ptrdiff_t)r->size, from_gl->bytes);
  if (r->is_texture) r->array = handle_open(HANDLE_ARRAY, r);
  stream_submit(target, &(work){arrive, from_gl, sizeof *from_gl + r->size, &r->memory, 1});
  return CUDA_SUCCESS;
}

/* OpenGL cannot be made to wait, so the stream's work runs now. No other work does. */
CUresult cuGraphicsUnmapResources(unsigned count, CUgraphicsResource *handles, CUstream on) {
  ENTER(cuGraphicsUnmapResources);
  REQUIRE(count == 1 && handles != NULL);
  registration *r;
  stream *target;
  TRY(find_in_gl(handles[0], &r));
  TRY(stream_find_for_work(on, &target));
  if (!r->memory) return VIOLATION(CUDA_ERROR_NOT_MAPPED, "the resource is not mapped");
  TRY(queue_run(queue_tail(target)));
  if (r->memory->queued_uses > 0)
    return VIOLATION(CUDA_ERROR_ILLEGAL_STATE, "work on another stream still uses the resource");
  if (r->is_texture) opengl_move_texels(&gl, r->id, bytes_of(r->memory), true);
  else gl.glNamedBufferSubData(r->id, 0, (ptrdiff_t)r->size, bytes_of(r->memory));
  if (r->is_texture) handle_close(r->array);
  device_memory_release(r->memory);
  r->memory = NULL;
  return CUDA_SUCCESS;
}

static CUresult find_mapped(CUgraphicsResource handle, bool is_texture, registration **found) {
  TRY(find(handle, found));
  if (!(*found)->memory) return VIOLATION(CUDA_ERROR_NOT_MAPPED, "the resource is not mapped");
  if ((*found)->is_texture == is_texture) return CUDA_SUCCESS;
  return VIOLATION(is_texture ? CUDA_ERROR_NOT_MAPPED_AS_ARRAY : CUDA_ERROR_NOT_MAPPED_AS_POINTER,
                   "the resource is of the other kind");
}

CUresult cuGraphicsResourceGetMappedPointer(CUdeviceptr *address, size_t *size,
                                            CUgraphicsResource handle) {
  ENTER(cuGraphicsResourceGetMappedPointer);
  registration *r;
  TRY(find_mapped(handle, false, &r));
  if (address) *address = r->memory->address;
  if (size) *size = r->size;
  return CUDA_SUCCESS;
}

CUresult cuGraphicsSubResourceGetMappedArray(CUarray *array, CUgraphicsResource handle,
                                             unsigned layer, unsigned level) {
  ENTER(cuGraphicsSubResourceGetMappedArray);
  REQUIRE(array != NULL && layer == 0 && level == 0);
  registration *r;
  TRY(find_mapped(handle, true, &r));
  *array = r->array;
  return CUDA_SUCCESS;
}

static CUresult find_array(CUarray array, const registration **found) {
  *found = handle_object(HANDLE_ARRAY, array);
  if (*found) return CUDA_SUCCESS;
  return VIOLATION(CUDA_ERROR_INVALID_HANDLE, "%p is not a mapped array", (void *)array);
}

CUresult cuArrayGetDescriptor(CUDA_ARRAY_DESCRIPTOR *out, CUarray array) {
  ENTER(cuArrayGetDescriptor);
  REQUIRE(out != NULL);
  const registration *r;
  TRY(find_array(array, &r));
  *out = (CUDA_ARRAY_DESCRIPTOR){(size_t)r->image.width, (size_t)r->image.height,
                                 (CUarray_format)r->image.format->array_format,
                                 r->image.format->channels};
  return CUDA_SUCCESS;
}

CUresult graphics_locate_array(CUarray array, CUdeviceptr *address, size_t *pitch) {
  const registration *r;
  TRY(find_array(array, &r));
  *address = r->memory->address;
  *pitch = r->size / (size_t)r->image.height;
  return CUDA_SUCCESS;
}
