/* Device memory, pinned memory, and what the driver knows of an address. */
#include "core/streams.h"
#include "cuda/device.h"

#include <inttypes.h>

#define PINNED_CACHE_BOUND (256 * LT_MIB)

/* The host renders on the same card, so the cache leaves most of it alone. */
#define DEVICE_CACHE_SHARE 8

static lt_status explain_exhaustion(lt_context *ctx, lt_status status, const char *where,
                                    int64_t nbytes) {
  if (status != LT_ERROR_MEMORY) return status;
  return lt_fail(ctx, status, "out of memory on %s: cannot allocate %" PRId64 " bytes", where,
                 nbytes);
}

static lt_status acquire_device(lt_context *ctx, const lt_pool *pool, int64_t capacity,
                                lt_block *out) {
  CUdeviceptr address = 0;
  LT_TRY(lt_gpu_enter(ctx, pool->device));
  lt_status status = LT_CU_RELAXED(ctx, MemAlloc, &address, (size_t)capacity);
  lt_gpu_leave();
  out->data = (char *)(uintptr_t)address;
  return explain_exhaustion(ctx, status, lt_device_text(pool->device).chars, capacity);
}

typedef struct allocation {
  lt_device device;
  void *data;
} allocation;

/* Frees ignore failure: a shutdown, a fork or a lost context leaves nothing to free. */
static void free_allocation(void *argument) {
  const allocation *a = argument;
  if (lt_gpu_enter(NULL, a->device == LT_CPU ? lt_gpu_any() : a->device) != LT_OK) return;
  if (a->device == LT_CPU) LT_RELAXED(lt_cu.MemFreeHost(a->data));
  else LT_RELAXED(lt_cu.MemFree(lt_device_pointer(a->data)));
  lt_gpu_leave();
}

static void discard(const lt_pool *pool, const lt_block *block) {
  lt_after_capture(free_allocation, &(allocation){pool->device, block->data}, sizeof(allocation));
}

static lt_pool device_pools[LT_MAX_GPUS];

lt_pool *lt_gpu_pool(lt_device device) { return lt_pool_in_use(&device_pools[device]); }

void lt_gpu_create_pool(lt_device device, int64_t total_memory) {
  device_pools[device] = (lt_pool){acquire_device, discard, .device = device, .smallest = 512,
                                   .bound = total_memory / DEVICE_CACHE_SHARE};
}

static lt_status acquire_pinned(lt_context *ctx, const lt_pool *pool, int64_t capacity,
                                lt_block *out) {
  (void)pool;
  void *data = NULL;
  LT_TRY(lt_gpu_enter(ctx, lt_gpu_any()));
  lt_status status =
      LT_CU_RELAXED(ctx, MemHostAlloc, &data, (size_t)capacity, CU_MEMHOSTALLOC_PORTABLE);
  lt_gpu_leave();
  out->data = data;
  out->pin = LT_PIN_DRIVER;
  return explain_exhaustion(ctx, status, "cpu (pinned)", capacity);
}

lt_pool *lt_gpu_pinned_pool(void) {
  static lt_pool pool = {acquire_pinned, discard, .device = LT_CPU, .smallest = 4 * LT_KIB,
                         .bound = PINNED_CACHE_BOUND};
  int count;
  return lt_gpu_count(NULL, &count) == LT_OK ? &pool : NULL;
}

lt_status lt_gpu_register(lt_context *ctx, void *data, int64_t nbytes, bool is_readonly) {
  LT_TRY(lt_gpu_enter(ctx, lt_gpu_any()));
  unsigned flags = CU_MEMHOSTREGISTER_PORTABLE | (is_readonly ? CU_MEMHOSTREGISTER_READ_ONLY : 0);
  CUresult result = LT_RELAXED(lt_cu.MemHostRegister(data, (size_t)nbytes, flags));
  lt_gpu_leave();
  switch (result) {
  case CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED:
  case CUDA_ERROR_NOT_SUPPORTED:
  case CUDA_ERROR_INVALID_VALUE: /* this and the next: unwritable pages, or a mapped file */
  case CUDA_ERROR_OPERATING_SYSTEM: return LT_ERROR_STATE;
  default: return lt_driver_check(ctx, "cuMemHostRegister", result);
  }
}

void lt_gpu_unregister(void *data) {
  if (lt_gpu_enter(NULL, lt_gpu_any()) != LT_OK) return;
  LT_RELAXED(lt_cu.MemHostUnregister(data));
  lt_gpu_leave();
}

typedef struct address_facts {
  unsigned memory_type; /* 0 for an address that the driver does not know */
  unsigned is_managed;
  int ordinal;
  CUdeviceptr start;
  size_t size;
} address_facts;

static lt_status look_up(lt_context *ctx, const char *data, address_facts *facts) {
  CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                 CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                 CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                 CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  void *values[] = {&facts->memory_type, &facts->is_managed, &facts->ordinal, &facts->start,
                    &facts->size};
  return LT_CU(ctx, PointerGetAttributes, LT_COUNT(names), names, values, lt_device_pointer(data));
}

lt_status lt_gpu_check_address(lt_context *ctx, lt_device device, const char *data, int64_t nbytes,
                               lt_pin *pin) {
  if (device != LT_CPU) LT_TRY(lt_gpu_open(ctx, device));
  if (nbytes == 0 || !lt_gpu_started_version()) return LT_OK;
  address_facts facts = {0};
  lt_status status = look_up(ctx, data, &facts);
  if (status != LT_OK) return device == LT_CPU ? LT_OK : status; /* the CPU outlives a lost GPU */

  lt_device actual = facts.memory_type == CU_MEMORYTYPE_DEVICE ? facts.ordinal : LT_CPU;
  if (actual != device && !facts.is_managed) {
    return lt_refuse(ctx, "the address is on %s, but the device given is %s",
                     lt_device_text(actual).chars, lt_device_text(device).chars);
  }
  /* The range may be missing, or be that of the device's own mapping of registered memory. */
  uint64_t offset = lt_device_pointer(data) - facts.start;
  if (offset >= facts.size) return LT_OK;
  int64_t available = (int64_t)(facts.size - offset);
  if (device != LT_CPU && nbytes > available) {
    return lt_refuse(ctx, "%" PRId64 " bytes are needed, but the allocation ends after %" PRId64,
                     nbytes, available);
  }
  if (facts.memory_type == CU_MEMORYTYPE_HOST && !facts.is_managed && nbytes <= available) {
    *pin = LT_PIN_DRIVER;
  }
  return LT_OK;
}
