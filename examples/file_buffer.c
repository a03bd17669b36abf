/* A C library that knows nothing of Lua: it allocates a buffer and fills it from a file. */
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int live_buffers;

/* Gives NULL and a reason on failure. The caller passes the result to file_buffer_free. */
uint8_t *file_buffer_load(const char *path, size_t *size, const char **reason) {
  FILE *file = fopen(path, "rb");
  uint8_t *buffer = NULL;
  *size = 0;
  /* Read to the end, since pipes and /proc do not know their size. */
  for (size_t capacity = 1 << 16; file && !feof(file) && !ferror(file); capacity *= 2) {
    uint8_t *larger = realloc(buffer, capacity);
    if (!larger) break;
    buffer = larger;
    *size += fread(buffer + *size, 1, capacity - *size, file);
  }
  *reason = file && feof(file) ? NULL : strerror(errno);
  if (file) fclose(file);
  if (*reason) {
    free(buffer);
    return NULL;
  }
  live_buffers++;
  return buffer;
}

void file_buffer_free(uint8_t *buffer) {
  live_buffers--;
  free(buffer);
}

int file_buffer_count(void) { return live_buffers; }
