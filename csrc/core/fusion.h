/* Fusion. While a fused call is open, elementwise work is recorded instead of run: its results are
 * storages with no memory yet, and its writes wait. Entering a storage runs whatever that storage
 * depends on, so the rest of the library sees what eager calls would have left. */
#ifndef LT_FUSION_H
#define LT_FUSION_H

#include "core/elementwise.h"

/* What a function learns from one call for the next. It changes only the speed. */
typedef uint64_t lt_fusion_memo;

typedef struct lt_fused_call {
  lt_list temporaries;
  lt_fusion_memo memo;
  int values_made;
  int64_t allocated; /* bytes, for the caller to read and clear */
  lt_node node;
} lt_fused_call;

/* Calls may overlap in any order. ctx->fusion is set while any is open. */
lt_status lt_fusion_begin(lt_context *ctx, lt_fused_call *call, lt_fusion_memo memo);

/* Chooses the open call that owns what is recorded next. */
void lt_fusion_select(lt_context *ctx, lt_fused_call *call);

/* If so, work had better run at once: storing or dropping temporaries makes room again. */
bool lt_fusion_is_full(const lt_context *ctx);

/* Whether an update of `target` had better run at once, in which case it is counted.
 * On the CPU, recording the first few small ones would cost more than it saves. */
bool lt_fusion_lets_pass(lt_context *ctx, const lt_tensor *target);

/* A storage for a result, which gets memory only if its values are ever needed there. `owner` is
 * told if it becomes an ordinary storage, unless it has disowned it by then. */
lt_status lt_fusion_new_storage(lt_context *ctx, const lt_source *source, int64_t nbytes,
                                lt_watcher *owner, lt_storage **out);
void lt_temporary_disown(lt_temporary *temporary);

/* These check what their eager forms do. The target has elements, and all is on one device. */
lt_status lt_fusion_apply(lt_context *ctx, const lt_expression *expression,
                          const lt_tensor *target);
lt_status lt_fusion_copy(lt_context *ctx, const lt_tensor *target, const lt_tensor *source);
lt_status lt_fusion_fill(lt_context *ctx, const lt_tensor *target, lt_scalar value);

/* Folds at once, but stores no value on the way. `spread` is the result, in the shape of the whole.
 */
lt_status lt_fusion_fold(lt_context *ctx, const lt_expression *expression, lt_op fold,
                         const lt_tensor *spread);

/* Makes the storage's memory hold its values. If it is to be written, nothing recorded depends on
 * it afterwards, and it is no temporary. */
lt_status lt_fusion_settle(lt_context *ctx, lt_storage *storage, bool writes);

/* Runs the waiting writes and, if asked, computes every temporary. */
lt_status lt_fusion_flush(lt_context *ctx, bool with_temporaries);

/* Lets a temporary outlast the call, or with `for_good` the calls around that too. */
void lt_fusion_keep(const lt_fused_call *call, lt_storage *storage, bool for_good);

/* Runs the waiting writes, and computes what is kept. It may be tried again. */
lt_status lt_fusion_finish(lt_context *ctx, lt_fused_call *call);

/* Discards the temporaries that are not kept. Give `outer`, which takes over the others, or else
 * have tried to finish. */
void lt_fusion_end(lt_context *ctx, lt_fused_call *call, lt_fused_call *outer);

/* The newest, or NULL. */
lt_fused_call *lt_fusion_open_call(const lt_context *ctx);

/* For a context that is closing, with no call open. */
void lt_fusion_close(lt_context *ctx);

/* For a storage that is going away. */
void lt_temporary_forget(lt_temporary *temporary);

#endif
