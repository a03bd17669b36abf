/* Paths, folders, and the reasons for failures. */
#include "core/os_windows.h"

#include "core/os.h"

#include <string.h>

bool lt_fail_as_windows_says(void) {
  DWORD code = GetLastError();
  switch (code) {
  case ERROR_FILE_NOT_FOUND:
  case ERROR_PATH_NOT_FOUND: return fail_with(ENOENT);
  case ERROR_ACCESS_DENIED: return fail_with(EACCES);
  case ERROR_ALREADY_EXISTS:
  case ERROR_FILE_EXISTS: return fail_with(EEXIST);
  case ERROR_DISK_FULL: return fail_with(ENOSPC);
  case ERROR_FILENAME_EXCED_RANGE: return fail_with(ENAMETOOLONG);
  case ERROR_NO_UNICODE_TRANSLATION: return fail_with(EILSEQ);
  case ERROR_NOT_ENOUGH_MEMORY:
  case ERROR_OUTOFMEMORY:
  case ERROR_COMMITMENT_LIMIT: return fail_with(ENOMEM);
  default: return fail_with(LT_WINDOWS_REASONS + (int)(code & 0xFFFF));
  }
}

const char *lt_os_system_error(int reason) {
  static _Thread_local char text[32];
  switch (reason) {
  case ENAMETOOLONG: return "File name too long";
  case EILSEQ: return "the path is not valid UTF-8";
  case LT_WINDOWS_REASONS + ERROR_INVALID_NAME: return "Windows does not allow that name";
  case LT_WINDOWS_REASONS + ERROR_SHARING_VIOLATION: return "the file is open, and not shared";
  default: break;
  }
  if (reason < LT_WINDOWS_REASONS) return strerror(reason);
  snprintf(text, sizeof text, "Windows error %d", reason - LT_WINDOWS_REASONS);
  return text;
}

#define VERBATIM L"\\\\?\\"
#define VERBATIM_SHARE VERBATIM L"UNC"

bool lt_widen(const char *path, lt_wide_path *out) {
  wchar_t whole[LT_PATH_SIZE];
  if (strlen(path) >= LT_PATH_SIZE) return fail_with(ENAMETOOLONG);
  if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, out->chars, LT_PATH_SIZE)) {
    return lt_fail_as_windows_says();
  }
  DWORD length = GetFullPathNameW(out->chars, LT_PATH_SIZE, whole, NULL);
  if (length == 0) return lt_fail_as_windows_says();
  if (length >= LT_PATH_SIZE) return fail_with(ENAMETOOLONG);
  bool has_drive = whole[0] != L'\\';
  bool is_share = !has_drive && !((whole[2] == L'?' || whole[2] == L'.') && whole[3] == L'\\');
  wcscpy(out->chars, has_drive ? VERBATIM : is_share ? VERBATIM_SHARE : L"");
  wcscat(out->chars, whole + is_share);
  return true;
}

bool lt_narrow(const wchar_t *wide, char *out) {
  return WideCharToMultiByte(CP_UTF8, 0, wide, -1, out, LT_PATH_SIZE, NULL, NULL) ||
         fail_with(ENAMETOOLONG);
}

static bool make_folder(const wchar_t *path) {
  return CreateDirectoryW(path, NULL) || lt_fail_as_windows_says() || errno == EEXIST;
}

bool lt_os_make_folders(const char *path) {
  lt_wide_path wide;
  if (!lt_widen(path, &wide)) return false;
  if (make_folder(wide.chars)) return true;
  for (wchar_t *slash = wide.chars; (slash = wcschr(slash + 1, L'\\'));) {
    *slash = L'\0';
    make_folder(wide.chars);
    *slash = L'\\';
  }
  return make_folder(wide.chars);
}

bool lt_os_list_files(const char *folder, void (*visit)(const lt_file_info *, void *), void *user) {
  lt_wide_path wide;
  if (!lt_widen(folder, &wide)) return false;
  wcscat(wide.chars, wide.chars[wcslen(wide.chars) - 1] == L'\\' ? L"*" : L"\\*");
  WIN32_FIND_DATAW entry;
  HANDLE listing = FindFirstFileW(wide.chars, &entry);
  if (listing == INVALID_HANDLE_VALUE) return lt_fail_as_windows_says();
  do {
    char name[LT_PATH_SIZE];
    bool is_file =
        !(entry.dwFileAttributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT));
    if (!is_file || !lt_narrow(entry.cFileName, name)) continue;
    FILETIME time = entry.ftLastWriteTime; /* in units of 100 ns */
    visit(&(lt_file_info){name, (int64_t)entry.nFileSizeHigh << 32 | entry.nFileSizeLow,
                          ((int64_t)time.dwHighDateTime << 32 | time.dwLowDateTime) / 10000000},
          user);
  } while (FindNextFileW(listing, &entry));
  FindClose(listing);
  return true;
}

const char *lt_os_path_variable(const char *name) {
  const char *value = lt_os_variable(name);
  return value && *value ? value : NULL;
}

bool lt_os_cache_folder(char *out) {
  const char *folder = lt_os_path_variable("LOCALAPPDATA");
  return folder && lt_set_path(out, 0, folder);
}
