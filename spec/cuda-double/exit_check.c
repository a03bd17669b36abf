/* Fails a process that ends with violations or leaks, whatever its own exit status. */
#include "double.h"

#include <stdio.h>
#include <unistd.h>

__attribute__((destructor)) static void check_at_exit(void) {
  double_lock();
  bool could_release = !call_is_in_forked_child() && injection_lasting_error() == CUDA_SUCCESS;
  bool has_violations = violation_print_report();
  bool has_leaks = could_release && ledger_print_report();
  double_unlock();
  if (!has_violations && !has_leaks) return;
  fflush(NULL);
  _exit(CUDA_DOUBLE_EXIT_STATUS);
}
