#include "core/raw_kernel.h"

#include "cuda/launch.h"
#include "cuda/parameters.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_NAME 256
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:"

/* A block that uses more shared memory than this must have opted in. */
#define USUAL_SHARED_BYTES (48 * LT_KIB)

/* The kernel on one device, with the limits that hold there. */
typedef struct instance {
  lt_kernel *kernel; /* NULL until it is needed */
  int most_grid[3], most_block[3], most_threads, static_shared, most_shared;
  bool has_opted_in;
} instance;

struct lt_raw_kernel {
  lt_device device;
  lt_parameters parameters;
  instance instances[LT_MAX_GPUS];
  size_t key_size;
  char key[]; /* the name, the expression for the signature, and the source, each ended by a zero */
};

/* The name goes into lines of C++, which it must not be able to end, comment out or unbalance. */
static bool is_valid_name(const char *name) {
  int depth = 0;
  for (const char *at = name; *at && depth >= 0; at++) {
    depth += (*at == '<') - (*at == '>');
    if (!strchr(NAME_CHARACTERS "<>", *at) && !(depth > 0 && strchr(", *-", *at))) return false;
  }
  return depth == 0 && name[0] && strlen(name) <= LONGEST_NAME;
}

static void write_recipe(const void *key, FILE *source, lt_recipe *recipe) {
  const char *part = key;
  for (int i = 0; i < 2; i++, part += strlen(part) + 1) recipe->expressions[i] = part;
  recipe->is_generated = false;
  fprintf(source, "%s\n#line 1 \"kernel.cu\"\n%s\n", lt_signature_prelude(), part);
}

static lt_status read_limits(lt_context *ctx, lt_device device, CUfunction function,
                             instance *out) {
  CUdevice handle;
  LT_TRY(LT_CU(ctx, DeviceGet, &handle, device));
  for (int d = 0; d < 3; d++) {
    LT_TRY(LT_CU(ctx, DeviceGetAttribute, &out->most_grid[d],
                 CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + d, handle));
    LT_TRY(LT_CU(ctx, DeviceGetAttribute, &out->most_block[d],
                 CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + d, handle));
  }
  LT_TRY(LT_CU(ctx, DeviceGetAttribute, &out->most_shared,
               CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, handle));
  LT_TRY(LT_CU(ctx, FuncGetAttribute, &out->static_shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
               function));
  out->most_shared -= out->static_shared;
  return LT_CU(ctx, FuncGetAttribute, &out->most_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
               function);
}

/* The preprocessor could give each architecture a signature of its own. */
static lt_status check_signature(lt_context *ctx, lt_raw_kernel *raw, const lt_kernel *kernel) {
  const lt_kernel *first = raw->instances[raw->device].kernel;
  const char *signature = kernel->module.symbols[1];
  if (!first) return lt_parameters_read(ctx, signature, &raw->parameters);
  if (strcmp(signature, first->module.symbols[1]) == 0) return LT_OK;
  return lt_refuse(ctx, "%s has other parameters on %s than on %s", raw->key,
                   lt_device_text(kernel->device).chars, lt_device_text(raw->device).chars);
}

static lt_status instantiate(lt_context *ctx, lt_raw_kernel *raw, lt_device device) {
  lt_kernel *kernel;
  LT_TRY(
      lt_kernel_get(ctx, device, &(lt_kernel_key){raw->key, raw->key_size, write_recipe}, &kernel));
  lt_status status = check_signature(ctx, raw, kernel);
  if (status == LT_OK) status = lt_gpu_enter(ctx, device);
  if (status == LT_OK) {
    status = read_limits(ctx, device, kernel->function, &raw->instances[device]);
    lt_gpu_leave();
  }
  if (status == LT_OK) raw->instances[device].kernel = kernel;
  else lt_kernel_release(kernel);
  return status;
}

lt_status lt_raw_kernel_new(lt_context *ctx, lt_device device, const char *source, const char *name,
                            lt_raw_kernel **out) {
  if (!is_valid_name(name)) {
    return lt_refuse(ctx,
                     "\"%.60s\" is not a kernel's name, such as scale, image::blur or "
                     "scale<float, 4>, of at most %d characters",
                     name, LONGEST_NAME);
  }
  LT_TRY(lt_gpu_open(ctx, device));
  char signature[sizeof LT_SIGNATURE_FORMAT + LONGEST_NAME];
  snprintf(signature, sizeof signature, LT_SIGNATURE_FORMAT, name);
  size_t key_size = strlen(name) + strlen(signature) + strlen(source) + 3;
  lt_raw_kernel *raw = calloc(1, sizeof *raw + key_size);
  if (!raw) return lt_fail(ctx, LT_ERROR_MEMORY, "out of memory for a kernel's source");
  snprintf(raw->key, key_size, "%s%c%s%c%s", name, 0, signature, 0, source);
  raw->key_size = key_size;
  raw->device = device;
  raw->parameters.kernel_name = raw->key;
  lt_status status = instantiate(ctx, raw, device);
  if (status == LT_OK) *out = raw;
  else free(raw);
  return status;
}

void lt_raw_kernel_free(lt_raw_kernel *kernel) {
  for (lt_device device = 0; device < LT_MAX_GPUS; device++) {
    if (kernel->instances[device].kernel) lt_kernel_release(kernel->instances[device].kernel);
  }
  free(kernel);
}

const char *lt_raw_kernel_name(const lt_raw_kernel *kernel) { return kernel->key; }

static lt_status take_sizes(lt_context *ctx, const char *what, const int64_t *sizes,
                            const int *most, unsigned *out) {
  for (int d = 0; d < 3; d++) {
    if (sizes[d] < 1 || sizes[d] > most[d]) {
      return lt_refuse(ctx, "%s must be from 1 to %d along %c, got %" PRId64, what, most[d],
                       "xyz"[d], sizes[d]);
    }
    out[d] = (unsigned)sizes[d];
  }
  return LT_OK;
}

/* For all that the device has, so that no other holder of the kernel ever lowers it. */
static lt_status opt_in(lt_context *ctx, instance *loaded) {
  LT_TRY(lt_gpu_enter(ctx, loaded->kernel->device));
  lt_status status = LT_CU(ctx, FuncSetAttribute, loaded->kernel->function,
                           CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, loaded->most_shared);
  lt_gpu_leave();
  loaded->has_opted_in = status == LT_OK;
  return status;
}

static lt_status take_shape(lt_context *ctx, const char *name, instance *loaded,
                            const lt_raw_launch *asked, lt_launch *out) {
  LT_TRY(take_sizes(ctx, "grid", asked->grid, loaded->most_grid, out->grid));
  LT_TRY(take_sizes(ctx, "block", asked->block, loaded->most_block, out->block));
  int64_t threads = asked->block[0] * asked->block[1] * asked->block[2];
  if (threads > loaded->most_threads) {
    return lt_refuse(ctx, "block has %" PRId64 " threads, but %s can have at most %d", threads,
                     name, loaded->most_threads);
  }
  if (asked->shared_bytes < 0 || asked->shared_bytes > loaded->most_shared) {
    return lt_refuse(ctx, "shared must be from 0 to %d bytes for %s, got %" PRId64,
                     loaded->most_shared, name, asked->shared_bytes);
  }
  out->shared_bytes = (unsigned)asked->shared_bytes;
  bool is_usual = asked->shared_bytes + loaded->static_shared <= USUAL_SHARED_BYTES;
  return is_usual || loaded->has_opted_in ? LT_OK : opt_in(ctx, loaded);
}

/* What a launch points to, and the storages to leave after it. */
typedef struct packing {
  lt_element values[LT_MAX_RAW_PARAMETERS];
  void *addresses[LT_MAX_RAW_PARAMETERS];
  lt_access accesses[LT_MAX_RAW_PARAMETERS];
  lt_storage *entered[LT_MAX_RAW_PARAMETERS];
  int access_count, entered_count;
} packing;

static lt_status pack_tensor(lt_context *ctx, const lt_parameter *parameter,
                             const lt_raw_argument *tensor, lt_element *value, packing *packed) {
  lt_storage *storage = tensor->storage;
  if (!lt_storage_is_direct(storage, tensor->end)) {
    LT_TRY(lt_storage_enter(ctx, storage, tensor->end));
    packed->entered[packed->entered_count++] = storage;
  }
  if (tensor->end == 0) return LT_OK; /* with no elements its address is NULL */
  CUdeviceptr address =
      lt_device_pointer(storage->data + tensor->offset * lt_dtype_size(tensor->dtype));
  if (address & ((unsigned)parameter->alignment - 1)) {
    return lt_refuse(ctx, "the pointer must be aligned to %d bytes, but the tensor is at 0x%llx",
                     parameter->alignment, address);
  }
  memcpy(value, &address, sizeof address);
  packed->accesses[packed->access_count++] =
      (lt_access){storage, parameter->passing == LT_BY_POINTER};
  return LT_OK;
}

static lt_status pack(lt_context *ctx, const lt_parameters *parameters,
                      const lt_raw_argument *arguments, packing *packed) {
  for (int i = 0; i < parameters->count; i++) {
    packed->addresses[i] = &packed->values[i];
    if (arguments[i].kind != LT_RAW_TENSOR) continue;
    lt_status status =
        pack_tensor(ctx, &parameters->at[i], &arguments[i], &packed->values[i], packed);
    if (status != LT_OK) return lt_parameters_blame(ctx, parameters, i, status);
  }
  return LT_OK;
}

lt_status lt_raw_kernel_launch(lt_context *ctx, lt_raw_kernel *kernel,
                               const lt_raw_launch *launch) {
  packing packed;
  lt_device device = kernel->device;
  LT_TRY(lt_parameters_check(ctx, &kernel->parameters, launch, packed.values, &device));
  instance *loaded = &kernel->instances[device];
  if (!loaded->kernel) LT_TRY(instantiate(ctx, kernel, device));
  lt_launch checked = {.parameters = packed.addresses, .accesses = packed.accesses};
  LT_TRY(take_shape(ctx, kernel->key, loaded, launch, &checked));
  packed.access_count = packed.entered_count = 0;
  lt_status status = pack(ctx, &kernel->parameters, launch->arguments, &packed);
  checked.access_count = packed.access_count;
  if (status == LT_OK) status = lt_launch_kernel(ctx, loaded->kernel, &checked);
  for (int i = 0; i < packed.entered_count; i++) lt_storage_leave(packed.entered[i]);
  return status;
}
