#include "cuda/toolkit.h"

#include "core/os.h"
#include "core/os_files.h"
#include "cuda/built_in.h"

#include <stdio.h>
#include <string.h>

static void *load_from_home(const char *file) {
  static const char *const folders[] = {LT_TOOLKIT_FOLDERS};
  void *handle = NULL;
  for (int i = 0; i < LT_COUNT(folders) && !handle; i++) {
    char path[LT_PATH_SIZE];
    const char *reason;
    snprintf(path, sizeof path, "%s/%s/%s", lt_toolkit_home, folders[i], file);
    handle = lt_os_load_library(path, &reason);
  }
  return handle;
}

lt_status lt_toolkit_load(lt_context *ctx, const lt_toolkit_library *library) {
  const char *reason;
  void *handle = lt_os_load_library(library->file, &reason);
  if (!handle) {
    lt_set_message(ctx, "%s; install it from the CUDA Toolkit, or put it " LT_LIBRARY_PLACE,
                   reason);
    load_from_home(library->companion);
    handle = load_from_home(library->file);
    if (!handle) return LT_ERROR_DEVICE;
  }
  for (int i = 0; i < library->import_count; i++) {
    const lt_import *import = &library->imports[i];
    void *address = lt_os_find_symbol(handle, import->name);
    if (!address) return lt_fail(ctx, LT_ERROR_DEVICE, "%s lacks %s", library->file, import->name);
    memcpy(import->slot, &address, sizeof address);
  }
  return LT_OK;
}
