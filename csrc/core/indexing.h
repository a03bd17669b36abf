/* Operations that take their positions from another tensor. Indices start at 1, negative ones count
 * from the end, and all are checked before anything is written. */
#ifndef LT_INDEXING_H
#define LT_INDEXING_H

#include "core/elementwise.h"

/* A tensor, and indices along one of its dimensions. */
typedef struct lt_selection {
  const lt_tensor *table, *indices;
  int dim;
  bool picks_slices; /* one index for each whole slice, as in index_select; else one for each
                        element */
} lt_selection;

/* The shape of what is picked. */
lt_status lt_selection_form(lt_context *ctx, const lt_selection *selection, lt_form *out);

lt_status lt_gather(lt_job *job, const lt_selection *selection, const lt_tensor *target);

/* Writes `source` into the table, or adds it times `scale` if that is not NULL. */
lt_status lt_scatter(lt_job *job, const lt_selection *selection, const lt_argument *source,
                     const lt_scalar *scale);

/* The set elements of `mask`, once it is broadcast with `t`; or if `mask` is NULL, those of `t`
 * that are not zero. */
lt_status lt_count_selected(lt_job *job, const lt_tensor *t, const lt_tensor *mask, int64_t *out);

/* The target is new, and has room for what was counted. */
lt_status lt_masked_select(lt_job *job, const lt_tensor *t, const lt_tensor *mask,
                           const lt_tensor *target);
lt_status lt_nonzero(lt_job *job, const lt_tensor *t, const lt_tensor *target);

#endif
