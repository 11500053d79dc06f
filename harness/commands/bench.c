#include "bench/cublas.h"
#include "bench/floor.h"
#include "bench/peer.h"
#include "commands/report.h"
#include "commands/sweep.h"

#include <stdlib.h>
#include <string.h>

enum { SUSTAIN_MS = 1000 };

typedef struct {
  lg_rig rig;
  lg_bench bench;
  lg_peer *peer;
  const char *cublas; // the peer's library that links it
  lg_report report;
  size_t failures, unchecked;
} sweep;

static void report_cell(sweep *s, const lg_cell *cell, const lg_kit *kit) {
  lg_report *report = &s->report;
  const lg_recipe *recipe = &cell->recipe;
  bool is_attention = cell->op->family == LG_FAMILY_ATTENTION;
  lg_report_text(report, "device", s->rig.device_name);
  lg_report_text(report, "target", s->rig.target);
  if (report->json && !s->rig.take_counts)
    lg_report_text(report, "gpu", lg_device_describe(s->rig.device)->name);
  if (s->rig.kit_count > 1)
    lg_report_text(report, "kernels", kit->folder);
  if (recipe->format)
    lg_report_text(report, "format", recipe->format->name);
  if (recipe->second)
    lg_report_text(report, "second", recipe->second->name);
  lg_report_text(report, "op", cell->op->name);
  if (cell->words)
    lg_report_text(report, "trial", cell->words);
  lg_report_number(report, is_attention ? "keys" : "rows", (double)recipe->rows);
  lg_report_number(report, is_attention ? "head_size" : "k", (double)recipe->k);
  lg_report_number(report, "tokens", (double)recipe->tokens);
  if (is_attention) {
    lg_report_number(report, "heads", (double)(recipe->batch[0] * recipe->repeat[0]));
    lg_report_number(report, "kv_heads", (double)recipe->batch[0]);
  } else if (recipe->experts) {
    lg_report_number(report, "experts", (double)recipe->experts);
    lg_report_number(report, "used", (double)recipe->used);
  }
}

static void report_counts(lg_report *report, const lg_counts_of_op *counts) {
  lg_report_number(report, "valu_per_weight", counts->valu_per_weight);
  lg_report_number(report, "matrix_share", counts->matrix_share);
  lg_report_number(report, "lds_cycles_per_weight", counts->lds_cycles_per_weight);
  lg_report_number(report, "weight_bytes_read_ratio", counts->weight_bytes_read_ratio);
  lg_report_number(report, "waves", (double)counts->waves);
  lg_report_number(report, "vgprs", (double)counts->vgprs);
  lg_report_number(report, "spills", (double)counts->spills);
  lg_report_number(report, "spills_in_all", (double)counts->spills_in_all);
  lg_report_number(report, "lds_bytes", (double)counts->lds_bytes);
  lg_report_number(report, "lds_bytes_per_clock", counts->lds_bytes_per_clock);
  lg_report_number(report, "model_cycles", counts->model_cycles);
}

static void report_times(lg_report *report, const lg_figures *figures, lg_trial *trial, const lg_recipe *recipe) {
  lg_usage_of_weights usage = lg_trial_usage(trial);
  lg_report_number(report, "us", figures->us);
  lg_report_number(report, "gb_per_s", (double)usage.bytes / figures->us / 1e3);
  if (trial->op->family == LG_FAMILY_PRODUCT && !trial->declared)
    lg_report_number(report, "tflop_per_s", 2 * usage.weights * (double)recipe->tokens / figures->us / 1e6);
  if (figures->floor_us > 0)
    lg_report_number(report, "floor_us", figures->floor_us);
}

typedef struct {
  bool tried, ok;
  double us;
  lg_problem problem;
} peer_outcome;

// The peer is timed once for all the kits, and its failure is not ours.
static void report_peer(sweep *s, lg_trial *trial, const lg_figures *figures, peer_outcome *peer) {
  if (!peer->tried)
    peer->ok = lg_peer_time(s->peer, s->rig.ops, trial, figures->cycle, s->bench.sustain_ms, &peer->us, &peer->problem);
  peer->tried = true;
  if (peer->us > 0)
    lg_report_number(&s->report, "peer_us", peer->us);
  if (peer->ok)
    lg_report_number(&s->report, "speedup", peer->us / figures->us);
  else
    lg_report_text(&s->report, "peer_error", peer->problem.text);
}

static void report_cublas(sweep *s, lg_trial *trial, peer_outcome *cublas) {
  if (!cublas->tried)
    cublas->ok = lg_cublas_time(&s->bench, trial, s->cublas, &cublas->us, &cublas->problem);
  cublas->tried = true;
  if (cublas->ok)
    lg_report_number(&s->report, "cublas_us", cublas->us);
  else
    lg_report_text(&s->report, "cublas_error", cublas->problem.text);
}

static void measure_cell(sweep *s, const lg_cell *cell) {
  lg_trial trial;
  lg_problem problem;
  peer_outcome peer = {0}, cublas = {0};
  bool drawn = lg_cell_draw(&s->rig, cell, &trial, &problem);
  for (const lg_kit *kit = s->rig.kits; kit < s->rig.kits + s->rig.kit_count; kit++) {
    lg_figures figures;
    s->rig.context = kit->context;
    if (!drawn || !lg_bench_measure(&s->bench, &trial, &figures, &problem)) {
      s->failures++;
      fprintf(stderr, "FAIL  %s: %s\n", lg_cell_describe(&s->rig, cell), problem.text);
      if (s->report.json) {
        report_cell(s, cell, kit);
        lg_report_text(&s->report, "error", problem.text);
        lg_report_end(&s->report);
      }
      continue;
    }
    report_cell(s, cell, kit);
    lg_report_text(&s->report, "choice", figures.choice ? figures.choice : "");
    lg_report_number(&s->report, "nmse", figures.nmse);
    if (s->rig.take_counts)
      report_counts(&s->report, &figures.counts);
    else
      report_times(&s->report, &figures, &trial, &cell->recipe);
    if (s->peer)
      report_peer(s, &trial, &figures, &peer);
    if (s->peer && lg_cublas_suits(&s->bench, &trial))
      report_cublas(s, &trial, &cublas);
    lg_report_end(&s->report);
  }
  s->unchecked += drawn && trial.declared && !trial.dst.expected;
  lg_trial_free(&s->rig, &trial);
}

// A cell that cannot be shaped needs nothing, and fails in its turn.
static bool start(sweep *s, lg_cells cells, lg_problem *problem) {
  lg_need_list needs = {0};
  for (const lg_cell *cell = cells.items; cell < cells.items + cells.count; cell++) {
    lg_trial trial;
    if (!cell->words && cell->recipe.format) {
      lg_recipe_add_needs(s->rig.ops, &needs, (lg_need){cell->op->name, cell->recipe.format, cell->recipe.second});
    } else if (lg_cell_shape(cell, s->rig.ops, s->rig.known, &trial, problem)) {
      lg_declared_add_needs(s->rig.ops, &trial, &needs);
    }
  }
  if (!needs.count)
    return lg_problem_set(problem, "%s: %s", lg_cell_describe(&s->rig, &cells.items[cells.count - 1]), problem->text);
  const char *device = s->rig.request.device;
  if (device && strcmp(device, "hip") == 0 && lg_op_named(s->rig.ops, LG_FLOOR_OP, &(lg_problem){{0}}))
    lg_need_add(&needs, LG_FLOOR_OP, NULL, NULL);
  bool ok = lg_rig_start(&s->rig, needs, problem);
  free(needs.items);
  return ok;
}

static bool open_peer(sweep *s, const char *folder, lg_problem *problem) {
  if (s->rig.take_counts)
    return lg_problem_set(problem, "--peer compares times, and the simulator gives none");
  s->cublas = lg_string("%s/libggml-cuda.so", folder);
  s->peer = lg_peer_open(folder, problem);
  if (!s->peer)
    return false;
  if (strcmp(lg_peer_backend(s->peer), "CPU") == 0)
    return lg_problem_set(problem, "%s: no GPU backend of ggml loads from there; try ldd on its library", folder);
  if (!s->rig.ggml)
    s->rig.ggml = lg_peer_ggml(s->peer)->library;
  s->rig.ggml_build = lg_peer_ggml(s->peer);
  fprintf(stderr, "peer: %s\n", lg_peer_backend(s->peer));
  return true;
}

static bool bench(lg_call *call, const lg_sweep *asked, const char *peer) {
  if (!call->request.formats.count && !call->request.ops.count)
    return LG_CALL_MISUSED(call, "--format F is missing");
  lg_problem *problem = &call->problem;
  sweep s = {.report.json = asked->json};
  s.bench = (lg_bench){
      .rig = &s.rig, .sustain_ms = (double)asked->sustain_ms, .cold_bytes = LG_COLD_BYTES, .wants_floor = true};
  lg_cells cells = {0};
  bool ok = lg_rig_open(&s.rig, call->request, problem) && lg_sweep_cells(asked, call, &s.rig, &cells);
  ok = ok && start(&s, cells, problem) && (!peer || open_peer(&s, peer, problem));
  if (ok && s.rig.take_counts)
    fprintf(stderr, "These are the simulator's counts, not times.\n");
  for (size_t i = 0; ok && i < cells.count; i++)
    measure_cell(&s, &cells.items[i]);
  if (s.unchecked)
    fprintf(stderr, "Results whose NMSE is null were not checked: that takes --ggml DIR or --peer DIR.\n");
  if (ok)
    problem->text[0] = '\0';
  free(cells.items);
  lg_peer_close(s.peer);
  lg_bench_close(&s.bench);
  lg_rig_close(&s.rig);
  return ok && !s.failures;
}

int lg_command_bench(int argc, char **argv, const lg_provider *provider) {
  lg_call call = {.request.provider = provider};
  lg_sweep asked = {.sustain_ms = SUSTAIN_MS, .needs_format = true};
  const char *peer = NULL;
  const lg_option options[] = {{.more = lg_sweep_options(&asked, &call)},
                               {"peer", "DIR", "also time the ggml build whose libggml.so is there", .text = &peer},
                               {"ggml", "LIB",
                                "take expected values from this library of ggml's, or from the build in this folder",
                                .text = &call.request.ggml},
                               {0}};
  const lg_usage usage = {"bench [--format F] [--op O] --rows M --k K --tokens N [--json]",
                          "Checks an op, then gives its time on a GPU or its counts on the simulator.\n"
                          "Every combination of the lists is measured.",
                          .options = options};
  int status;
  if (!lg_call_parse(&call, usage, argc, argv, &status))
    return status;
  return lg_call_end(&call, bench(&call, &asked, peer));
}
