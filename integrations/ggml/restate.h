// Restates one of ggml's nodes as an op of the runtime's, by the op's signature.
#ifndef LG_GGML_RESTATE_H
#define LG_GGML_RESTATE_H

#include "gpu.h"

typedef struct {
  lg_op op; // it points at the tensors below
  lg_tensor sources[LG_MAX_SOURCES], result;
  const lg_signature *signature; // NULL if lanegen has no such op
  const gg_tensor *lacking;      // an operand whose format the library does not have, or NULL
} lg_restated;

// Until a graph runs, its tensors may have no memory, or memory on another device that they will be copied from.
typedef enum { LG_UNPLACED, LG_PLACED } lg_placement;

// Returns NULL, or why the node cannot be restated. The text lasts until this thread's next call.
const char *lg_ggml_restate(lg_gpu *gpu, const gg_tensor *node, lg_placement placement, lg_restated *restated);

bool lg_ggml_is_empty(const gg_tensor *tensor);

// False of views, of empty results, and of the nodes that ggml has turned off for this run.
bool lg_ggml_does_work(const gg_tensor *node);

#endif
