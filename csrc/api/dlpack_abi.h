/* DLPack's own header, with what 1.0 added if it is older. Only csrc/api/dlpack_*.c include this.
 */
#ifndef LTA_DLPACK_ABI_H
#define LTA_DLPACK_ABI_H

#include <dlpack/dlpack.h>

#ifndef DLPACK_MAJOR_VERSION
#if DLPACK_VERSION < 60
#error "luatensor needs DLPack 0.6 or later"
#elif DLPACK_VERSION < 80
enum { kDLBool = 6 };
#endif

#define DLPACK_MAJOR_VERSION 1
#define DLPACK_MINOR_VERSION 0
#define DLPACK_FLAG_BITMASK_READ_ONLY 1UL
#define DLPACK_FLAG_BITMASK_IS_COPIED 2UL

typedef struct {
  uint32_t major, minor;
} DLPackVersion;

typedef struct DLManagedTensorVersioned {
  DLPackVersion version;
  void *manager_ctx;
  void (*deleter)(struct DLManagedTensorVersioned *self);
  uint64_t flags;
  DLTensor dl_tensor;
} DLManagedTensorVersioned;
#endif

#endif
