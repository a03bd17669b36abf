#include "cuda/kernel.h"

#include "core/os.h"
#include "core/os_files.h"
#include "cuda/graph.h"

#include <stdlib.h>
#include <string.h>

#ifndef MOST_KERNELS
#define MOST_KERNELS 1024
#endif

typedef struct entry {
  lt_kernel kernel; /* first */
  atomic_int references;
  struct entry *next;
  uint64_t hash, last_use;
  lt_kernel_key key;
  _Alignas(8) char bytes[];
} entry;

/* Guarded by LT_LOCK_KERNELS. */
static entry *buckets[2 * MOST_KERNELS];
static int loaded;
static uint64_t lookups;

void lt_kernel_retain(lt_kernel *kernel) { ((entry *)kernel)->references++; }
void lt_kernel_release(lt_kernel *kernel) { ((entry *)kernel)->references--; }

static uint64_t hash_of(const lt_kernel_key *key) {
  uint64_t hash = key->size;
  for (size_t at = 0; at + sizeof hash <= key->size; at += sizeof hash) {
    uint64_t word;
    memcpy(&word, (const char *)key->bytes + at, sizeof word);
    hash = (hash << 11 | hash >> 53) + word;
  }
  return (hash ^ hash >> 32) * UINT64_C(0x9E3779B97F4A7C15);
}

static entry **bucket_of(uint64_t hash) { return &buckets[(hash >> 48) % LT_COUNT(buckets)]; }

static entry *take(lt_device device, const lt_kernel_key *key, uint64_t hash) {
  entry *e = *bucket_of(hash);
  while (e && (e->hash != hash || e->kernel.device != device || e->key.write != key->write ||
               e->key.size != key->size || memcmp(e->bytes, key->bytes, key->size) != 0)) {
    e = e->next;
  }
  if (!e) return NULL;
  e->references++;
  e->last_use = ++lookups;
  return e;
}

static bool can_go(const entry *e) {
  return e->references == 0 && !lt_gpu_captures(e->kernel.device);
}

/* A capture, ours or the host's, rules the wait out. */
static bool await_launches(lt_device device) {
  lt_lock(LT_LOCK_GPU);
  bool has_waited = !lt_gpu_captures(device) && lt_gpu_drain(NULL, device) == LT_OK;
  lt_unlock(LT_LOCK_GPU);
  return has_waited;
}

static void insert(entry *e) {
  e->next = *bucket_of(e->hash);
  *bucket_of(e->hash) = e;
  loaded++;
}

/* Takes a chain of entries that are in no bucket. Their last launches may still be queued. */
static void unload(entry *chain) {
  bool is_drained[LT_MAX_GPUS] = {false};
  while (chain) {
    entry *e = chain;
    lt_device device = e->kernel.device;
    bool must_stay = false;
    chain = e->next;
    if (e->kernel.module.handle && lt_gpu_enter(NULL, device) == LT_OK) {
      if (e->last_use && !is_drained[device])
        must_stay = !(is_drained[device] = await_launches(device));
      if (!must_stay) LT_RELAXED(lt_cu.ModuleUnload(e->kernel.module.handle));
      lt_gpu_leave();
    }
    if (must_stay) {
      lt_lock(LT_LOCK_KERNELS);
      insert(e);
      lt_unlock(LT_LOCK_KERNELS);
      continue;
    }
    for (int i = 0; i < LT_MAX_EXPRESSIONS; i++) free(e->kernel.module.symbols[i]);
    free(e);
  }
}

static void unload_later(void *chain) { unload(*(entry **)chain); }

static int compare_uses(const void *a, const void *b) {
  uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
  return (left > right) - (left < right);
}

static entry *remove_unused_since(uint64_t lookup) {
  entry *removed = NULL;
  for (int i = 0; i < LT_COUNT(buckets); i++) {
    for (entry **link = &buckets[i], *e; (e = *link);) {
      if (!can_go(e) || e->last_use > lookup) {
        link = &e->next;
        continue;
      }
      *link = e->next;
      e->next = removed;
      removed = e;
      loaded--;
    }
  }
  return removed;
}

/* Unloading stalls the device, so half of what can go goes at once. */
static entry *remove_older_half(void) {
  uint64_t uses[MOST_KERNELS];
  size_t count = 0;
  for (int i = 0; i < LT_COUNT(buckets); i++) {
    for (entry *e = buckets[i]; e && count < MOST_KERNELS; e = e->next) {
      if (can_go(e)) uses[count++] = e->last_use;
    }
  }
  if (count < MOST_KERNELS / 2) return NULL;
  qsort(uses, count, sizeof *uses, compare_uses);
  return remove_unused_since(uses[count / 2]);
}

void lt_kernels_unload(void) {
  lt_lock(LT_LOCK_KERNELS);
  entry *removed = loaded > 0 ? remove_unused_since(UINT64_MAX) : NULL;
  lt_unlock(LT_LOCK_KERNELS);
  unload(removed);
}

static lt_status no_memory(lt_context *ctx) {
  return lt_fail(ctx, LT_ERROR_MEMORY, "out of memory on cpu: cannot allocate a kernel");
}

static lt_status load(lt_context *ctx, entry *e) {
  lt_bytes source = {0};
  FILE *text = lt_os_open_stream(&source);
  if (!text) return no_memory(ctx);
  lt_recipe recipe = {NULL};
  lt_kernel *kernel = &e->kernel;
  e->key.write(e->bytes, text, &recipe);
  bool is_whole = lt_os_close_stream(text, &source);
  recipe.source = source.data;
  lt_status status =
      is_whole ? lt_module_load(ctx, kernel->device, &recipe, &kernel->module) : no_memory(ctx);
  free(source.data);
  if (status != LT_OK) {
    kernel->module = (lt_module){NULL};
    return status;
  }
  const char *symbol = kernel->module.symbols[0] ? kernel->module.symbols[0] : "lt_kernel";
  LT_TRY(lt_gpu_enter(ctx, kernel->device));
  status = LT_CU(ctx, ModuleGetFunction, &kernel->function, kernel->module.handle, symbol);
  lt_gpu_leave();
  return status;
}

LT_NOINLINE static lt_status add(lt_context *ctx, lt_device device, const lt_kernel_key *key,
                                 uint64_t hash, entry **out) {
  LT_TRY(lt_gpu_open(ctx, device));
  entry *fresh = calloc(1, sizeof *fresh + key->size), *spare = fresh;
  if (!fresh) return no_memory(ctx);
  fresh->kernel.device = device;
  fresh->hash = hash;
  fresh->key = *key;
  memcpy(fresh->bytes, key->bytes, key->size);
  lt_status status = load(ctx, fresh);
  lt_lock(LT_LOCK_KERNELS);
  /* Another thread may have loaded the same. */
  if (status == LT_OK && !(*out = take(device, key, hash))) {
    spare = loaded >= MOST_KERNELS ? remove_older_half() : NULL;
    insert(fresh);
    *out = take(device, key, hash);
  }
  lt_unlock(LT_LOCK_KERNELS);
  if (spare) lt_after_capture(unload_later, &spare, sizeof(entry *));
  return status;
}

lt_status lt_kernel_get(lt_context *ctx, lt_device device, const lt_kernel_key *key,
                        lt_kernel **out) {
  uint64_t hash = hash_of(key);
  lt_lock(LT_LOCK_KERNELS);
  entry *found = take(device, key, hash);
  lt_unlock(LT_LOCK_KERNELS);
  if (!found) LT_TRY(add(ctx, device, key, hash, &found));
  *out = &found->kernel;
  return LT_OK;
}
