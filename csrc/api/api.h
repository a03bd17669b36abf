/* What the functions of luatensor.h and luatensor_lua.h share: their handle, and how they fail. */
#ifndef LTA_API_H
#define LTA_API_H

#include "core/tensor.h"
#include "luatensor.h"

struct luatensor_tensor {
  lt_tensor tensor; /* with a reference to its storage */
  bool is_exported;
};

/* A handle with no storage yet. It gets one, or goes to luatensor_release. */
lt_status lta_new_handle(lt_context *ctx, luatensor_tensor **out);

/* On failure releases the handle, and otherwise gives it to the caller. Gives `status` back. */
lt_status lta_deliver(lt_context *ctx, lt_status status, luatensor_tensor *handle,
                      luatensor_tensor **out);

/* Sets the thread's message to "function: text". */
void lta_set_message(const char *function, const char *format, ...) LT_PRINTF(2)
    __attribute__((cold));

/* These three are for the public function itself, whose name they report. */
#define lta_fail(status, ...) (lta_set_message(__func__, __VA_ARGS__), status)

#define LTA_NEED(pointer)                                                                          \
  do {                                                                                             \
    if (!(pointer)) return lta_fail(LT_ERROR_ARGUMENT, #pointer " is NULL");                       \
  } while (0)

#define LTA_TRY(ctx, call)                                                                         \
  do {                                                                                             \
    lt_status tried = (call);                                                                      \
    if (tried != LT_OK) return lta_fail(tried, "%s", (ctx)->message);                              \
  } while (0)

/* Clears the result first, so that it is safe to release whatever happens. */
#define LTA_NEED_RESULT(out)                                                                       \
  do {                                                                                             \
    LTA_NEED(out);                                                                                 \
    *(out) = 0;                                                                                    \
  } while (0)

static inline luatensor_device lta_public_device(lt_device device) { return device - LT_CPU; }
lt_status lta_read_device(lt_context *ctx, luatensor_device device, lt_device *out);

/* Checks a layout, and gives `t` all of it but a storage. */
lt_status lta_read_layout(lt_context *ctx, const luatensor_layout *layout, lt_tensor *t);

/* Gives such a `t` a storage over the host's memory, with one reference. */
lt_status lta_wrap(lt_context *ctx, const luatensor_layout *layout, void *data,
                   luatensor_deleter *deleter, void *user, lt_tensor *t);

/* Keeps a callback's library loaded, since Lua unloads modules as it closes. Quick when repeated.
 */
void lta_keep_code(void (*code)(void));

/* Says what differs. */
lt_status lta_check_constraints(lt_context *ctx, const lt_tensor *t,
                                const luatensor_constraints *wanted);

#endif
