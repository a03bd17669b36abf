/* Failures on request, and the errors that last. */
#include "capture.h"

typedef struct {
  entry_point entry;
  CUresult code;
  uint64_t skip;
  int64_t times; /* negative: without end */
} injection;

static injection injections[16];
static size_t injection_count;
static bool has_fired;
static CUresult lasting_error;

static CUresult fire(injection *due) {
  if (due->times > 0) due->times--;
  has_fired = true;
  if (error_is_sticky(due->code) || due->code == CUDA_ERROR_DEINITIALIZED) {
    lasting_error = due->code;
    queue_discard();
  }
  return due->code;
}

CUresult injection_apply(entry_point entry, requirement needs) {
  requirement affected = lasting_error == CUDA_ERROR_DEINITIALIZED ? NEEDS_DRIVER : NEEDS_HEALTH;
  if (lasting_error != CUDA_SUCCESS && needs >= affected) return lasting_error;
  for (size_t i = 0; i < injection_count; i++) {
    injection *next = &injections[i];
    bool matches = next->entry == entry || (next->entry == ENTRY_ANY && needs != NEEDS_NOTHING);
    if (!matches || next->times == 0) continue;
    if (next->skip == 0) return fire(next);
    next->skip--;
  }
  return CUDA_SUCCESS;
}

CUresult injection_lasting_error(void) { return lasting_error; }

void injection_start_lasting_error(CUresult code) { lasting_error = code; }

bool injection_is_aimed(entry_point entry, CUresult code) {
  for (size_t i = 0; i < injection_count; i++)
    if (injections[i].entry == entry && injections[i].code == code) return true;
  return false;
}

bool cuda_double_inject(const char *name, int code, uint64_t skip, int64_t times) {
  entry_point entry = entry_point_named(name);
  if (entry == ENTRY_UNKNOWN || code == CUDA_SUCCESS || times == 0) return false;
  double_lock();
  bool has_room = injection_count < COUNT_OF(injections);
  if (has_room) injections[injection_count++] = (injection){entry, (CUresult)code, skip, times};
  double_unlock();
  return has_room;
}

bool cuda_double_injection_fired(void) {
  double_lock();
  bool fired = has_fired;
  double_unlock();
  return fired;
}

bool cuda_double_clear_injections(void) {
  double_lock();
  bool fired = has_fired;
  if (lasting_error != CUDA_SUCCESS) {
    queue_discard();
    capture_abandon_all();
    ledger_excuse_live();
  }
  lasting_error = CUDA_SUCCESS;
  injection_count = 0;
  has_fired = false;
  double_unlock();
  return fired;
}
