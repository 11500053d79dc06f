// A case is a GGUF file that holds one op: its inputs, and perhaps the result that it should give.
#ifndef LG_CASE_H
#define LG_CASE_H

#include "trial/trial.h"

typedef struct {
  lg_gguf *file;
  const lg_signature *op;
  const lg_gguf_tensor *tensors[LG_DST + 1]; // NULL where it has none
  const lg_gguf_tensor *weights, *second;    // those whose formats pick the plan; each may be NULL
} lg_case;

// Reads the header. The case must be closed whatever the result.
bool lg_case_open(lg_case *test, const char *path, const lg_rig *rig, lg_problem *problem);
void lg_case_close(lg_case *test);

// Adds the plan that it needs, or fails if no format has its type.
bool lg_case_add_need(const lg_case *test, lg_need_list *needs, lg_problem *problem);

// Reads its inputs' bytes. The trial must be freed whatever the result.
bool lg_case_load(const lg_case *test, const lg_signatures *ops, lg_trial *trial, lg_problem *problem);

// Gives the result as the tensor `dst`, whose bytes the caller frees.
bool lg_case_run(lg_rig *rig, const lg_case *test, lg_gguf_item *result, lg_problem *problem);

// Runs it and compares the result with the case's own.
bool lg_case_check(lg_rig *rig, const lg_case *test, double *nmse, lg_problem *problem);

#endif
