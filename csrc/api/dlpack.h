/* Tensors to and from DLPack. `managed` is a DLManagedTensorVersioned, or a DLManagedTensor where
 * `is_legacy` is set. */
#ifndef LTA_DLPACK_H
#define LTA_DLPACK_H

#include "api/api.h"

/* CUDA's and DLPack's handles for the default streams. */
enum { LTA_LEGACY_STREAM = 1, LTA_PER_THREAD_STREAM = 2 };

/* What is settled about an export before its struct is made. */
typedef struct lta_dlpack_terms {
  bool is_legacy;
  bool is_copy;     /* so that the consumer is the memory's only user */
  bool is_borrowed; /* the consumer will finish before the Lua state behind the memory closes */
  bool hides_pinning;
  bool has_unseen_work; /* on a stream that we no longer follow */
} lta_dlpack_terms;

/* Refuses a storage that cannot be exported on these terms. */
lt_status lta_dlpack_check(lt_context *ctx, const lt_storage *storage, bool depends_on_lua,
                           lta_dlpack_terms terms);

/* Readies an entered storage for a consumer on this CUstream, which need not outlive the call, or
 * on the current stream if it is NULL. */
lt_status lta_dlpack_hand_over(lt_context *ctx, lt_storage *storage, void *handle,
                               lta_dlpack_terms *terms);

/* Describes an entered tensor that has been checked and handed over. The struct holds a reference
 * and an export until its deleter is called, from any thread and at any time. */
lt_status lta_dlpack_export(lt_context *ctx, const lt_tensor *t, lta_dlpack_terms terms,
                            void **managed);

/* The storage behind a struct that lta_dlpack_export made, and the context that did; else NULL. */
lt_storage *lta_dlpack_origin(const void *managed, bool is_legacy, const lt_context **ctx);

/* A struct that has been checked, and still belongs to the caller. */
typedef struct lta_dlpack_import {
  void *managed;
  bool is_legacy, is_pinned;
  luatensor_layout layout;
  void *first; /* element */
  lt_tensor tensor;
} lta_dlpack_import;

lt_status lta_dlpack_read(lt_context *ctx, void *managed, bool is_legacy, lta_dlpack_import *out);

/* Gives the tensor a storage, and the caller a reference to it. That takes the struct over, unless
 * it fails. One of our own exports gives back the storage that it came from. */
lt_status lta_dlpack_adopt(lt_context *ctx, lta_dlpack_import *import);

/* Calls the struct's deleter, if it has one. */
void lta_dlpack_delete(void *managed, bool is_legacy);

#endif
