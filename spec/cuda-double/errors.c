/* Names and descriptions of result codes. They are numbers here, as older headers lack some. */
#include "double.h"

typedef struct {
  int code;
  bool is_sticky;
  const char *name, *description;
} error_row;

#define PASSING(code, name, description)                                                           \
  { code, false, "CUDA_ERROR_" #name, description }
#define STICKY(code, name, description)                                                            \
  { code, true, "CUDA_ERROR_" #name, description }

static const error_row errors[] = {
    {0, false, "CUDA_SUCCESS", "no error"},
    PASSING(1, INVALID_VALUE, "invalid argument"),
    PASSING(2, OUT_OF_MEMORY, "out of memory"),
    PASSING(3, NOT_INITIALIZED, "initialization error"),
    PASSING(4, DEINITIALIZED, "driver shutting down"),
    PASSING(34, STUB_LIBRARY, "the driver is a stub library"),
    PASSING(46, DEVICE_UNAVAILABLE, "the device is busy or unavailable"),
    PASSING(100, NO_DEVICE, "no CUDA-capable device is detected"),
    PASSING(101, INVALID_DEVICE, "invalid device ordinal"),
    PASSING(200, INVALID_IMAGE, "invalid kernel image"),
    PASSING(201, INVALID_CONTEXT, "invalid device context"),
    PASSING(208, ALREADY_MAPPED, "resource already mapped"),
    PASSING(209, NO_BINARY_FOR_GPU, "no kernel image for this device"),
    PASSING(211, NOT_MAPPED, "resource not mapped"),
    PASSING(212, NOT_MAPPED_AS_ARRAY, "resource not mapped as array"),
    PASSING(213, NOT_MAPPED_AS_POINTER, "resource not mapped as pointer"),
    PASSING(214, ECC_UNCORRECTABLE, "uncorrectable ECC error"),
    PASSING(217, PEER_ACCESS_UNSUPPORTED, "no peer access between these devices"),
    PASSING(218, INVALID_PTX, "PTX compilation failed"),
    PASSING(219, INVALID_GRAPHICS_CONTEXT, "invalid OpenGL or DirectX context"),
    PASSING(222, UNSUPPORTED_PTX_VERSION, "the PTX is newer than the driver"),
    STICKY(226, CONTAINED, "a device exception was contained"),
    PASSING(304, OPERATING_SYSTEM, "an operating system call failed"),
    PASSING(400, INVALID_HANDLE, "invalid resource handle"),
    PASSING(401, ILLEGAL_STATE, "the operation cannot be performed in the present state"),
    PASSING(500, NOT_FOUND, "named symbol not found"),
    PASSING(600, NOT_READY, "device not ready"),
    STICKY(700, ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    PASSING(701, LAUNCH_OUT_OF_RESOURCES, "too many resources requested for launch"),
    STICKY(702, LAUNCH_TIMEOUT, "the launch timed out"),
    PASSING(709, CONTEXT_IS_DESTROYED, "context is destroyed"),
    STICKY(710, ASSERT, "device-side assert triggered"),
    PASSING(712, HOST_MEMORY_ALREADY_REGISTERED, "part of the range is already registered"),
    PASSING(713, HOST_MEMORY_NOT_REGISTERED, "the pointer is not a registered range"),
    STICKY(714, HARDWARE_STACK_ERROR, "hardware stack error"),
    STICKY(715, ILLEGAL_INSTRUCTION, "an illegal instruction was encountered"),
    STICKY(716, MISALIGNED_ADDRESS, "misaligned address"),
    STICKY(717, INVALID_ADDRESS_SPACE, "operation not supported on this address space"),
    STICKY(718, INVALID_PC, "invalid program counter"),
    STICKY(719, LAUNCH_FAILED, "unspecified launch failure"),
    STICKY(721, TENSOR_MEMORY_LEAK, "tensor memory was not freed"),
    PASSING(800, NOT_PERMITTED, "operation not permitted"),
    PASSING(801, NOT_SUPPORTED, "operation not supported"),
    PASSING(802, SYSTEM_NOT_READY, "system not yet initialized"),
    PASSING(803, SYSTEM_DRIVER_MISMATCH, "the display and CUDA drivers do not match"),
    STICKY(810, MPS_CLIENT_TERMINATED, "the MPS client was terminated"),
    PASSING(900, STREAM_CAPTURE_UNSUPPORTED, "operation not permitted when stream is capturing"),
    PASSING(901, STREAM_CAPTURE_INVALIDATED, "an earlier error invalidated the capture"),
    PASSING(902, STREAM_CAPTURE_MERGE, "the operation would merge two captures"),
    PASSING(903, STREAM_CAPTURE_UNMATCHED, "the capture did not begin in this stream"),
    PASSING(904, STREAM_CAPTURE_UNJOINED, "the capture has a fork that was not joined"),
    PASSING(905, STREAM_CAPTURE_ISOLATION, "a dependency would cross the edge of the capture"),
    PASSING(906, STREAM_CAPTURE_IMPLICIT, "the legacy stream would depend on a capture"),
    PASSING(907, CAPTURED_EVENT, "the event was last recorded in a capturing stream"),
    PASSING(908, STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread"),
    STICKY(911, EXTERNAL_DEVICE, "an external device failed"),
    PASSING(999, UNKNOWN, "unknown error"),
};

static const error_row *find_error(CUresult code) {
  for (size_t i = 0; i < COUNT_OF(errors); i++)
    if (errors[i].code == (int)code) return &errors[i];
  return NULL;
}

bool error_is_sticky(CUresult code) {
  const error_row *row = find_error(code);
  return row && row->is_sticky;
}

CUresult cuGetErrorName(CUresult code, const char **name) {
  ENTER(cuGetErrorName);
  REQUIRE(name != NULL);
  const error_row *row = find_error(code);
  *name = row ? row->name : NULL;
  return row ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult code, const char **description) {
  ENTER(cuGetErrorString);
  REQUIRE(description != NULL);
  const error_row *row = find_error(code);
  *description = row ? row->description : NULL;
  return row ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
