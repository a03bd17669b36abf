/* What luatensor asks of the file system. A function that gives false leaves the reason in errno.
 */
#ifndef LT_OS_FILES_H
#define LT_OS_FILES_H

#include "core/common.h"

typedef struct lt_bytes {
  char *data;
  size_t size;
} lt_bytes;

/* Reads a regular file of at most `most` bytes. The caller frees the data. */
bool lt_os_read_file(const char *path, int64_t most, lt_bytes *out);

/* Writes the parts in a row. Readers see the old file or the whole new one. Until then it has a
 * name that starts with `path`. */
bool lt_os_replace_file(const char *path, const lt_bytes *parts, int count, bool is_private);

bool lt_os_remove_file(const char *path);

/* Makes a folder and those above it, where missing, for this user alone. */
bool lt_os_make_folders(const char *path);

typedef struct lt_file_info {
  const char *name;
  int64_t size, written_at; /* in bytes and seconds */
} lt_file_info;

/* Calls `visit` for each regular file in a folder. */
bool lt_os_list_files(const char *folder, void (*visit)(const lt_file_info *, void *), void *user);

/* A path from the environment. NULL if unset or empty, or if the process has more rights than the
 * user who set it. */
const char *lt_os_path_variable(const char *name);

#endif
