/* Handles are numbers that look like pointers, and fault when followed. */
#include "double.h"

enum { FIRST_HANDLE = 0x100, HANDLE_STEP = 8 };

typedef struct {
  handle_kind kind;
  void *object; /* NULL once closed */
} slot;

static slot *slots;
static size_t slot_count, slot_capacity;

static size_t index_of(const void *handle) {
  return ((uintptr_t)handle - FIRST_HANDLE) / HANDLE_STEP;
}

void *handle_open(handle_kind kind, void *object) {
  slots = heap_grow(slots, &slot_capacity, slot_count, sizeof *slots);
  slots[slot_count] = (slot){kind, object};
  return (void *)(FIRST_HANDLE + HANDLE_STEP * slot_count++);
}

void *handle_object(handle_kind kind, const void *handle) {
  size_t index = index_of(handle);
  if ((uintptr_t)handle % HANDLE_STEP != 0 || index >= slot_count) return NULL;
  return slots[index].kind == kind ? slots[index].object : NULL;
}

void handle_close(const void *handle) { slots[index_of(handle)].object = NULL; }
