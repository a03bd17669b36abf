#include "core/os_files.h"

#include "core/os.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail_with(int reason) {
  errno = reason;
  return false;
}

static bool move_all(int file, lt_bytes bytes, bool writes) {
  for (size_t done = 0; done < bytes.size;) {
    size_t left = bytes.size - done;
    ssize_t moved =
        writes ? write(file, bytes.data + done, left) : read(file, bytes.data + done, left);
    if (moved > 0) done += (size_t)moved;
    else if (moved == 0) return fail_with(EIO);
    else if (errno != EINTR) return false;
  }
  return true;
}

static bool read_whole(int file, int64_t most, lt_bytes *out) {
  struct stat info;
  if (fstat(file, &info) != 0) return false;
  if (!S_ISREG(info.st_mode)) return fail_with(S_ISDIR(info.st_mode) ? EISDIR : EINVAL);
  if (info.st_size > most) return fail_with(EFBIG);
  *out = (lt_bytes){malloc((size_t)lt_max(info.st_size, 1)), (size_t)info.st_size};
  if (out->data && move_all(file, *out, false)) return true;
  free(out->data);
  return false;
}

bool lt_os_read_file(const char *path, int64_t most, lt_bytes *out) {
  /* Opening a pipe would otherwise wait for a writer. */
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (file < 0) return false;
  bool succeeded = read_whole(file, most, out);
  close(file);
  return succeeded;
}

/* Writing past the limit raises a signal that ends the process. */
static bool is_within_size_limit(const lt_bytes *parts, int count) {
  size_t size = 0;
  for (int i = 0; i < count; i++) size += parts[i].size;
  struct rlimit limit;
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
}

bool lt_os_replace_file(const char *path, const lt_bytes *parts, int count, bool is_private) {
  if (!is_within_size_limit(parts, count)) return fail_with(EFBIG);
  uint64_t tag;
  if (!lt_os_random(&tag, sizeof tag)) tag = (uint64_t)lt_os_nanoseconds();
  char temporary[PATH_MAX];
  if (snprintf(temporary, sizeof temporary, "%s.%016" PRIx64, path, tag) >= PATH_MAX) {
    return fail_with(ENAMETOOLONG);
  }
  int file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, is_private ? 0600 : 0666);
  if (file < 0) return false;
  bool is_written = true;
  for (int i = 0; i < count && is_written; i++) is_written = move_all(file, parts[i], true);
  if (close(file) == 0 && is_written && rename(temporary, path) == 0) return true;
  int reason = errno;
  unlink(temporary);
  return fail_with(reason);
}

bool lt_os_remove_file(const char *path) { return unlink(path) == 0; }

static bool make_folder(const char *path) { return mkdir(path, 0700) == 0 || errno == EEXIST; }

bool lt_os_make_folders(const char *path) {
  if (make_folder(path)) return true;
  char above[PATH_MAX];
  if (errno != ENOENT || snprintf(above, sizeof above, "%s", path) >= PATH_MAX) return false;
  for (char *slash = above; *slash && (slash = strchr(slash + 1, '/'));) {
    *slash = '\0';
    make_folder(above);
    *slash = '/';
  }
  return make_folder(path);
}

bool lt_os_list_files(const char *folder, void (*visit)(const lt_file_info *, void *), void *user) {
  DIR *listing = opendir(folder);
  if (!listing) return false;
  for (struct dirent *entry; (entry = readdir(listing));) {
    struct stat info;
    if (fstatat(dirfd(listing), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) != 0) continue;
    if (!S_ISREG(info.st_mode)) continue;
    visit(&(lt_file_info){entry->d_name, info.st_size, info.st_mtime}, user);
  }
  closedir(listing);
  return true;
}

const char *lt_os_path_variable(const char *name) {
  const char *value = secure_getenv(name);
  return value && *value ? value : NULL;
}
