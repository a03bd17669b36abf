/* Running a matrix product, with no more precision than its caller insisted on. */
#include "blas.h"

#include <stdlib.h>
#include <string.h>

/* As much of the workspace is overwritten as shows that it must hold nothing else. */
enum { SCRIBBLE_SIZE = 4096 };

size_t matrix_offset(const matrix *within, size_t batch, size_t row, size_t column) {
  return (batch * within->batch_step + row * within->row_step + column * within->column_step) *
         number_size(within->format);
}

static unsigned char *bytes_of(const device_range *range) {
  return device_memory_bytes(range->memory, range->address, range->size);
}

/* Row by row, or column by column. Nothing for a matrix that the product does not read. */
static double *unpack(const matrix *from, size_t batch, bool by_rows, number_format precision) {
  if (!from->range.memory) return NULL;
  const unsigned char *bytes = bytes_of(&from->range);
  double *values = heap_zeroed(from->rows * from->columns * sizeof *values);
  for (size_t row = 0; row < from->rows; row++)
    for (size_t column = 0; column < from->columns; column++)
      values[by_rows ? row * from->columns + column : column * from->rows + row] = number_round(
          precision, number_load(from->format, bytes + matrix_offset(from, batch, row, column)));
  return values;
}

static double dot(const double *a, const double *b, size_t count, number_format precision) {
  double sum = 0;
  for (size_t i = 0; i < count; i++) sum = number_round(precision, sum + a[i] * b[i]);
  return sum;
}

static void multiply(const product *job, size_t batch) {
  double *a = unpack(&job->a, batch, true, job->input_precision);
  double *b = unpack(&job->b, batch, false, job->input_precision);
  unsigned char *c = bytes_of(&job->c.range);
  size_t depth = job->a.columns;
  for (size_t column = 0; column < job->c.columns; column++) {
    for (size_t row = 0; row < job->c.rows; row++) {
      unsigned char *element = c + matrix_offset(&job->c, batch, row, column);
      double value = 0;
      if (a && b)
        value = job->alpha * dot(a + row * depth, b + column * depth, depth, job->sum_precision);
      if (job->beta != 0) value += job->beta * number_load(job->c.format, element);
      number_store(job->c.format, element, number_round(job->scale_precision, value));
    }
  }
  free(a);
  free(b);
}

void product_run(void *arguments) {
  const product *job = arguments;
  device_range scribbled = job->workspace;
  if (scribbled.size > SCRIBBLE_SIZE) scribbled.size = SCRIBBLE_SIZE;
  if (scribbled.memory) memset(bytes_of(&scribbled), CUDA_DOUBLE_POISON, scribbled.size);
  for (size_t batch = 0; batch < job->batches; batch++) multiply(job, batch);
}
