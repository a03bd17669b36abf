/* Values by key, in a folder that processes share. It may forget, and no failure of its own is an
 * error, but it never gives a value that was not stored whole under that very key. */
#ifndef LT_DISK_CACHE_H
#define LT_DISK_CACHE_H

#include "core/os_files.h"

/* The caller frees the value's data. */
bool lt_disk_cache_find(lt_bytes key, lt_bytes *value);
void lt_disk_cache_store(lt_bytes key, lt_bytes value);

/* FNV-1a. Start from LT_HASH_START, or go on from an earlier result. */
#define LT_HASH_START UINT64_C(0xcbf29ce484222325)

static inline uint64_t lt_hash(uint64_t hash, const void *data, size_t size) {
  for (size_t i = 0; i < size; i++) hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3;
  return hash;
}

#endif
