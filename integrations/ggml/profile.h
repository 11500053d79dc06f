// Where a graph's time goes, kernel by kernel. Nothing happens unless LANEGEN_PROFILE is set.
#ifndef LG_GGML_PROFILE_H
#define LG_GGML_PROFILE_H

#include "ggml/abi.h"
#include "lanegen.h"

typedef struct lg_profile lg_profile;

// `indices` say which nodes of `original` the graph was made from. NULL if no profile is wanted.
lg_profile *lg_profile_create(lg_graph *graph, const gg_cgraph *original, const int *indices, size_t count);

// In place of lg_graph_run.
lg_status lg_profile_run(lg_profile *profile);

// Prints the profile and frees it. Accepts NULL.
void lg_profile_finish(lg_profile *profile, const char *device_name);

#endif
