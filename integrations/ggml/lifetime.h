// Finds the results that nothing reads once a graph has run, which a fusion therefore need not write.
#ifndef LG_GGML_LIFETIME_H
#define LG_GGML_LIFETIME_H

#include "ggml/abi.h"

// An element for each node, which is false when in doubt; or NULL if there is no memory. The caller frees it.
bool *lg_ggml_find_temporaries(const gg_cgraph *graph);

#endif
