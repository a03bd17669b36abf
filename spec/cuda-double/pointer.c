/* What the driver knows about an address. */
#include "double.h"

static const block *live_block_at(CUdeviceptr address) {
  const block *memory = block_overlapping(address, 1);
  return memory && !memory->is_freed ? memory : NULL;
}

static unsigned memory_type(const block *memory) {
  return memory->resource.kind == RESOURCE_DEVICE_MEMORY ? CU_MEMORYTYPE_DEVICE
                                                         : CU_MEMORYTYPE_HOST;
}

/* Writes zero where `memory` is NULL. */
static CUresult describe(const block *memory, CUpointer_attribute attribute, void *value) {
  REQUIRE(value != NULL);
  switch (attribute) {
  case CU_POINTER_ATTRIBUTE_CONTEXT:
    *(CUcontext *)value = memory ? memory->resource.owner->handle : NULL;
    break;
  case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
    *(unsigned *)value = memory ? memory_type(memory) : 0;
    break;
  case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
    *(int *)value = memory ? memory->resource.owner->device : 0;
    break;
  /* cuda.h gives no type. Four bytes is the wider reading, so ASan notices a bool. */
  case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(unsigned *)value = 0; break;
  case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
    *(CUdeviceptr *)value = memory ? memory->address : 0;
    break;
  case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
    *(size_t *)value = memory ? memory->resource.size : 0;
    break;
  default:
    return VIOLATION(CUDA_ERROR_INVALID_VALUE, "attribute %d is not modelled", (int)attribute);
  }
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
  ENTER(cuPointerGetAttribute);
  const block *memory = live_block_at(address);
  return memory ? describe(memory, attribute, value) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address) {
  ENTER(cuPointerGetAttributes);
  REQUIRE(count > 0 && attributes != NULL && values != NULL);
  const block *memory = live_block_at(address);
  for (unsigned i = 0; i < count; i++) TRY(describe(memory, attributes[i], values[i]));
  return CUDA_SUCCESS;
}
