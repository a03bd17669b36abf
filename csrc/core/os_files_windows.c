#include "core/os_windows.h"

#include <stdlib.h>
#include <string.h>

#define SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)
#define MOST_AT_ONCE (64 * LT_MIB)

void lt_os_close_file(const lt_file *file) { CloseHandle(file->handle); }

static bool is_regular(lt_file *file) {
  if (GetFileType(file->handle) != FILE_TYPE_DISK) return fail_with(LT_NOT_REGULAR);
  BY_HANDLE_FILE_INFORMATION info;
  if (!GetFileInformationByHandle(file->handle, &info)) return lt_fail_as_windows_says();
  file->size = (int64_t)info.nFileSizeHigh << 32 | info.nFileSizeLow;
  return !(info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) || fail_with(EISDIR);
}

static bool open_regular(const char *path, DWORD access, DWORD creation, void *permissions,
                         lt_file *out) {
  lt_wide_path wide;
  if (!lt_widen(path, &wide)) return false;
  SECURITY_ATTRIBUTES security = {sizeof security, permissions, FALSE};
  /* The first flag lets a folder open, so that it can be refused as one. */
  DWORD flags = FILE_FLAG_BACKUP_SEMANTICS | SECURITY_SQOS_PRESENT | SECURITY_ANONYMOUS;
  out->handle = CreateFileW(wide.chars, access, SHARE_ALL, &security, creation, flags, NULL);
  if (out->handle == INVALID_HANDLE_VALUE) return lt_fail_as_windows_says();
  if (is_regular(out)) return true;
  lt_os_close_file(out);
  return false;
}

bool lt_os_open_file(const char *path, bool is_writable, lt_file *out) {
  return open_regular(path, GENERIC_READ | (is_writable ? GENERIC_WRITE : 0), OPEN_EXISTING, NULL,
                      out);
}

/* DeleteFile refuses a file that is mapped. */
bool lt_os_remove_file(const char *path) {
  lt_wide_path wide;
  if (!lt_widen(path, &wide)) return false;
  HANDLE file = CreateFileW(wide.chars, DELETE, SHARE_ALL, NULL, OPEN_EXISTING,
                            FILE_FLAG_DELETE_ON_CLOSE | FILE_FLAG_OPEN_REPARSE_POINT, NULL);
  return file == INVALID_HANDLE_VALUE ? lt_fail_as_windows_says() : CloseHandle(file);
}

static bool abandon(const lt_file *file, const char *path_to_remove) {
  int reason = errno;
  if (file) lt_os_close_file(file);
  if (path_to_remove) lt_os_remove_file(path_to_remove);
  return fail_with(reason);
}

/* This gives the bytes their disk space, unless the file is sparse or compressed. */
static bool set_size(const lt_file *file, int64_t size) {
  return (SetFilePointerEx(file->handle, (LARGE_INTEGER){.QuadPart = size}, NULL, FILE_BEGIN) &&
          SetEndOfFile(file->handle)) ||
         lt_fail_as_windows_says();
}

bool lt_os_open_or_make_file(const char *path, int64_t size, lt_file *out) {
  bool is_new = false;
  if (!lt_os_open_file(path, true, out)) {
    if (errno != ENOENT) return false;
    is_new = open_regular(path, GENERIC_READ | GENERIC_WRITE, CREATE_NEW, NULL, out);
    if (!is_new && (errno != EEXIST || !lt_os_open_file(path, true, out))) return false;
  }
  if (out->size > 0 || size == 0) return true;
  out->size = size;
  return set_size(out, size) || abandon(out, is_new ? path : NULL);
}

int64_t lt_os_move_some(const lt_file *file, int64_t offset, lt_bytes bytes, bool writes) {
  OVERLAPPED at = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
  DWORD wanted = (DWORD)lt_min((int64_t)bytes.size, MOST_AT_ONCE), moved = 0;
  bool succeeded = writes ? WriteFile(file->handle, bytes.data, wanted, &moved, &at)
                          : ReadFile(file->handle, bytes.data, wanted, &moved, &at);
  if (succeeded || GetLastError() == ERROR_HANDLE_EOF) return moved;
  lt_fail_as_windows_says();
  return -1;
}

void *lt_os_map_file(const lt_file *file, int64_t offset, int64_t nbytes, bool is_shared,
                     bool is_readonly) {
  DWORD protection = is_readonly ? PAGE_READONLY : is_shared ? PAGE_READWRITE : PAGE_WRITECOPY;
  DWORD access = is_readonly ? FILE_MAP_READ : is_shared ? FILE_MAP_WRITE : FILE_MAP_COPY;
  HANDLE section = CreateFileMappingW(file->handle, NULL, protection, 0, 0, NULL);
  void *data = NULL;
  if (section) {
    data = MapViewOfFile(section, access, (DWORD)(offset >> 32), (DWORD)offset, (size_t)nbytes);
  }
  if (!data) lt_fail_as_windows_says();
  if (section) CloseHandle(section);
  return data;
}

void lt_os_unmap_file(void *data, int64_t nbytes) {
  (void)nbytes;
  UnmapViewOfFile(data);
}

int64_t lt_os_mapping_unit(void) { return 64 * LT_KIB; }

/* Only links are looked up, since that fails on some drives and, under Wine, for long paths. */
static bool follow_links(const lt_file *file, char *path) {
  lt_wide_path given;
  if (!lt_widen(path, &given)) return false;
  if (!(GetFileAttributesW(given.chars) & FILE_ATTRIBUTE_REPARSE_POINT)) return true;
  wchar_t wide[LT_PATH_SIZE];
  DWORD length = GetFinalPathNameByHandleW(file->handle, wide, LT_PATH_SIZE, 0);
  if (length == 0) return lt_fail_as_windows_says();
  return length < LT_PATH_SIZE ? lt_narrow(wide, path) : fail_with(ENAMETOOLONG);
}

/* The caller frees `out`, which stays NULL on a file system without permissions. */
static bool read_permissions(const lt_file *file, void **out) {
  DWORD size = 0;
  GetKernelObjectSecurity(file->handle, DACL_SECURITY_INFORMATION, NULL, 0, &size);
  if (size == 0) return true;
  if (!(*out = malloc(size))) return fail_with(ENOMEM);
  return GetKernelObjectSecurity(file->handle, DACL_SECURITY_INFORMATION, *out, size, &size) ||
         lt_fail_as_windows_says();
}

static bool open_draft(lt_draft *draft, int64_t size, void *permissions) {
  /* Names are cut at forward slashes, which lt_widen turns back. */
  for (char *slash = draft->path; (slash = strchr(slash, '\\'));) *slash = '/';
  return lt_name_draft(draft) &&
         open_regular(draft->temporary, GENERIC_WRITE, CREATE_NEW, permissions, &draft->file) &&
         (set_size(&draft->file, size) || abandon(&draft->file, draft->temporary));
}

/* A file is as private as its folder, which under a user's profile is theirs alone. */
bool lt_os_open_draft(lt_draft *draft, int64_t size, bool is_private) {
  (void)is_private;
  return open_draft(draft, size, NULL);
}

bool lt_os_begin_draft(const char *path, int64_t size, lt_draft *out) {
  if (!lt_set_path(out->path, 0, path)) return false;
  lt_file old;
  void *permissions = NULL;
  bool is_ready;
  if (open_regular(path, GENERIC_WRITE | FILE_READ_ATTRIBUTES, OPEN_EXISTING, NULL, &old)) {
    is_ready = follow_links(&old, out->path) && read_permissions(&old, &permissions);
    lt_os_close_file(&old);
  } else {
    is_ready = errno == ENOENT;
  }
  bool is_open = is_ready && open_draft(out, size, permissions);
  free(permissions);
  return is_open;
}

static bool rename_file(const char *from, const char *to) {
  lt_wide_path old, new;
  return lt_widen(from, &old) && lt_widen(to, &new) &&
         (MoveFileExW(old.chars, new.chars, MOVEFILE_REPLACE_EXISTING) ||
          lt_fail_as_windows_says());
}

/* A file that is open or mapped cannot be replaced, but can be renamed. */
static bool replace_file_in_use(const lt_draft *draft) {
  lt_draft aside = *draft;
  if (!lt_name_draft(&aside) || !rename_file(draft->path, aside.temporary)) return false;
  if (rename_file(draft->temporary, draft->path)) {
    lt_os_remove_file(aside.temporary);
    return true;
  }
  int reason = errno;
  rename_file(aside.temporary, draft->path);
  return fail_with(reason);
}

bool lt_os_commit_draft(const lt_draft *draft, bool syncs) {
  bool is_written = !syncs || FlushFileBuffers(draft->file.handle) || lt_fail_as_windows_says();
  if (!is_written) return abandon(&draft->file, draft->temporary);
  lt_os_close_file(&draft->file);
  if (rename_file(draft->temporary, draft->path)) return true;
  bool is_in_use = errno == EACCES || errno == LT_WINDOWS_REASONS + ERROR_SHARING_VIOLATION;
  return (is_in_use && replace_file_in_use(draft)) || abandon(NULL, draft->temporary);
}

void lt_os_discard_draft(const lt_draft *draft) { abandon(&draft->file, draft->temporary); }

/* Windows has no stream into memory, but keeps a temporary file in its cache. */
FILE *lt_os_open_stream(lt_bytes *out) {
  *out = (lt_bytes){NULL, 0};
  wchar_t folder[MAX_PATH + 1], path[MAX_PATH];
  if (!GetTempPathW(LT_COUNT(folder), folder) || !GetTempFileNameW(folder, L"lt", 0, path))
    return NULL;
  return _wfopen(path, L"w+bTDN"); /* temporary, deleted on closing, not inherited */
}

bool lt_os_close_stream(FILE *stream, lt_bytes *out) {
  long size = ferror(stream) ? -1 : ftell(stream);
  if (size >= 0) *out = (lt_bytes){calloc((size_t)size + 1, 1), (size_t)size};
  bool is_whole = out->data && fseek(stream, 0, SEEK_SET) == 0 &&
                  fread(out->data, 1, out->size, stream) == out->size;
  return fclose(stream) == 0 && is_whole;
}
