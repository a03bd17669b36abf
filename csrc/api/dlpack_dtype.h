#ifndef LTA_DLPACK_DTYPE_H
#define LTA_DLPACK_DTYPE_H

#include "api/dlpack_abi.h"
#include "core/dtype.h"

static inline DLDataType lta_dlpack_dtype(lt_dtype dtype) {
  static const uint8_t codes[] = {[LT_KIND_BOOL] = kDLBool,
                                  [LT_KIND_UNSIGNED] = kDLUInt,
                                  [LT_KIND_SIGNED] = kDLInt,
                                  [LT_KIND_FLOAT] = kDLFloat};
  uint8_t code = dtype == LT_BFLOAT16 ? kDLBfloat : codes[lt_dtype_kind(dtype)];
  return (DLDataType){code, (uint8_t)(8 * lt_dtype_size(dtype)), 1};
}

#endif
