// `lanegen-run tune`
#include "commands/contest.h"
#include "commands/report.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool find_candidates(lg_contest *c, const char *parent, lg_problem *problem) {
  struct dirent **entries;
  int count = scandir(parent, &entries, NULL, versionsort);
  if (count < 0)
    return lg_problem_set(problem, "%s: %s", parent, strerror(errno));
  c->candidates = lg_must_allocate((size_t)count, sizeof *c->candidates);
  for (int i = 0; i < count; i++) {
    const char *path = lg_string("%s/%s", parent, entries[i]->d_name);
    struct stat status;
    if (entries[i]->d_name[0] != '.' && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
      c->candidates[c->count++].folder = path;
    free(entries[i]);
  }
  free((void *)entries);
  return c->count || lg_problem_set(problem, "%s: the folder holds no candidates", parent);
}

static int by_cost(const void *left, const void *right) {
  const lg_candidate *a = left, *b = right;
  return a->cost != b->cost ? (a->cost > b->cost) - (a->cost < b->cost) : strverscmp(a->folder, b->folder);
}

static void print_ranking(lg_contest *c, bool json) {
  qsort(c->candidates, c->count, sizeof *c->candidates, by_cost);
  lg_report report = {.json = json};
  for (const lg_candidate *candidate = c->candidates; candidate < c->candidates + c->count; candidate++) {
    lg_report_text(&report, "candidate", strrchr(candidate->folder, '/') + 1);
    if (isfinite(candidate->cost)) {
      lg_report_number(&report, "cost", candidate->cost);
      lg_report_text(&report, "unit", lg_contest_unit(c));
    } else {
      lg_report_text(&report, "error", candidate->problem.text);
    }
    lg_report_end(&report);
  }
}

static bool rank_folder(lg_call *call, const lg_sweep *asked, const char *folder) {
  lg_problem *problem = &call->problem;
  lg_contest c = {0};
  lg_cells cells = {0};
  bool ok = find_candidates(&c, folder, problem) && lg_contest_open(&c, call->request, problem) &&
            lg_sweep_cells(asked, call, &c.rig, &cells) &&
            lg_contest_measure(&c, cells, (int)asked->sustain_ms, 0, problem);
  if (ok) {
    print_ranking(&c, asked->json);
    ok = isfinite(c.candidates->cost) || lg_problem_set(problem, "%s: no candidate gives a right result", folder);
  }
  free(cells.items);
  lg_contest_close(&c);
  free(c.candidates);
  return ok;
}

int lg_command_tune(int argc, char **argv) {
  lg_call call = {.finds_kernels = true};
  lg_sweep asked = {.sustain_ms = LG_CONTEST_SUSTAIN_MS};
  const lg_usage usage = {
      "tune DIR [--format F] [--op O] [--rows M,..] [--k K,..] [--tokens N,..]",
      "Checks each kernel folder inside DIR, and ranks them, best first, by the geometric mean over the\n"
      "shapes: of time on a GPU, of a cost model on the simulator.",
      lg_sweep_options(&asked, &call), .least_operands = 1, .most_operands = 1};
  int status;
  if (!lg_call_parse(&call, usage, argc, argv, &status))
    return status;
  return lg_call_end(&call, rank_folder(&call, &asked, call.operands.items[0]));
}
