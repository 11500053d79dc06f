// Finds ggml's ops and types in a library of kernels. Their numbers differ between versions and forks of ggml, so they
// are matched by name, when each is first seen. Threads may share a vocabulary.
#ifndef LG_GGML_VOCABULARY_H
#define LG_GGML_VOCABULARY_H

#include "ggml/abi.h"
#include "lanegen_internal.h"

enum { LG_MAX_GGML_OPS = 512, LG_MAX_GGML_TYPES = 1024 };

typedef struct {
  const lg_library *library;
  const char *target;
  const lg_signatures *signatures;
  _Atomic int32_t ops[LG_MAX_GGML_OPS], types[LG_MAX_GGML_TYPES]; // 0 until first seen
} lg_vocabulary;

// Whether a node only names memory, as a view or an input does.
bool lg_ggml_only_names_memory(const gg_tensor *node);

// NULL if the library has no such op.
const lg_signature *lg_vocabulary_op(lg_vocabulary *vocabulary, const gg_tensor *node);

enum { LG_TYPE_UNKNOWN = -1, LG_TYPE_OTHER_BLOCKS = -2 };

// The library's id for one of ggml's types, or one of those two.
int32_t lg_vocabulary_type(lg_vocabulary *vocabulary, int32_t ggml_type);

#endif
