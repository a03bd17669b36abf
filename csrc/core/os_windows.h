/* What the Windows files share. Paths are UTF-8, whatever the code page, and may pass MAX_PATH. */
#ifndef LT_OS_WINDOWS_H
#define LT_OS_WINDOWS_H

#include "core/os_common.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

/* Added to those of Windows' codes that errno has no name for. */
#define LT_WINDOWS_REASONS 1000

/* Sets errno from the last error, and gives false. */
bool lt_fail_as_windows_says(void);

typedef struct lt_wide_path {
  wchar_t chars[LT_PATH_SIZE + 16]; /* with room for a prefix and a wildcard */
} lt_wide_path;

/* Gives the absolute form, on whose length Windows sets no limit. */
bool lt_widen(const char *path, lt_wide_path *out);

/* Into LT_PATH_SIZE bytes. */
bool lt_narrow(const wchar_t *wide, char *out);

#endif
