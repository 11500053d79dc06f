// The four kinds of check. Each first names the plans that it needs, and runs once the kernels are there.
#ifndef LG_CHECK_H
#define LG_CHECK_H

#include "gguf/gguf.h"
#include "trial/rig.h"

typedef struct {
  lg_rig rig;
  bool only_chosen; // --format narrows the cases and the tensors
  lg_need_list needs;
  size_t passed, failed, unjudged;

  lg_names own_trials; // in place of those that the ops' files state
  const char *expected_folder, *record_folder;
  struct lg_listed_trial *trials;
  size_t trial_count;
} lg_check;

bool lg_check_wants(const lg_check *check, const lg_signature *op, int32_t type);

// Counts a result, and prints its line.
void lg_check_record(lg_check *check, const char *what, bool ok, double nmse, const lg_problem *problem);

typedef struct {
  char **paths;
  size_t count;
} lg_case_paths;

bool lg_check_find_cases(lg_check *check, const char *folder, lg_case_paths *cases, lg_problem *problem);
void lg_check_cases(lg_check *check, const lg_case_paths *cases);
void lg_case_paths_free(lg_case_paths *cases);

void lg_check_model_needs(lg_check *check, const lg_gguf *model);
void lg_check_model(lg_check *check, const lg_gguf *model);

bool lg_check_format_needs(lg_check *check, lg_problem *problem);
void lg_check_formats(lg_check *check);

void lg_check_declared_needs(lg_check *check);
bool lg_check_declared(lg_check *check, lg_problem *problem);

#endif
