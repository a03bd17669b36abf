#include "core/os_files.h"

#include "core/os.h"
#include "core/os_common.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_LINKS 40

/* From here on a file is written faster into space that it has been given in one piece. */
#define RESERVE_FROM (16 * LT_MIB)

const char *lt_os_system_error(int reason) { return strerror(reason); }

static bool is_regular(const struct stat *info) {
  return S_ISREG(info->st_mode) || fail_with(S_ISDIR(info->st_mode) ? EISDIR : LT_NOT_REGULAR);
}

void lt_os_close_file(const lt_file *file) {
  int reason = errno;
  close(file->descriptor);
  errno = reason;
}

static bool open_regular(const char *path, int flags, mode_t mode, lt_file *out) {
  /* Opening a pipe would otherwise wait for a writer. */
  out->descriptor = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, mode);
  if (out->descriptor < 0) return false;
  struct stat info;
  if (fstat(out->descriptor, &info) != 0 || !is_regular(&info)) {
    lt_os_close_file(out);
    return false;
  }
  out->size = info.st_size;
  return true;
}

bool lt_os_open_file(const char *path, bool is_writable, lt_file *out) {
  return open_regular(path, is_writable ? O_RDWR : O_RDONLY, 0, out);
}

static bool abandon(const lt_file *file, const char *path_to_remove) {
  int reason = errno;
  if (file) close(file->descriptor);
  if (path_to_remove) unlink(path_to_remove);
  return fail_with(reason);
}

/* Writing past the limit raises a signal that ends the process. */
static bool is_within_size_limit(int64_t size) {
  struct rlimit limit;
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || (rlim_t)size <= limit.rlim_cur || fail_with(EFBIG);
}

/* Gives disk space to the bytes, and changes none of them. */
static bool reserve(const lt_file *file, int64_t offset, int64_t nbytes) {
  if (!is_within_size_limit(offset + nbytes)) return false;
  int reason;
  do {
    reason = posix_fallocate(file->descriptor, offset, nbytes);
  } while (reason == EINTR);
  return reason == 0 || fail_with(reason);
}

bool lt_os_open_or_make_file(const char *path, int64_t size, lt_file *out) {
  bool is_new = open_regular(path, O_RDWR | O_CREAT | O_EXCL, 0666, out);
  if (!is_new && (errno != EEXIST || !lt_os_open_file(path, true, out))) return false;
  if (out->size > 0 || size == 0) return true;
  out->size = size;
  /* The last byte first, so that a process that does the same never sees a part of the size. */
  if (reserve(out, size - 1, 1) && reserve(out, 0, size)) return true;
  int reason = errno;
  if (ftruncate(out->descriptor, 0) == 0) errno = reason;
  return abandon(out, is_new ? path : NULL);
}

int64_t lt_os_move_some(const lt_file *file, int64_t offset, lt_bytes bytes, bool writes) {
  ssize_t moved;
  do {
    moved = writes ? pwrite(file->descriptor, bytes.data, bytes.size, offset)
                   : pread(file->descriptor, bytes.data, bytes.size, offset);
  } while (moved < 0 && errno == EINTR);
  return moved;
}

void *lt_os_map_file(const lt_file *file, int64_t offset, int64_t nbytes, bool is_shared,
                     bool is_readonly) {
  /* On a full disk, a write into a hole would raise a signal. */
  if (is_shared && !is_readonly && !reserve(file, offset, nbytes)) return NULL;
  /* MAP_NORESERVE lets a file be larger than memory. */
  void *data = mmap(NULL, (size_t)nbytes, PROT_READ | (is_readonly ? 0 : PROT_WRITE),
                    is_shared ? MAP_SHARED : MAP_PRIVATE | MAP_NORESERVE, file->descriptor, offset);
  return data == MAP_FAILED ? NULL : data;
}

void lt_os_unmap_file(void *data, int64_t nbytes) { lt_os_unmap(data, nbytes); }
int64_t lt_os_mapping_unit(void) { return lt_os_page_size(); }

FILE *lt_os_open_stream(lt_bytes *out) { return open_memstream(&out->data, &out->size); }

bool lt_os_close_stream(FILE *stream, lt_bytes *out) {
  bool is_whole = !ferror(stream);
  return fclose(stream) == 0 && is_whole && out->data;
}

/* Unlike realpath, this follows a link to a file that is yet to be made. */
static bool follow_links(char *path) {
  for (int followed = 0; followed < MOST_LINKS; followed++) {
    char target[LT_PATH_SIZE];
    ssize_t length = readlink(path, target, sizeof target - 1);
    if (length < 0) return errno == EINVAL || errno == ENOENT;
    target[length] = '\0';
    if (!lt_set_path(path, target[0] == '/' ? 0 : lt_folder_length(path), target)) return false;
  }
  return fail_with(ELOOP);
}

bool lt_os_open_draft(lt_draft *draft, int64_t size, bool is_private) {
  mode_t mode = is_private ? 0600 : 0666;
  return is_within_size_limit(size) && lt_name_draft(draft) &&
         open_regular(draft->temporary, O_WRONLY | O_CREAT | O_EXCL, mode, &draft->file);
}

/* Only root can give a file away, and some file systems have no permissions. What is refused here
 * leaves the draft more private than the old file, never less. */
static void copy_permissions(int file, const struct stat *old) {
  bool keeps_group =
      fchown(file, old->st_uid, old->st_gid) == 0 || fchown(file, (uid_t)-1, old->st_gid) == 0;
  fchmod(file, old->st_mode & (keeps_group ? 0777 : 0707));
}

bool lt_os_begin_draft(const char *path, int64_t size, lt_draft *out) {
  /* The system goes first, since it has rules about which links may be followed. */
  struct stat old;
  bool exists = stat(path, &old) == 0;
  if (!exists && errno != ENOENT) return false;
  if (exists && (!is_regular(&old) || faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0)) {
    return false;
  }
  if (!lt_set_path(out->path, 0, path) || !follow_links(out->path)) return false;
  if (!lt_os_open_draft(out, size, exists)) return false;
  if (exists) copy_permissions(out->file.descriptor, &old);
  /* Only a hint, which posix_fallocate would imitate slowly where it is not understood. */
  bool is_refused = size >= RESERVE_FROM && fallocate(out->file.descriptor, 0, 0, size) != 0 &&
                    (errno == ENOSPC || errno == EDQUOT || errno == EFBIG);
  return !is_refused || abandon(&out->file, out->temporary);
}

bool lt_os_commit_draft(const lt_draft *draft, bool syncs) {
  if (syncs && fsync(draft->file.descriptor) != 0) return abandon(&draft->file, draft->temporary);
  if (close(draft->file.descriptor) == 0 && rename(draft->temporary, draft->path) == 0) return true;
  return abandon(NULL, draft->temporary);
}

void lt_os_discard_draft(const lt_draft *draft) { abandon(&draft->file, draft->temporary); }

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

bool lt_os_cache_folder(char *out) {
  /* The XDG specification has a relative path ignored. */
  const char *caches = lt_os_path_variable("XDG_CACHE_HOME"), *home = lt_os_path_variable("HOME");
  if (caches && caches[0] == '/') return lt_set_path(out, 0, caches);
  return home && lt_set_path(out, 0, home) && lt_set_path(out, strlen(out), "/.cache");
}
