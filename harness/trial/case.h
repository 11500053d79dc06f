// A case is a GGUF file that holds one op: its inputs, and perhaps the result that it should give.
#ifndef LG_CASE_H
#define LG_CASE_H

#include "trial/trial.h"

typedef struct {
  lg_gguf *file;
  lg_op_kind op;
  const lg_gguf_tensor *weights, *second; // the tensors whose formats pick the plan; the second may be NULL
} lg_case;

// Reads the header. The case must be closed whatever the result.
bool lg_case_open(lg_case *test, const char *path, lg_format_list formats, lg_problem *problem);
void lg_case_close(lg_case *test);

// Adds the plan that it needs, or fails if no format has its type.
bool lg_case_add_need(const lg_case *test, lg_need_list *needs, lg_problem *problem);

// Reads its inputs' bytes. The trial must be freed whatever the result.
bool lg_case_load(const lg_case *test, lg_trial *trial, lg_problem *problem);

// Gives the result and its shape, or NULL. The caller frees it.
float *lg_case_run(lg_rig *rig, const lg_case *test, int64_t ne[4], lg_problem *problem);

// Runs it and compares the result with the case's own.
bool lg_case_check(lg_rig *rig, const lg_case *test, double *nmse, lg_problem *problem);

#endif
