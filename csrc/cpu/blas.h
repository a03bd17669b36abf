/* OpenBLAS, loaded for the first large product. */
#ifndef LT_BLAS_H
#define LT_BLAS_H

#include "core/compute.h"

/* False if there is none, or our own loop is quicker. Until lt_blas_end it works on its caller's
 * thread alone: its own way of sharing a product out changes the rounding with the number of
 * threads. */
bool lt_blas_begin(const lt_product *product);
void lt_blas_end(void);

/* Of float32 or float64, with every size and stride within an int. */
void lt_blas_multiply(const lt_product *product);

#endif
