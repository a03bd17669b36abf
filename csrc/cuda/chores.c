/* Releases that fall due while their thread is capturing, and must wait for the end of that. */
#include "cuda/graph.h"

#include <stdlib.h>
#include <string.h>

typedef struct chore {
  struct chore *next;
  void (*run)(void *);
  _Alignas(8) char data[];
} chore;

static _Thread_local int captures_on_thread;
static _Thread_local chore *chores;

void lt_after_capture(void (*run)(void *), void *data, size_t size) {
  chore *later = captures_on_thread > 0 ? malloc(sizeof *later + size) : NULL;
  if (!later) {
    run(data);
    return;
  }
  *later = (chore){chores, run};
  memcpy(later->data, data, size);
  chores = later;
}

void lt_chores_postpone(void) { captures_on_thread++; }

void lt_chores_resume(void) {
  captures_on_thread--;
  while (captures_on_thread == 0 && chores) {
    chore *next = chores;
    chores = next->next;
    next->run(next->data);
    free(next);
  }
}
