#include "core/site.h"

#include "core/os.h"

#include <stdlib.h>
#include <string.h>

void lt_site_note(lt_context *ctx, lt_storage *storage, const char *file, int line) {
  if (!ctx->is_open) return;
  size_t length = strlen(file) + 1;
  size_t size = (size_t)lt_round_up((int64_t)(sizeof(lt_site) + length), _Alignof(lt_site));
  lt_site *site = calloc(1, size);
  if (!site) return;
  *site = (lt_site){{0}, &ctx->sites, storage->nbytes, lt_storage_device(storage), line, size};
  memcpy(site->file, file, length);
  storage->site = site;
  lt_lock(LT_LOCK_BUDGET);
  lt_list_append(&ctx->sites, &site->node);
  lt_unlock(LT_LOCK_BUDGET);
}

void lt_site_resize(lt_site *site, int64_t nbytes) {
  lt_lock(LT_LOCK_BUDGET);
  site->nbytes = nbytes;
  lt_unlock(LT_LOCK_BUDGET);
}

void lt_site_forget(lt_site *site) {
  lt_lock(LT_LOCK_BUDGET);
  if (site->list) lt_list_remove(site->list, &site->node);
  lt_unlock(LT_LOCK_BUDGET);
  free(site);
}

size_t lt_sites_copy(const lt_context *ctx, char *out, size_t room) {
  size_t used = 0;
  lt_lock(LT_LOCK_BUDGET);
  for (const lt_node *node = ctx->sites.first; node; node = node->next) {
    const lt_site *site = LT_OWNER(node, lt_site, node);
    if (used + site->size <= room) memcpy(out + used, site, site->size);
    used += site->size;
  }
  lt_unlock(LT_LOCK_BUDGET);
  return used;
}

void lt_sites_close(lt_context *ctx) {
  lt_lock(LT_LOCK_BUDGET);
  for (lt_node *node = ctx->sites.first; node; node = node->next) {
    LT_OWNER(node, lt_site, node)->list = NULL;
  }
  ctx->sites = (lt_list){NULL, NULL};
  lt_unlock(LT_LOCK_BUDGET);
}
