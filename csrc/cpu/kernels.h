/* The CPU's entries of lt_compute, which says what each does. */
#ifndef LT_KERNELS_H
#define LT_KERNELS_H

#include "core/compute.h"

/* Only some of them can fail, so only some need the context. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

lt_status lt_cpu_map(lt_context *ctx, lt_plan *plan, const lt_program *program);
lt_status lt_cpu_reduce(lt_context *ctx, lt_plan *plan, const lt_program *program, lt_op fold);
lt_status lt_cpu_scan(lt_context *ctx, const lt_lines *lines, const lt_tensor *out);
lt_status lt_cpu_find(lt_context *ctx, const lt_lines *lines, lt_op extreme, const lt_tensor *out);
lt_status lt_cpu_sort(lt_context *ctx, const lt_lines *lines, bool descending,
                      const lt_tensor *values, const lt_tensor *positions);
lt_status lt_cpu_check_indices(lt_context *ctx, const lt_lines *indices, lt_axis axis,
                               int64_t *offender);
lt_status lt_cpu_index(lt_context *ctx, lt_plan *plan, lt_indexing indexing, lt_axis axis);
lt_status lt_cpu_select(lt_context *ctx, const lt_tensor *mask, const lt_tensor *values,
                        const lt_tensor *out);
lt_status lt_cpu_locate(lt_context *ctx, const lt_tensor *mask, const lt_tensor *out);
lt_status lt_cpu_multiply(lt_context *ctx, lt_plan *batches, const lt_product *product);
lt_status lt_cpu_draw(lt_context *ctx, const lt_draw *draw, const lt_tensor *out);
lt_status lt_cpu_enumerate(lt_context *ctx, const lt_sequence *sequence, const lt_tensor *out);

/* A short cut for lt_cpu_map. Gives false, with nothing changed, if it does not apply or pay. */
bool lt_cpu_look_up(lt_plan *plan, const lt_program *program);

#endif
