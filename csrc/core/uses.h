/* The GPU work that may still be using a storage. The CUDA backend keeps it. */
#ifndef LT_USES_H
#define LT_USES_H

#include "core/allocator.h"

typedef struct lt_use_list lt_use_list;

/* Why contents cannot be read yet. */
typedef enum lt_wanting { LT_WANTS_NOTHING, LT_WANTS_END_OF_CAPTURE, LT_WANTS_REPLAY } lt_wanting;

typedef struct lt_uses {
  _Atomic lt_fence latest; /* 0 if there is no use at all */
  lt_fence written;
  lt_use_list *_Atomic others; /* on other streams, and by foreign code */
  uint32_t born_in;            /* the number of the capture that allocated it, or 0 */
  _Atomic uint8_t wanting;
} lt_uses;

lt_status lt_uses_wait(lt_context *ctx, lt_uses *uses);
lt_status lt_uses_poll(lt_context *ctx, lt_uses *uses, bool *are_done);

/* For releases, which cannot fail: returns once the work is done or can never run. */
void lt_uses_wait_out(lt_uses *uses);

/* Ends the record, and gives one fence that stands after all of it: 0 if it `waits`. */
lt_fence lt_uses_close(lt_uses *uses, bool waits);

/* Orders a stream after the storage's pending work, and from then on counts the storage as used by
 * whatever that stream is given. */
lt_status lt_uses_expose(lt_context *ctx, lt_storage *storage, lt_stream stream);

/* For a device's memory that foreign work may be writing now. */
lt_status lt_uses_assume_foreign(lt_context *ctx, lt_storage *storage);

#endif
