/* NVRTC, loaded on first use. */
#ifndef LT_COMPILER_H
#define LT_COMPILER_H

#include "cuda/module.h"

#include <stdio.h>

/* Writes all that decides what lt_compile gives, and nothing that depends on this machine's paths.
 * It does not load NVRTC. */
void lt_compile_describe(const lt_recipe *recipe, int architecture, FILE *out);

/* Writes LT_MAX_EXPRESSIONS symbols, each ended by a zero byte and empty if not asked for, then
 * zeroes up to a multiple of LT_IMAGE_ALIGNMENT, then the image for the driver. Call with no lock
 * held. */
lt_status lt_compile(lt_context *ctx, const lt_recipe *recipe, int architecture, FILE *out);

#define LT_IMAGE_ALIGNMENT 16

#endif
