/* Work that was submitted and has not run: a graph whose edges all point to earlier operations.
 * Where the graph leaves a choice, the latest operation runs first, so that a missing dependency
 * shows as wrong data. */
#include "double.h"

#include <stdlib.h>

/* A real driver also blocks a caller that runs too far ahead. */
enum { MAX_PENDING = 16384, MAX_HELD_BYTES = 256 << 20 };

typedef struct operation {
  ticket number;
  const context *owner;
  stream_kind submitted_to;
  ticket *after; /* ascending */
  size_t after_count, after_capacity;
  void (*run)(void *arguments); /* NULL for a mark */
  void *arguments;
  size_t size, *users;
  bool is_done;
  struct operation *waiter; /* links the stack of run_with_dependencies */
  size_t use_count;
  block *uses[];
} operation;

static operation **pending; /* by ascending number */
static size_t pending_count, pending_capacity;
static size_t work_count, held_bytes;
static ticket last_number;

static size_t first_index_from(ticket number) {
  size_t low = 0, high = pending_count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (pending[middle]->number < number) low = middle + 1;
    else high = middle;
  }
  return low;
}

static operation *find_pending(ticket number) {
  size_t index = first_index_from(number);
  if (index == pending_count) return NULL;
  return pending[index]->number == number && !pending[index]->is_done ? pending[index] : NULL;
}

/* Forgets the complete dependencies that it passes. */
static operation *latest_dependency(operation *op) {
  for (; op->after_count > 0; op->after_count--) {
    operation *dependency = find_pending(op->after[op->after_count - 1]);
    if (dependency) return dependency;
  }
  return NULL;
}

static void finish(operation *op) {
  for (size_t i = 0; i < op->use_count; i++) op->uses[i]->queued_uses--;
  if (op->run) work_count--;
  if (op->users) --*op->users;
  held_bytes -= op->size;
  op->is_done = true;
}

/* Iterative, as a chain of dependencies is as long as the queue. */
static void run_with_dependencies(operation *op) {
  if (op->is_done) return;
  op->waiter = NULL;
  while (op) {
    operation *dependency = latest_dependency(op);
    if (dependency) {
      dependency->waiter = op;
      op = dependency;
      continue;
    }
    if (op->run && injection_lasting_error() == CUDA_SUCCESS) op->run(op->arguments);
    finish(op);
    op = op->waiter;
  }
}

static void free_operation(operation *op) {
  free(op->after);
  free(op->arguments);
  free(op);
}

/* A mark does nothing, so it is reached as soon as the work before it is complete. */
static void sweep(void) {
  for (size_t i = 0; i < pending_count; i++)
    if (!pending[i]->run && !latest_dependency(pending[i])) pending[i]->is_done = true;
  size_t kept = 0;
  for (size_t i = 0; i < pending_count; i++) {
    if (pending[i]->is_done) free_operation(pending[i]);
    else pending[kept++] = pending[i];
  }
  pending_count = kept;
}

static void limit_backlog(void) {
  while (pending_count >= MAX_PENDING || held_bytes > MAX_HELD_BYTES) {
    for (size_t i = (pending_count + 1) / 2; i-- > 0;) run_with_dependencies(pending[i]);
    sweep();
  }
}

static void depend_on(operation *op, ticket number) {
  if (!find_pending(number)) return;
  op->after = heap_grow(op->after, &op->after_capacity, op->after_count, sizeof *op->after);
  size_t place = op->after_count++;
  for (; place > 0 && op->after[place - 1] > number; place--)
    op->after[place] = op->after[place - 1];
  op->after[place] = number;
}

static void order_in_stream(operation *op, const stream *target) {
  depend_on(op, target->last);
  if (target->kind == STREAM_BLOCKING) depend_on(op, op->owner->legacy_stream.last);
  if (target->kind != STREAM_LEGACY) return;
  /* Found among the operations, since a destroyed stream's work still counts. */
  for (size_t i = first_index_from(target->last); i < pending_count; i++)
    if (pending[i]->owner == op->owner && pending[i]->submitted_to == STREAM_BLOCKING)
      depend_on(op, pending[i]->number);
}

static operation *new_operation(const stream *target, size_t use_count) {
  operation *op = heap_zeroed(sizeof *op + use_count * sizeof(block *));
  op->owner = target->resource.owner;
  op->submitted_to = target->kind;
  op->use_count = use_count;
  order_in_stream(op, target);
  return op;
}

static ticket append(stream *target, operation *op) {
  op->number = target->last = ++last_number;
  pending = heap_grow(pending, &pending_capacity, pending_count, sizeof(operation *));
  pending[pending_count++] = op;
  return op->number;
}

ticket queue_submit(stream *target, const work *job) {
  limit_backlog();
  operation *op = new_operation(target, job->use_count);
  op->run = job->run;
  op->arguments = job->arguments;
  op->size = job->size;
  op->users = job->users;
  if (op->users) ++*op->users;
  for (size_t i = 0; i < job->use_count; i++) {
    op->uses[i] = job->uses[i];
    op->uses[i]->queued_uses++;
  }
  work_count++;
  held_bytes += job->size;
  return append(target, op);
}

ticket queue_mark(stream *target, ticket also_after) {
  limit_backlog();
  operation *op = new_operation(target, 0);
  depend_on(op, also_after);
  if (op->after_count > 0) return append(target, op);
  free_operation(op);
  return 0;
}

ticket queue_tail(stream *target) {
  if (target->kind != STREAM_LEGACY) return target->last;
  for (size_t i = first_index_from(target->last); i < pending_count; i++)
    if (pending[i]->owner == target->resource.owner && pending[i]->submitted_to == STREAM_BLOCKING)
      return queue_mark(target, 0);
  return target->last;
}

bool queue_is_pending(ticket asked) { return find_pending(asked) != NULL; }

CUresult queue_run(ticket goal) {
  operation *op = find_pending(goal);
  if (op) {
    run_with_dependencies(op);
    sweep();
  }
  return injection_lasting_error();
}

CUresult queue_run_context(const context *owner) {
  for (size_t i = pending_count; i-- > 0;)
    if (pending[i]->owner == owner) run_with_dependencies(pending[i]);
  sweep();
  return injection_lasting_error();
}

CUresult queue_poll(ticket goal, unsigned *polls) {
  if (find_pending(goal) && ++*polls <= CUDA_DOUBLE_POLLS) return CUDA_ERROR_NOT_READY;
  *polls = 0;
  return queue_run(goal);
}

void queue_discard(void) {
  for (size_t i = 0; i < pending_count; i++) finish(pending[i]);
  sweep();
}

size_t cuda_double_queued(void) {
  double_lock();
  size_t count = work_count;
  double_unlock();
  return count;
}
