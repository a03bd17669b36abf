/* What buffers and textures share: a registration with the driver. */
#ifndef LT_CUDA_GL_H
#define LT_CUDA_GL_H

#include "core/graphics.h"
#include "cuda/driver.h"

struct lt_graphics {
  CUgraphicsResource resource;
  lt_device device;
  atomic_int references; /* the opener's, and one for each storage that is not yet released */
  bool is_mapped;
  lt_storage *storage; /* a reference, while a buffer is mapped */
  lt_form form;        /* of a texture */
  lt_graphics *next_orphan;
};

/* The last one unmaps and unregisters. It takes an lt_graphics, so that it can be a deleter. */
void lt_gl_release(void *graphics);

/* Refuses a capture, and a thread with no GL context. Then enters the device, and gives the
 * caller's current stream on it. End with lt_gpu_leave. */
lt_status lt_gl_enter(lt_context *ctx, const lt_graphics *graphics, CUstream *stream);

/* These three need that. Each of the first two does nothing if it has been done. */
lt_status lt_gl_map(lt_context *ctx, lt_graphics *graphics, CUstream stream);
lt_status lt_gl_unmap(lt_context *ctx, lt_graphics *graphics, CUstream stream);
lt_status lt_gl_measure_texture(lt_context *ctx, lt_graphics *texture, CUstream stream);

/* Runs the fused work that is waiting to touch a buffer's storage. */
lt_status lt_gl_settle(lt_context *ctx, lt_storage *storage);

/* Ends the registrations that were let go without their GL context, if that is current now. */
void lt_gl_end_orphans(void);

#endif
