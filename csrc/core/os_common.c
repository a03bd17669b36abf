/* The part of os.h and os_files.h that is the same on every system. */
#include "core/os_common.h"

#include "core/os.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_NAME 255

void *lt_tree_add(void **tree, void *item, lt_order *order) {
  void **node = tsearch(item, tree, order);
  return node ? *node : NULL;
}

void *lt_tree_find(void *const *tree, const void *key, lt_order *order) {
  void **node = tfind(key, tree, order);
  return node ? *node : NULL;
}

void lt_tree_remove(void **tree, const void *key, lt_order *order) { tdelete(key, tree, order); }

/* MinGW does not balance its trees, so rising addresses must not come in order. */
static uint64_t scrambled_address(const void *item) {
  return *(const uintptr_t *)item * UINT64_C(0x9E3779B97F4A7C15);
}

int lt_order_by_address(const void *a, const void *b) {
  uint64_t left = scrambled_address(a), right = scrambled_address(b);
  return (left > right) - (left < right);
}

const char *lt_os_file_error(int reason) {
  return reason == LT_NOT_REGULAR  ? "it is a pipe, a socket or a device, not a regular file"
         : reason == LT_ENDS_EARLY ? "the file ended early"
                                   : lt_os_system_error(reason);
}

static bool move_all(const lt_file *file, int64_t offset, lt_bytes bytes, bool writes) {
  while (bytes.size > 0) {
    int64_t moved = lt_os_move_some(file, offset, bytes, writes);
    if (moved <= 0) return fail_with(moved == 0 ? LT_ENDS_EARLY : errno);
    offset += moved;
    bytes = (lt_bytes){bytes.data + moved, bytes.size - (size_t)moved};
  }
  return true;
}

bool lt_os_read_at(const lt_file *file, int64_t offset, lt_bytes bytes) {
  return move_all(file, offset, bytes, false);
}

bool lt_os_write_at(const lt_file *file, int64_t offset, lt_bytes bytes) {
  return move_all(file, offset, bytes, true);
}

static bool read_whole(const lt_file *file, int64_t most, lt_bytes *out) {
  if (file->size > most) return fail_with(EFBIG);
  *out = (lt_bytes){malloc((size_t)lt_max(file->size, 1)), (size_t)file->size};
  if (out->data && lt_os_read_at(file, 0, *out)) return true;
  free(out->data);
  return false;
}

bool lt_os_read_file(const char *path, int64_t most, lt_bytes *out) {
  lt_file file;
  if (!lt_os_open_file(path, false, &file)) return false;
  bool succeeded = read_whole(&file, most, out);
  lt_os_close_file(&file);
  return succeeded;
}

bool lt_set_path(char *path, size_t at, const char *name) {
  size_t size = strlen(name) + 1;
  if (at + size > LT_PATH_SIZE) return fail_with(ENAMETOOLONG);
  memcpy(path + at, name, size);
  return true;
}

size_t lt_folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (size_t)(slash + 1 - path) : 0;
}

bool lt_name_draft(lt_draft *draft) {
  uint64_t tag;
  if (!lt_os_random(&tag, sizeof tag)) tag = (uint64_t)lt_os_nanoseconds();
  char ending[18];
  snprintf(ending, sizeof ending, ".%016" PRIx64, tag);
  size_t kept = strlen(draft->path), folder = lt_folder_length(draft->path);
  if (kept > folder + LONGEST_NAME - strlen(ending)) kept = folder + LONGEST_NAME - strlen(ending);
  while (kept > folder && (draft->path[kept] & 0xC0) == 0x80) kept--; /* cut no character in two */
  return lt_set_path(draft->temporary, 0, draft->path) &&
         lt_set_path(draft->temporary, kept, ending);
}

bool lt_os_replace_file(const char *path, const lt_bytes *parts, int count, bool is_private) {
  int64_t size = 0, offset = 0;
  for (int i = 0; i < count; i++) size += (int64_t)parts[i].size;
  lt_draft draft;
  if (!lt_set_path(draft.path, 0, path) || !lt_os_open_draft(&draft, size, is_private))
    return false;
  for (int i = 0; i < count; offset += (int64_t)parts[i++].size) {
    if (lt_os_write_at(&draft.file, offset, parts[i])) continue;
    lt_os_discard_draft(&draft);
    return false;
  }
  return lt_os_commit_draft(&draft, false);
}
