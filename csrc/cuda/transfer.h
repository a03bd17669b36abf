/* Copies between the host and a device. Operand 0 of a plan is the target, and 1 the source. */
#ifndef LT_TRANSFER_H
#define LT_TRANSFER_H

#include "core/plan.h"

/* Queues a plan that follows its device operand, and whose host operand is pinned, packed and of
 * the same dtype. The fences of the operands' storages and `fence` are set even on failure, since a
 * part may have been queued. A staging operand has no storage. */
lt_status lt_transfer_queue(lt_context *ctx, const lt_plan *plan, int on_device, lt_fence *fence);

/* Whether the device's operand is in so many pieces that a kernel had better pack it. */
bool lt_transfer_is_scattered(const lt_plan *plan, int on_device);

/* These take any host operand, and are done with it when they return. */
lt_status lt_upload_staged(lt_context *ctx, const lt_plan *plan);
lt_status lt_download_staged(lt_context *ctx, const lt_plan *plan);

#endif
