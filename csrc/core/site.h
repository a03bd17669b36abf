/* Where a context's storages were made, for as long as their memory lasts. */
#ifndef LT_SITE_H
#define LT_SITE_H

#include "core/storage.h"

/* Guarded by LT_LOCK_BUDGET. */
struct lt_site {
  lt_node node;
  lt_list *list; /* NULL once the context has closed */
  int64_t nbytes;
  lt_device device;
  int line;
  size_t size; /* of this record, and so the distance to the next in a copy */
  char file[];
};

/* For a new storage. Without memory for the record, it goes unlisted. */
void lt_site_note(lt_context *ctx, lt_storage *storage, const char *file, int line);

/* These two are safe on any thread. */
void lt_site_resize(lt_site *site, int64_t nbytes);
void lt_site_forget(lt_site *site);

/* Gives the bytes that the context's records take, and copies them, oldest first, if they fit. */
size_t lt_sites_copy(const lt_context *ctx, char *out, size_t room);

void lt_sites_close(lt_context *ctx);

#endif
