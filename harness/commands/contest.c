#include "commands/contest.h"

#include "bench/bench.h"

#include <math.h>
#include <stdlib.h>

// A folder that does not open loses, and does not stop the others.
bool lg_contest_open(lg_contest *c, lg_rig_request request, lg_problem *problem) {
  c->candidate_of_kit = lg_must_allocate(c->count, sizeof *c->candidate_of_kit);
  for (size_t i = 0; i < c->count; i++) {
    lg_candidate *candidate = &c->candidates[i];
    lg_kit kit = {.folder = candidate->folder};
    candidate->cost = lg_succeeded(lg_library_open(kit.folder, &kit.library), &candidate->problem) ? 1 : INFINITY;
    if (isinf(candidate->cost))
      continue;
    c->candidate_of_kit[request.kit_count] = i;
    request.kits = lg_must_grow(request.kits, request.kit_count + 1, sizeof kit);
    request.kits[request.kit_count++] = kit;
  }
  if (!request.kit_count)
    return lg_problem_set(problem, "no candidate is a kernel folder%s%s", c->count ? ": " : "",
                          c->count ? c->candidates->problem.text : "");
  return lg_rig_open(&c->rig, request, problem) && lg_rig_start(&c->rig, (lg_need_list){0}, problem);
}

void lg_contest_close(lg_contest *c) {
  lg_rig_close(&c->rig);
  free(c->candidate_of_kit);
}

bool lg_contest_measure(lg_contest *c, lg_cells cells, int sustain_ms, int compute_units, lg_problem *problem) {
  lg_bench bench = {
      .rig = &c->rig, .sustain_ms = sustain_ms, .cold_bytes = LG_COLD_BYTES, .compute_units = compute_units};
  bool ok = true;
  for (size_t r = 0; ok && r < cells.count; r++) {
    lg_trial trial;
    ok = lg_cell_draw(&c->rig, &cells.items[r], &trial, problem);
    for (size_t kit = 0; ok && kit < c->rig.kit_count; kit++) {
      lg_candidate *candidate = &c->candidates[c->candidate_of_kit[kit]];
      lg_figures figures;
      c->rig.context = c->rig.kits[kit].context;
      if (isfinite(candidate->cost) && lg_bench_measure(&bench, &trial, &figures, &candidate->problem))
        candidate->cost *= pow(c->rig.take_counts ? figures.counts.model_cycles : figures.us, 1 / (double)cells.count);
      else
        candidate->cost = INFINITY;
    }
    lg_trial_free(&c->rig, &trial);
  }
  lg_bench_close(&bench);
  return ok;
}

const char *lg_contest_unit(const lg_contest *c) {
  return c->rig.take_counts ? "model cycles" : "us";
}

bool lg_rank(lg_ranking *ranking, lg_candidate *candidates, size_t count, lg_problem *problem) {
  lg_contest c = {.candidates = candidates, .count = count};
  lg_rig_request request = {
      .device = ranking->device, .target = ranking->target, .formats = {&ranking->format, ranking->format != NULL}};
  lg_cells cells = {lg_must_allocate(ranking->shape_count, sizeof(lg_cell)), ranking->shape_count};
  const lg_signature *op = lg_contest_open(&c, request, problem) ? lg_op_named(c.rig.ops, ranking->op, problem) : NULL;
  bool ok = op;
  for (size_t i = 0; ok && i < cells.count; i++)
    cells.items[i] = lg_sweep_cell(op, ranking->format ? c.rig.chosen.items : NULL, ranking->shapes[i]);
  ok = ok && lg_contest_measure(&c, cells, LG_CONTEST_SUSTAIN_MS, ranking->compute_units, problem);
  ranking->unit = lg_contest_unit(&c);
  free(cells.items);
  lg_contest_close(&c);
  return ok;
}

bool lg_shape_schedule(lg_planner *planner, lg_op_kind op, const lg_format_facts *format, const lg_format_facts *second,
                       lg_shape shape, lg_schedule *schedule, lg_problem *problem) {
  const lg_signatures *ops = lg_planner_signatures(planner);
  lg_cell cell = lg_sweep_cell(lg_signature_of(ops, op), format, shape);
  cell.recipe.second = second;
  lg_trial trial;
  if (!lg_cell_shape(&cell, ops, (lg_format_list){format, format != NULL}, &trial, problem))
    return false;
  lg_op described = lg_trial_op(&trial);
  return lg_succeeded(lg_planner_schedule(planner, &described, schedule), problem);
}
