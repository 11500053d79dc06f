#include "commands/check.h"
#include "trial/case.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static int by_name(const FTSENT **a, const FTSENT **b) {
  return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool is_case(const FTSENT *entry) {
  if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP || entry->fts_info == FTS_DC)
    return false;
  const char *extension = strrchr(entry->fts_name, '.');
  return entry->fts_level == 0 || (entry->fts_name[0] != '.' && extension && strcasecmp(extension, ".gguf") == 0);
}

// A case that cannot be opened is kept, to be reported in its turn.
static bool is_wanted(lg_check *check, const char *path) {
  lg_case test;
  lg_problem later;
  bool opened = lg_case_open(&test, path, &check->rig, &later);
  bool wanted = !opened || (test.weights         ? lg_check_wants(check, test.op, test.weights->type)
                            : check->only_chosen ? lg_rig_names_op(&check->rig, test.op)
                                                 : lg_rig_wants_op(&check->rig, test.op));
  if (opened && wanted)
    lg_case_add_need(&test, &check->needs, &later);
  lg_case_close(&test);
  return wanted;
}

bool lg_check_find_cases(lg_check *check, const char *folder, lg_case_paths *cases, lg_problem *problem) {
  FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL, by_name);
  if (!walk)
    return lg_problem_set(problem, "%s: %s", folder, strerror(errno));
  bool ok = true, any = false;
  for (const FTSENT *entry; ok && (entry = fts_read(walk));) {
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
      ok = lg_problem_set(problem, "%s: %s", entry->fts_path, strerror(entry->fts_errno));
    if (!ok || !is_case(entry))
      continue;
    any = true;
    if (is_wanted(check, entry->fts_path)) {
      cases->paths = (char **)lg_must_grow((void *)cases->paths, cases->count + 1, sizeof *cases->paths);
      cases->paths[cases->count++] = lg_must_copy(entry->fts_path);
    }
  }
  fts_close(walk);
  return ok && (any || lg_problem_set(problem, "%s: the folder holds no .gguf case", folder));
}

void lg_check_cases(lg_check *check, const lg_case_paths *cases) {
  for (size_t i = 0; i < cases->count; i++) {
    lg_case test;
    lg_problem problem;
    double nmse = 0;
    bool opened = lg_case_open(&test, cases->paths[i], &check->rig, &problem);
    bool ok = opened && lg_case_add_need(&test, &check->needs, &problem) &&
              lg_case_check(&check->rig, &test, &nmse, &problem);
    lg_check_record(check, opened ? cases->paths[i] : "", ok, nmse, &problem);
    lg_case_close(&test);
  }
}

void lg_case_paths_free(lg_case_paths *cases) {
  for (size_t i = 0; i < cases->count; i++)
    free(cases->paths[i]);
  free((void *)cases->paths);
}
