/* Messages, contexts, and the host's streams and threads. */
#include "api/api.h"

#include "core/backend.h"
#include "core/os.h"
#include "core/streams.h"
#include "cpu/cpu.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char message[sizeof((lt_context *)NULL)->message + 64];

const char *luatensor_version(void) { return LT_VERSION; }
const char *luatensor_message(void) { return message; }

void lta_set_message(const char *function, const char *format, ...) {
  size_t used = (size_t)snprintf(message, sizeof message, "%s: ", function);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message + used, sizeof message - used, format, arguments);
  va_end(arguments);
}

void lta_keep_code(void (*code)(void)) {
  static _Atomic uintptr_t kept[61];
  uintptr_t address = (uintptr_t)code;
  _Atomic uintptr_t *slot = &kept[address % LT_COUNT(kept)];
  if (!address || *slot == address) return;
  lt_os_keep_library_of((const void *)address);
  *slot = address;
}

lt_status lta_read_device(lt_context *ctx, luatensor_device device, lt_device *out) {
  if (device < LUATENSOR_CPU || device >= LUATENSOR_CUDA(LT_MAX_GPUS)) {
    return lt_refuse(ctx,
                     "unknown device %d: expected LUATENSOR_CPU, or LUATENSOR_CUDA(n) with n from "
                     "0 to %d",
                     device, LT_MAX_GPUS - 1);
  }
  *out = device + LT_CPU;
  return LT_OK;
}

lt_status luatensor_open_context(luatensor_context **out) {
  LTA_NEED_RESULT(out);
  lt_context *ctx = malloc(sizeof *ctx);
  if (!ctx) return lta_fail(LT_ERROR_MEMORY, "out of memory on cpu: cannot allocate a context");
  lt_context_open(ctx);
  ctx->is_hosts = true;
  *out = ctx;
  return LT_OK;
}

lt_status luatensor_close_context(luatensor_context *ctx) {
  if (!ctx) return LT_OK;
  if (!ctx->is_hosts) return lta_fail(LT_ERROR_ARGUMENT, "the context belongs to a Lua state");
  lt_context_close(ctx);
  free(ctx);
  return LT_OK;
}

static lt_status read_gpu(lt_context *ctx, luatensor_device device, lt_device *out) {
  LT_TRY(lta_read_device(ctx, device, out));
  return *out == LT_CPU ? lt_refuse(ctx, "the cpu has no streams") : LT_OK;
}

lt_status luatensor_set_stream(luatensor_context *ctx, luatensor_device device, void *stream) {
  LTA_NEED(ctx);
  lt_device gpu;
  LTA_TRY(ctx, read_gpu(ctx, device, &gpu));
  if (!ctx->is_open) return lta_fail(LT_ERROR_STATE, "the Lua state is closing");
  lt_stream borrowed;
  LTA_TRY(ctx, lt_stream_borrow(ctx, gpu, stream, &borrowed));
  lt_status status = lt_stream_check(ctx, borrowed);
  if (status == LT_OK) lt_context_set_host_stream(ctx, gpu, borrowed);
  else lt_stream_close(borrowed, true);
  LTA_TRY(ctx, status);
  return LT_OK;
}

lt_status luatensor_get_stream(luatensor_context *ctx, luatensor_device device, void **out) {
  LTA_NEED_RESULT(out);
  LTA_NEED(ctx);
  lt_device gpu;
  lt_stream current;
  LTA_TRY(ctx, read_gpu(ctx, device, &gpu));
  LTA_TRY(ctx, lt_stream_current(ctx, gpu, &current));
  LTA_TRY(ctx, lt_stream_handle(ctx, current, out));
  return LT_OK;
}

lt_status luatensor_set_parallel_for(luatensor_parallel_for *run, void *user, int threads) {
  if (threads < 0 || threads > LT_MAX_THREADS) {
    return lta_fail(LT_ERROR_ARGUMENT, "the number of threads must be from 0 to %d, got %d",
                    LT_MAX_THREADS, threads);
  }
  lt_os_init();
  lta_keep_code((void (*)(void))run);
  lt_set_host_threads(run, user);
  lt_set_thread_count(threads);
  return LT_OK;
}
