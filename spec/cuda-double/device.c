/* What the driver and its devices say about themselves. */
#include "double.h"

#include <stdio.h>

static const struct {
  CUdevice_attribute attribute;
  int value;
} attributes[] = {
    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
    {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 4},
    {CU_DEVICE_ATTRIBUTE_MAX_PITCH, MAX_PITCH},
    {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
    {CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED, 1},
};

CUresult device_check(CUdevice device) {
  return device >= 0 && device < settings.device_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDriverGetVersion(int *version) {
  ENTER(cuDriverGetVersion);
  REQUIRE(version != NULL);
  *version = settings.driver_version;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  ENTER(cuDeviceGetCount);
  REQUIRE(count != NULL);
  *count = settings.device_count;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  ENTER(cuDeviceGet);
  REQUIRE(device != NULL);
  TRY(device_check(ordinal));
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  ENTER(cuDeviceGetName);
  REQUIRE(name != NULL && size > 0);
  TRY(device_check(device));
  snprintf(name, (size_t)size, "CUDA stand-in %d", device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
  ENTER(cuDeviceTotalMem);
  REQUIRE(bytes != NULL);
  TRY(device_check(device));
  *bytes = settings.device_memory;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  ENTER(cuDeviceGetAttribute);
  REQUIRE(value != NULL);
  TRY(device_check(device));
  for (size_t i = 0; i < COUNT_OF(attributes); i++) {
    if (attributes[i].attribute != attribute) continue;
    *value = attributes[i].value;
    return CUDA_SUCCESS;
  }
  return VIOLATION(CUDA_ERROR_INVALID_VALUE, "attribute %d is not modelled", (int)attribute);
}
