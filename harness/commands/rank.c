#include "harness/rank.h"

#include "bench/bench.h"
#include "commands/report.h"
#include "commands/sweep.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { SUSTAIN_MS = 20 };

typedef struct {
  lg_rig rig;
  lg_candidate *candidates;
  size_t count;
  size_t *candidate_of_kit;
} contest;

// A folder that does not open loses, and does not stop the others.
static bool open_contest(contest *c, lg_rig_request request, lg_problem *problem) {
  c->candidate_of_kit = lg_must_allocate(c->count, sizeof *c->candidate_of_kit);
  for (size_t i = 0; i < c->count; i++) {
    lg_candidate *candidate = &c->candidates[i];
    const lg_library *library;
    candidate->cost = INFINITY;
    if (!lg_succeeded(lg_library_open(candidate->folder, &library), &candidate->problem))
      continue;
    lg_library_close(library);
    candidate->cost = 1;
    c->candidate_of_kit[request.folders.count] = i;
    lg_names_add(&request.folders, candidate->folder);
  }
  if (!request.folders.count)
    return lg_problem_set(problem, "no candidate is a kernel folder%s%s", c->count ? ": " : "",
                          c->count ? c->candidates->problem.text : "");
  return lg_rig_open(&c->rig, request, problem) && lg_rig_start(&c->rig, (lg_need_list){0}, problem);
}

static void close_contest(contest *c) {
  lg_rig_close(&c->rig);
  free(c->candidate_of_kit);
}

static bool measure_all(contest *c, lg_recipes recipes, int sustain_ms, int compute_units, lg_problem *problem) {
  lg_bench bench = {
      .rig = &c->rig, .sustain_ms = sustain_ms, .cold_bytes = LG_COLD_BYTES, .compute_units = compute_units};
  bool ok = true;
  for (size_t r = 0; ok && r < recipes.count; r++) {
    lg_trial trial;
    ok = lg_recipe_draw(&c->rig, &recipes.items[r], &trial, problem);
    for (size_t kit = 0; ok && kit < c->rig.kit_count; kit++) {
      lg_candidate *candidate = &c->candidates[c->candidate_of_kit[kit]];
      lg_figures figures;
      c->rig.context = c->rig.kits[kit].context;
      if (isfinite(candidate->cost) && lg_bench_measure(&bench, &trial, &figures, &candidate->problem))
        candidate->cost *=
            pow(c->rig.take_counts ? figures.counts.model_cycles : figures.us, 1 / (double)recipes.count);
      else
        candidate->cost = INFINITY;
    }
    lg_trial_free(&c->rig, &trial);
  }
  lg_bench_close(&bench);
  return ok;
}

static const char *unit_of(const lg_rig *rig) {
  return rig->take_counts ? "model cycles" : "us";
}

bool lg_rank(lg_ranking *ranking, lg_candidate *candidates, size_t count, lg_problem *problem) {
  int op = lg_op_by_name(ranking->op);
  if (op < 0)
    return lg_problem_set(problem, "unknown op '%s'", ranking->op);
  contest c = {.candidates = candidates, .count = count};
  lg_rig_request request = {.device = ranking->device, .target = ranking->target, .formats = {&ranking->format, 1}};
  lg_recipes recipes = {lg_must_allocate(ranking->shape_count, sizeof(lg_recipe)), ranking->shape_count};
  bool ok = open_contest(&c, request, problem);
  for (size_t i = 0; ok && i < recipes.count; i++) {
    lg_shape shape = ranking->shapes[i];
    recipes.items[i] = lg_sweep_recipe((lg_op_kind)op, c.rig.chosen.items, shape.rows, shape.k, shape.tokens);
  }
  ok = ok && measure_all(&c, recipes, ranking->sustain_ms ? ranking->sustain_ms : SUSTAIN_MS, ranking->compute_units,
                         problem);
  ranking->unit = unit_of(&c.rig);
  free(recipes.items);
  close_contest(&c);
  return ok;
}

bool lg_shape_schedule(lg_planner *planner, lg_op_kind op, const lg_format_facts *format, const lg_format_facts *second,
                       lg_shape shape, lg_schedule *schedule, lg_problem *problem) {
  lg_recipe recipe = lg_sweep_recipe(op, format, shape.rows, shape.k, shape.tokens);
  recipe.second = second;
  lg_trial trial;
  if (!lg_recipe_shape(&recipe, &trial, problem))
    return false;
  lg_op described = lg_trial_op(&trial);
  return lg_succeeded(lg_planner_schedule(planner, &described, schedule), problem);
}

static bool find_candidates(contest *c, const char *parent, lg_problem *problem) {
  struct dirent **entries;
  int count = scandir(parent, &entries, NULL, versionsort);
  if (count < 0)
    return lg_problem_set(problem, "%s: %s", parent, strerror(errno));
  c->candidates = lg_must_allocate((size_t)count, sizeof *c->candidates);
  for (int i = 0; i < count; i++) {
    char *path = lg_must_allocate(strlen(parent) + strlen(entries[i]->d_name) + 2, 1);
    sprintf(path, "%s/%s", parent, entries[i]->d_name);
    struct stat status;
    if (entries[i]->d_name[0] != '.' && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
      c->candidates[c->count++].folder = path;
    else
      free(path);
    free(entries[i]);
  }
  free((void *)entries);
  return c->count || lg_problem_set(problem, "%s: the folder holds no candidates", parent);
}

static int by_cost(const void *left, const void *right) {
  const lg_candidate *a = left, *b = right;
  return a->cost != b->cost ? (a->cost > b->cost) - (a->cost < b->cost) : strverscmp(a->folder, b->folder);
}

static void print_ranking(contest *c, bool json) {
  qsort(c->candidates, c->count, sizeof *c->candidates, by_cost);
  lg_report report = {.json = json};
  for (const lg_candidate *candidate = c->candidates; candidate < c->candidates + c->count; candidate++) {
    lg_report_text(&report, "candidate", strrchr(candidate->folder, '/') + 1);
    if (isfinite(candidate->cost)) {
      lg_report_number(&report, "cost", candidate->cost);
      lg_report_text(&report, "unit", unit_of(&c->rig));
    } else {
      lg_report_text(&report, "error", candidate->problem.text);
    }
    lg_report_end(&report);
  }
}

static bool rank_folder(lg_call *call, const lg_sweep *asked, const char *folder) {
  lg_problem *problem = &call->problem;
  contest c = {0};
  lg_recipes recipes = {0};
  bool ok = find_candidates(&c, folder, problem) && open_contest(&c, call->request, problem) &&
            lg_sweep_recipes(asked, call, &c.rig, &recipes) &&
            measure_all(&c, recipes, (int)asked->sustain_ms, 0, problem);
  if (ok) {
    print_ranking(&c, asked->json);
    ok = isfinite(c.candidates->cost) || lg_problem_set(problem, "%s: no candidate gives a right result", folder);
  }
  free(recipes.items);
  close_contest(&c);
  for (size_t i = 0; i < c.count; i++)
    free((void *)c.candidates[i].folder);
  free(c.candidates);
  return ok;
}

int lg_command_rank(int argc, char **argv) {
  lg_call call = {.finds_kernels = true};
  lg_sweep asked = {.sustain_ms = SUSTAIN_MS};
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
