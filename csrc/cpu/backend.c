#include "core/backend.h"

#include "core/host_memory.h"
#include "cpu/cpu.h"
#include "cpu/kernels.h"

static lt_status open_cpu(lt_context *ctx, lt_device device, lt_pool **pool) {
  *pool = lt_pool_in_use(&lt_host_pool);
  return LT_OK;
}

static lt_status await_operands(lt_context *ctx, const lt_plan *plan) {
  for (int i = 0; i < plan->operand_count; i++) {
    LT_TRY(lt_storage_await(ctx, plan->operands[i].storage));
  }
  return LT_OK;
}

static lt_status copy(lt_context *ctx, lt_plan *plan, bool non_blocking) {
  LT_TRY(await_operands(ctx, plan));
  lt_cpu_copy(plan);
  return LT_OK;
}

static lt_dtype product_dtype(lt_device device, lt_dtype dtype) { return lt_summing_dtype(dtype); }

static const lt_compute compute = {.map = lt_cpu_map,
                                   .reduce = lt_cpu_reduce,
                                   .scan = lt_cpu_scan,
                                   .find = lt_cpu_find,
                                   .sort = lt_cpu_sort,
                                   .check_indices = lt_cpu_check_indices,
                                   .index = lt_cpu_index,
                                   .select = lt_cpu_select,
                                   .locate = lt_cpu_locate,
                                   .product_dtype = product_dtype,
                                   .multiply = lt_cpu_multiply,
                                   .draw = lt_cpu_draw,
                                   .enumerate = lt_cpu_enumerate};

const lt_backend lt_cpu_backend = {open_cpu, copy, &compute};
