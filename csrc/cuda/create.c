/* Random and evenly spaced values. */
#include "cuda/compute.h"
#include "cuda/graph.h"
#include "cuda/launch.h"

lt_status lt_cuda_draw(lt_context *ctx, const lt_draw *draw, const lt_tensor *out) {
  lt_storage *generator = NULL;
  if (ctx->capture) LT_TRY(lt_graph_generator(ctx, lt_tensor_device(out), &generator));
  draw_arguments arguments = {*draw, generator ? (uint64_t *)generator->data : NULL,
                              lt_tensor_data(out), lt_tensor_numel(out)};
  return lt_launch_routine(ctx,
                           &(lt_routine){"create", "draw", 2, {draw->distribution, out->dtype}},
                           lt_ceil_div(arguments.count, LT_DRAW_LANES), &arguments,
                           LT_ACCESSES({out->storage, true}, {generator, false}));
}

lt_status lt_cuda_enumerate(lt_context *ctx, const lt_sequence *sequence, const lt_tensor *out) {
  enumerate_arguments arguments = {*sequence, lt_tensor_data(out)};
  return lt_launch_routine(ctx, &(lt_routine){"create", "enumerate", 1, {out->dtype}},
                           sequence->count, &arguments, LT_ACCESSES({out->storage, true}));
}
