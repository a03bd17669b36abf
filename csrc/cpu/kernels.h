/* The CPU's entries of lt_compute, which says what each does. */
#ifndef LT_KERNELS_H
#define LT_KERNELS_H

#include "core/compute.h"

void lt_cpu_map(lt_plan *plan, const lt_map *map);
lt_status lt_cpu_reduce(lt_context *ctx, lt_plan *plan, const lt_map *map, lt_op fold);
void lt_cpu_scan(const lt_lines *lines, lt_dtype dtype, char *out);
void lt_cpu_find(const lt_lines *lines, lt_op extreme, int64_t *out);
lt_status lt_cpu_sort(lt_context *ctx, const lt_lines *lines, bool descending, int64_t kept,
                      char *values, int64_t *positions);
bool lt_cpu_check_indices(const int64_t *indices, int64_t count, lt_axis axis, int64_t *offender);
void lt_cpu_index(lt_plan *plan, lt_indexing indexing, lt_axis axis);
void lt_cpu_select(const uint8_t *mask, const lt_lines *values, int64_t room, char *out);
void lt_cpu_locate(const uint8_t *mask, const lt_dims *shape, int64_t room, int64_t *out);
void lt_cpu_multiply(lt_plan *batches, const lt_product *product);

#endif
