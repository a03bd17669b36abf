/* An entry is one file, named after the hash of its key: the value, the key and a trailer. */
#include "cuda/disk_cache.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_BYTES (256 * LT_MIB)
#define STORES_PER_TRIM 32
#define HASH_DIGITS 16
#define SUFFIX ".kernel"

typedef struct trailer {
  uint64_t key_size, checksum;
} trailer;

typedef struct path {
  char chars[LT_PATH_SIZE];
} path;

static bool join(path *out, const char *folder, const char *name) {
  return snprintf(out->chars, sizeof out->chars, "%s/%s", folder, name) < LT_PATH_SIZE;
}

static bool find_folder(path *out) {
  const char *chosen = lt_os_path_variable("LUATENSOR_CACHE_DIR");
  if (chosen) return join(out, chosen, "");
  path caches;
  return lt_os_cache_folder(caches.chars) && join(out, caches.chars, "luatensor/kernels");
}

static bool locate(lt_bytes key, path *folder, path *file) {
  char name[HASH_DIGITS + sizeof SUFFIX];
  snprintf(name, sizeof name, "%016" PRIx64 SUFFIX, lt_hash(LT_HASH_START, key.data, key.size));
  return find_folder(folder) && join(file, folder->chars, name);
}

static trailer trailer_of(lt_bytes key, lt_bytes value) {
  return (trailer){key.size, lt_hash(LT_HASH_START, value.data, value.size)};
}

static bool unpack(lt_bytes entry, lt_bytes key, lt_bytes *value) {
  if (entry.size < key.size + sizeof(trailer)) return false;
  *value = (lt_bytes){entry.data, entry.size - key.size - sizeof(trailer)};
  trailer expected = trailer_of(key, *value);
  return memcmp(entry.data + value->size, key.data, key.size) == 0 &&
         memcmp(entry.data + value->size + key.size, &expected, sizeof expected) == 0;
}

bool lt_disk_cache_find(lt_bytes key, lt_bytes *value) {
  path folder, file;
  lt_bytes entry;
  if (!locate(key, &folder, &file) || !lt_os_read_file(file.chars, MOST_BYTES, &entry)) {
    return false;
  }
  if (unpack(entry, key, value)) return true;
  free(entry.data);
  return false;
}

/* The folder may hold other people's files. What a killed writer left behind is ours. */
static bool is_ours(const char *name) {
  return strspn(name, "0123456789abcdef") == HASH_DIGITS &&
         strncmp(name + HASH_DIGITS, SUFFIX, strlen(SUFFIX)) == 0;
}

typedef struct census {
  const char *folder;
  int64_t count, size;
  double total_time;
} census;

static void count_file(const lt_file_info *file, void *user) {
  census *all = user;
  if (!is_ours(file->name)) return;
  all->count++;
  all->size += lt_min(file->size, MOST_BYTES + 1);
  all->total_time += (double)file->written_at;
}

static void remove_if_older(const lt_file_info *file, void *user) {
  const census *all = user;
  path whole;
  if (is_ours(file->name) && (double)file->written_at * (double)all->count <= all->total_time &&
      join(&whole, all->folder, file->name)) {
    lt_os_remove_file(whole.chars);
  }
}

/* While the folder is too full, drops the entries that are older than the average. */
static void trim(const char *folder) {
  for (int64_t size_before = INT64_MAX;;) {
    census all = {folder};
    lt_os_list_files(folder, count_file, &all);
    if (all.size <= MOST_BYTES || all.size >= size_before) return;
    lt_os_list_files(folder, remove_if_older, &all);
    size_before = all.size;
  }
}

void lt_disk_cache_store(lt_bytes key, lt_bytes value) {
  static atomic_uint stores;
  path folder, file;
  if (!locate(key, &folder, &file) || !lt_os_make_folders(folder.chars)) return;
  if (stores++ % STORES_PER_TRIM == 0) trim(folder.chars);
  trailer end = trailer_of(key, value);
  lt_bytes parts[] = {value, key, {(char *)&end, sizeof end}};
  lt_os_replace_file(file.chars, parts, LT_COUNT(parts), true);
}
