/* What luatensor asks of the file system. A function that gives false leaves the reason in errno.
 */
#ifndef LT_OS_FILES_H
#define LT_OS_FILES_H

#include "core/common.h"

#include <stdio.h>

typedef struct lt_bytes {
  char *data;
  size_t size;
} lt_bytes;

typedef struct lt_file {
#if defined(_WIN32)
  void *handle;
#else
  int descriptor;
#endif
  int64_t size; /* when it was opened */
} lt_file;

/* Words for a reason that a function here left. */
const char *lt_os_file_error(int reason);

/* Opens a regular file, and nothing else. */
bool lt_os_open_file(const char *path, bool is_writable, lt_file *out);

/* Likewise for writing. A file that is missing or empty is first filled with `size` zeros. */
bool lt_os_open_or_make_file(const char *path, int64_t size, lt_file *out);

/* Keeps errno. */
void lt_os_close_file(const lt_file *file);

/* These move all the bytes, and may run on several threads at once. */
bool lt_os_read_at(const lt_file *file, int64_t offset, lt_bytes bytes);
bool lt_os_write_at(const lt_file *file, int64_t offset, lt_bytes bytes);

/* Maps bytes from a multiple of lt_os_mapping_unit(). They outlast the file's closing. Writes stay
 * in this process unless `is_shared`. NULL on failure. */
void *lt_os_map_file(const lt_file *file, int64_t offset, int64_t nbytes, bool is_shared,
                     bool is_readonly);
void lt_os_unmap_file(void *data, int64_t nbytes);
int64_t lt_os_mapping_unit(void);

#define LT_PATH_SIZE 4096

/* A new file that will take the place of another. Readers see the old one or the whole new one.
 * Until then it lies beside that, under a name that starts alike. */
typedef struct lt_draft {
  lt_file file;
  char path[LT_PATH_SIZE], temporary[LT_PATH_SIZE];
} lt_draft;

/* Treats `path` as writing to it would: follows links, needs the right to write, and keeps the
 * permissions. Refuses to replace anything but a regular file. */
bool lt_os_begin_draft(const char *path, int64_t size, lt_draft *out);

/* Each of these ends a draft. If `syncs`, its bytes reach the disk before it gets its name. */
bool lt_os_commit_draft(const lt_draft *draft, bool syncs);
void lt_os_discard_draft(const lt_draft *draft);

/* Collects what is written. Closing sets `out`, with a zero byte after it, and gives whether all
 * arrived. The caller frees the data either way. */
FILE *lt_os_open_stream(lt_bytes *out);
bool lt_os_close_stream(FILE *stream, lt_bytes *out);

/* Reads a regular file of at most `most` bytes. The caller frees the data. */
bool lt_os_read_file(const char *path, int64_t most, lt_bytes *out);

/* Writes the parts in a row through a draft, which replaces whatever has that name. */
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

/* Where this user's programs keep caches, in LT_PATH_SIZE bytes. */
bool lt_os_cache_folder(char *out);

#endif
