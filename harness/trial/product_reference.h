// The reference of the product family. It knows the addend, the norm and the mix; ggml judges the other fusions.
#ifndef LG_PRODUCT_REFERENCE_H
#define LG_PRODUCT_REFERENCE_H

#include "trial/reference.h"

// Adds the row of dst at `at` to a reference of zeros.
void lg_product_row(lg_trial *trial, const int64_t at[4], const lg_reference *into);
void lg_products_free(struct lg_products *products);

// The NMSE that the trial's kind of weights allows (docs/accuracy.md).
double lg_product_bound(lg_trial *trial);

#endif
