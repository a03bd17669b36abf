/* Each device has one queue, its legacy default stream, and a fence is a numbered point in it.
 *
 * A storage needs only its latest fence, because new work on it is ordered after the old. The fence
 * of device memory is always in its own device's queue. */
#ifndef LT_QUEUE_H
#define LT_QUEUE_H

#include "cuda/device.h"

#define LT_STREAM CU_STREAM_LEGACY

/* Enters the device and takes LT_LOCK_GPU, so that ordering, queueing and setting fences are one
 * step to other threads. The rest of this file is for use between these two. */
lt_status lt_queue_begin(lt_context *ctx, lt_device device);
void lt_queue_end(void);

/* Makes later work on `device` wait for `fence`. The host does not wait. */
lt_status lt_queue_order_after(lt_context *ctx, lt_device device, lt_fence fence);

/* Stands after all that is queued. It costs no driver call until somebody waits, and by then may
 * cover later work too. */
lt_fence lt_queue_loose_fence(lt_device device);

/* Stands after all that is queued, and before whatever comes next. */
lt_fence lt_queue_exact_fence(lt_device device);

#endif
