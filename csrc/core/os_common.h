/* Between os_common.c and the code for each system. */
#ifndef LT_OS_COMMON_H
#define LT_OS_COMMON_H

#include "core/os_files.h"

#include <errno.h>

/* Two reasons that the system has no number for. */
enum { LT_NOT_REGULAR = -1, LT_ENDS_EARLY = -2 };

static inline bool fail_with(int reason) {
  errno = reason;
  return false;
}

/* Puts `name` at `at` in a path of LT_PATH_SIZE bytes. */
bool lt_set_path(char *path, size_t at, const char *name);
size_t lt_folder_length(const char *path);

/* Chooses the temporary name, from the path. */
bool lt_name_draft(lt_draft *draft);

/* Each system defines these. Moving gives how many bytes moved: 0 at the end, and -1 on failure. */
const char *lt_os_system_error(int reason);
bool lt_os_open_draft(lt_draft *draft, int64_t size, bool is_private);
int64_t lt_os_move_some(const lt_file *file, int64_t offset, lt_bytes bytes, bool writes);

#endif
