/* Releases that fall due while their thread is capturing, and must wait for the end of that. */
#include "cuda/graph.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct chore {
  struct chore *next;
  void (*run)(void *);
  atomic_bool *is_taken; /* that of its place in the reserve, if it has one */
  _Alignas(8) char data[];
} chore;

static _Thread_local int captures_on_thread;
static _Thread_local chore *chores;

/* A release cannot be refused, so it must be able to wait when there is no memory. */
static struct {
  atomic_bool is_taken;
  _Alignas(chore) char room[sizeof(chore) + 32];
} reserve[256];

static chore *new_chore(size_t size) {
  chore *fresh = malloc(size);
  if (fresh) fresh->is_taken = NULL;
  for (int i = 0; !fresh && size <= sizeof reserve->room && i < LT_COUNT(reserve); i++) {
    if (atomic_exchange(&reserve[i].is_taken, true)) continue;
    fresh = (chore *)reserve[i].room;
    fresh->is_taken = &reserve[i].is_taken;
  }
  return fresh;
}

void lt_after_capture(void (*run)(void *), void *data, size_t size) {
  if (captures_on_thread == 0) {
    run(data);
    return;
  }
  chore *later = new_chore(sizeof *later + size);
  if (!later) return; /* this leaks, but running it now would spoil the capture as well */
  later->next = chores;
  later->run = run;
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
    if (next->is_taken) *next->is_taken = false;
    else free(next);
  }
}
