/* OpenGL objects that a GPU can use. The CUDA backend implements them. All but lt_graphics_close
 * need the object's GL context to be current, and are refused during a capture. */
#ifndef LT_GRAPHICS_H
#define LT_GRAPHICS_H

#include "core/job.h"

typedef struct lt_graphics lt_graphics;
typedef enum lt_graphics_kind { LT_GL_BUFFER, LT_GL_TEXTURE } lt_graphics_kind;

lt_status lt_graphics_open(lt_context *ctx, lt_graphics_kind kind, uint32_t id, lt_graphics **out);

/* A mapping lasts as long as its storage, unless this `revokes` it. What then needs a GL context
 * that is not current waits for a later call that has it. */
void lt_graphics_close(lt_context *ctx, lt_graphics *graphics, bool revokes);

lt_device lt_graphics_device(const lt_graphics *graphics);

/* Lays `t` over the whole buffer, and gives it a reference to its storage. */
lt_status lt_graphics_map(lt_context *ctx, lt_graphics *buffer, lt_tensor *t);

/* Revokes the storage. GL's later work follows all work on it, and the host does not wait. */
lt_status lt_graphics_unmap(lt_context *ctx, lt_graphics *buffer);

/* NULL unless it is mapped. */
const lt_storage *lt_graphics_storage(const lt_graphics *buffer);

/* The shape is height, width and channels. */
const lt_form *lt_graphics_form(const lt_graphics *texture);

/* `t` has that form, on any device and in any layout. One channel needs no dimension. */
lt_status lt_graphics_copy(lt_context *ctx, lt_graphics *texture, const lt_tensor *t,
                           bool writes_tensor);

#endif
