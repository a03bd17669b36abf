/* Ordinary and page-locked memory on the CPU. */
#ifndef LT_HOST_MEMORY_H
#define LT_HOST_MEMORY_H

#include "core/pool.h"

extern lt_pool lt_host_pool;

/* Ordinary memory for the length of one operation. It counts against the limit. `ctx` may be NULL.
 */
lt_status lt_scratch_take(lt_context *ctx, int64_t nbytes, lt_block *out);
void lt_scratch_put(lt_context *ctx, int64_t nbytes, const lt_block *block);

/* Pinned by the driver if there is one, and otherwise by the system as far as its limit allows. */
lt_pool *lt_pinned_pool(void);

/* Locks an entered CPU storage where it lies. Reaching the system's limit is not a failure. */
lt_status lt_storage_pin(lt_context *ctx, lt_storage *storage);

/* Undoes lt_storage_pin, once no GPU work is pending. */
void lt_storage_unpin(lt_storage *storage);

#endif
