/* Copies. Every form is a rectangle of rows; the linear ones have a single row. */
#include "capture.h"

#include <string.h>

typedef enum { PLAIN, ASYNC } copy_form;

typedef struct {
  CUmemorytype type; /* UNIFIED until it is resolved */
  uintptr_t address;
  size_t pitch;
  CUdevice device; /* where device memory has to be */
  block *memory;   /* NULL for pageable memory */
} side;

typedef struct {
  side to, from;
  size_t width, height;
} copy;

typedef struct {
  copy copy;
  unsigned char staging[]; /* a pageable source, as it was at the call */
} queued_copy;

static size_t extent(const copy *job, const side *end) {
  return (job->height - 1) * end->pitch + job->width;
}

static unsigned char *first_byte(const copy *job, const side *end) {
  if (end->type == CU_MEMORYTYPE_HOST) return (unsigned char *)end->address;
  return device_memory_bytes(end->memory, end->address, extent(job, end));
}

static void copy_rows(const copy *job) {
  unsigned char *to = first_byte(job, &job->to);
  const unsigned char *from = first_byte(job, &job->from);
  for (size_t row = 0; row < job->height; row++)
    memcpy(to + row * job->to.pitch, from + row * job->from.pitch, job->width);
}

static void run_copy(void *arguments) { copy_rows(&((queued_copy *)arguments)->copy); }

static CUresult resolve_host(side *end, size_t size) {
  void *pointer = (void *)end->address;
  REQUIRE(pointer != NULL);
  const block *memory = end->memory = block_overlapping(end->address, size);
  if (!memory) return CUDA_SUCCESS;
  if (memory->resource.kind == RESOURCE_DEVICE_MEMORY)
    return VIOLATION(CUDA_ERROR_INVALID_VALUE, "%p is not host memory", pointer);
  if (memory->is_freed) return VIOLATION(CUDA_ERROR_INVALID_VALUE, "%p is already freed", pointer);
  if (!block_contains(memory, end->address, size))
    return VIOLATION(CUDA_ERROR_INVALID_VALUE, "%zu bytes at %p straddle the edge of pinned memory",
                     size, pointer);
  return CUDA_SUCCESS;
}

static CUresult resolve(const copy *job, side *end) {
  REQUIRE(job->height == 1 || job->height - 1 <= (SIZE_MAX - job->width) / end->pitch);
  if (end->type == CU_MEMORYTYPE_UNIFIED) {
    const block *memory = block_overlapping(end->address, 1);
    bool is_device = memory && memory->resource.kind == RESOURCE_DEVICE_MEMORY;
    end->type = is_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
  }
  if (end->type == CU_MEMORYTYPE_HOST) return resolve_host(end, extent(job, end));
  return device_memory_find(end->device, end->address, extent(job, end), &end->memory);
}

/* Rows that only interleave do not overlap. */
static bool sides_overlap(const copy *job) {
  if (job->to.memory != job->from.memory) return false;
  for (size_t to_row = 0, from_row = 0; to_row < job->height && from_row < job->height;) {
    uintptr_t to = job->to.address + to_row * job->to.pitch;
    uintptr_t from = job->from.address + from_row * job->from.pitch;
    if (to + job->width <= from) to_row++;
    else if (from + job->width <= to) from_row++;
    else return true;
  }
  return false;
}

static void enqueue(const copy *job, stream *target) {
  size_t staged_size = job->from.memory ? 0 : job->width * job->height;
  queued_copy *queued = heap_zeroed(sizeof *queued + staged_size);
  queued->copy = *job;
  if (!job->from.memory) {
    side staged = {CU_MEMORYTYPE_HOST, (uintptr_t)queued->staging, job->width, 0, NULL};
    copy_rows(&(copy){staged, job->from, job->width, job->height});
    queued->copy.from = staged;
  }
  block *uses[2];
  size_t use_count = 0;
  if (job->to.memory) uses[use_count++] = job->to.memory;
  if (job->from.memory) uses[use_count++] = job->from.memory;
  stream_submit(target, &(work){run_copy, queued, sizeof *queued + staged_size, uses, use_count});
}

/* A graph would keep the address of memory that the driver cannot keep in place. */
static CUresult record(const copy *job, stream *target) {
  if (!job->to.memory || !job->from.memory)
    return VIOLATION(capture_fail(target->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
                     "a captured copy cannot use pageable memory");
  enqueue(job, target);
  return CUDA_SUCCESS;
}

static CUresult start(const copy *job, stream *target, copy_form form) {
  if (form == PLAIN) TRY(capture_check_unsafe_call());
  bool to_host = job->to.type == CU_MEMORYTYPE_HOST;
  bool from_host = job->from.type == CU_MEMORYTYPE_HOST;
  bool from_pinned = from_host && job->from.memory;
  bool waits_first = from_host && (to_host || form == PLAIN);
  bool completes = (from_host && to_host) || (form == PLAIN && (to_host || from_pinned));
  if (waits_first) TRY(queue_run(queue_tail(target)));
  enqueue(job, target);
  return completes ? queue_run(target->last) : CUDA_SUCCESS;
}

static CUresult submit(copy job, CUstream handle, copy_form form) {
  stream *target;
  TRY(stream_find_for_work(handle, &target));
  if (job.width == 0 || job.height == 0) return CUDA_SUCCESS;
  TRY(resolve(&job, &job.to));
  TRY(resolve(&job, &job.from));
  if (job.to.memory && job.to.memory->is_read_only)
    return VIOLATION(CUDA_ERROR_INVALID_VALUE, "%p is registered read-only",
                     (void *)job.to.address);
  if (sides_overlap(&job))
    return VIOLATION(CUDA_ERROR_INVALID_VALUE, "source %p and destination %p overlap",
                     (void *)job.from.address, (void *)job.to.address);
  return target->capture ? record(&job, target) : start(&job, target, form);
}

static side side_at(CUmemorytype type, uintptr_t address) {
  return (side){.type = type, .address = address, .device = context_current()->device};
}

static side host(const void *pointer) { return side_at(CU_MEMORYTYPE_HOST, (uintptr_t)pointer); }

static side device(CUdeviceptr address) { return side_at(CU_MEMORYTYPE_DEVICE, address); }

static side unified(CUdeviceptr address) { return side_at(CU_MEMORYTYPE_UNIFIED, address); }

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
  ENTER(cuMemcpy);
  return submit((copy){unified(to), unified(from), size, 1}, CU_STREAM_LEGACY, PLAIN);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream handle) {
  ENTER(cuMemcpyAsync);
  return submit((copy){unified(to), unified(from), size, 1}, handle, ASYNC);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) {
  ENTER(cuMemcpyHtoD);
  return submit((copy){device(to), host(from), size, 1}, CU_STREAM_LEGACY, PLAIN);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream handle) {
  ENTER(cuMemcpyHtoDAsync);
  return submit((copy){device(to), host(from), size, 1}, handle, ASYNC);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) {
  ENTER(cuMemcpyDtoH);
  return submit((copy){host(to), device(from), size, 1}, CU_STREAM_LEGACY, PLAIN);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream handle) {
  ENTER(cuMemcpyDtoHAsync);
  return submit((copy){host(to), device(from), size, 1}, handle, ASYNC);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) {
  ENTER(cuMemcpyDtoD);
  return submit((copy){device(to), device(from), size, 1}, CU_STREAM_LEGACY, PLAIN);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream handle) {
  ENTER(cuMemcpyDtoDAsync);
  return submit((copy){device(to), device(from), size, 1}, handle, ASYNC);
}

static CUresult peer_side(CUdeviceptr address, CUcontext handle, side *end) {
  context *owner;
  TRY(context_find(handle, &owner));
  *end = (side){.type = CU_MEMORYTYPE_DEVICE, .address = address, .device = owner->device};
  return CUDA_SUCCESS;
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t size, CUstream handle) {
  ENTER(cuMemcpyPeerAsync);
  copy job = {.width = size, .height = 1};
  TRY(peer_side(to, to_context, &job.to));
  TRY(peer_side(from, from_context, &job.from));
  return submit(job, handle, ASYNC);
}

static CUresult pitched_side(CUmemorytype type, const void *pointer, CUdeviceptr address,
                             CUarray array, size_t x, size_t y, size_t pitch, size_t width,
                             side *end) {
  if (type == CU_MEMORYTYPE_ARRAY) {
    TRY(graphics_locate_array(array, &address, &pitch));
    type = CU_MEMORYTYPE_DEVICE;
  }
  REQUIRE(type == CU_MEMORYTYPE_HOST || type == CU_MEMORYTYPE_DEVICE ||
          type == CU_MEMORYTYPE_UNIFIED);
  if (pitch > MAX_PITCH || x > pitch || width > pitch - x)
    return VIOLATION(CUDA_ERROR_INVALID_VALUE, "pitch %zu is not between %zu and MAX_PITCH", pitch,
                     x + width);
  *end = type == CU_MEMORYTYPE_HOST ? host(pointer) : side_at(type, address);
  end->address += y * pitch + x;
  end->pitch = pitch;
  return CUDA_SUCCESS;
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *area, CUstream handle) {
  ENTER(cuMemcpy2DAsync);
  REQUIRE(area != NULL);
  copy job = {.width = area->WidthInBytes, .height = area->Height};
  TRY(pitched_side(area->dstMemoryType, area->dstHost, area->dstDevice, area->dstArray,
                   area->dstXInBytes, area->dstY, area->dstPitch, job.width, &job.to));
  TRY(pitched_side(area->srcMemoryType, area->srcHost, area->srcDevice, area->srcArray,
                   area->srcXInBytes, area->srcY, area->srcPitch, job.width, &job.from));
  return submit(job, handle, ASYNC);
}
