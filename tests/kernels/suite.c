#include "suite.h"

#include "base/hint.h"
#include "commands/call.h"

#include <stdlib.h>
#include <string.h>

static const struct {
  const char *name;
  void (*run)(suite *s);
} groups[] = {{"shapes", test_shapes},       {"offsets", test_offsets},     {"tables", test_tables},
              {"precision", test_precision}, {"attention", test_attention}, {"caches", test_caches},
              {"lengths", test_lengths},     {"fusions", test_fusions},     {"property", test_property}};

bool suite_takes(suite *s, lg_recipe *recipe, const char *format, const char *second) {
  const lg_rig *rig = &s->rig;
  const lg_signature *op = lg_signature_of(rig->ops, recipe->op);
  if (!lg_rig_wants_op(rig, op) || (rig->request.formats.count && !lg_format_by_name(rig->chosen, format)))
    return false;
  recipe->seed = recipe->seed ? recipe->seed : s->seed;
  recipe->format = lg_format_by_name(rig->known, format);
  recipe->second = second ? lg_format_by_name(rig->known, second) : NULL;
  if (recipe->format && (recipe->second || !second) && lg_rig_kit_with(rig, recipe->op, recipe->format, recipe->second))
    return true;
  if (s->complete || s->verbose)
    printf("%s  the folder has no %s for %s %s\n", s->complete ? "FAIL" : "skip", op->name, format,
           second ? second : "");
  ++*(s->complete ? &s->failed : &s->skipped);
  return false;
}

void suite_record(suite *s, const char *test, const lg_recipe *recipe, bool ok, const lg_problem *problem) {
  lg_problem what;
  if (!ok)
    printf("FAIL  %s: %s\n      %s\n", test, lg_recipe_describe(s->rig.ops, recipe, &what), problem->text);
  else if (s->verbose)
    printf("ok    %s: %s\n", test, lg_recipe_describe(s->rig.ops, recipe, &what));
  fflush(stdout);
  ++*(ok ? &s->passed : &s->failed);
}

void suite_check_arranged(suite *s, const char *test, const char *format, lg_recipe recipe, arranger *arrange) {
  if (!suite_takes(s, &recipe, format, NULL))
    return;
  lg_trial trial;
  lg_problem problem;
  bool ok = lg_recipe_draw(&s->rig, &recipe, &trial, &problem);
  if (ok && arrange)
    arrange(&trial);
  suite_record(s, test, &recipe, ok && lg_trial_check(&s->rig, &trial, NULL, &problem), &problem);
  lg_trial_free(&s->rig, &trial);
}

void suite_check(suite *s, const char *test, const char *format, lg_recipe recipe) {
  suite_check_arranged(s, test, format, recipe, NULL);
}

lg_context *suite_context_without(suite *s, const char *pattern, lg_problem *problem) {
  const char *outer = getenv("LANEGEN_DISABLE");
  char *before = lg_must_copy(outer ? outer : "");
  lg_problem patterns;
  lg_problem_set(&patterns, "%s%s%s", before, before[0] ? "," : "", pattern);
  setenv("LANEGEN_DISABLE", patterns.text, 1);
  lg_context *context = NULL;
  lg_succeeded(lg_context_create_for(s->rig.device, s->rig.kits->library, s->rig.target, &context), problem);
  setenv("LANEGEN_DISABLE", before, 1);
  free(before);
  return context;
}

bool suite_schedule(lg_context *context, const lg_recipe *recipe, lg_schedule *schedule, lg_problem *problem) {
  lg_trial trial;
  if (!lg_recipe_shape(lg_planner_signatures(lg_context_planner(context)), recipe, &trial, problem))
    return false;
  lg_op op = lg_trial_op(&trial);
  return lg_succeeded(lg_planner_schedule(lg_context_planner(context), &op, schedule), problem);
}

static bool check_group_names(lg_call *call, const lg_names *only) {
  lg_names names = {0};
  for (size_t i = 0; i < sizeof groups / sizeof *groups; i++)
    lg_names_add(&names, groups[i].name);
  for (size_t i = 0; i < only->count; i++)
    if (lg_names_find(&names, only->items[i]) < 0)
      return LG_CALL_MISUSED(call, "unknown group '%s'; %s", only->items[i], lg_names_hint(&names, only->items[i]));
  return true;
}

static bool run_groups(suite *s, const lg_names *only, lg_problem *problem) {
  for (size_t i = 0; i < sizeof groups / sizeof *groups; i++)
    if (!only->count || lg_names_find(only, groups[i].name) >= 0)
      groups[i].run(s);
  printf("%zu passed, %zu failed, %zu skipped\n", s->passed, s->failed, s->skipped);
  return (s->passed && !s->failed) || lg_problem_set(problem, s->failed ? "kernels failed" : "no test ran");
}

int main(int argc, char **argv) {
  lg_call call = {0};
  suite s = {0};
  lg_names only = {0};
  long long seed = 1, draws = 2, work = 1;
  const lg_option options[] = {
      {"only", "G,..", "groups: shapes, offsets, tables, precision, attention, caches, lengths, fusions, property",
       .list = &only},
      {"format", "F,..", "only these formats", .each = &call.request.formats},
      {"op", "O,..", "only these ops", .each = &call.request.ops},
      {"seed", "N", "default 1", .number = &seed},
      {"draws", "N", "property test: random trials for each way through each plan; default 2", .number = &draws},
      {"work", "N", "property test: let trials be N times as large; default 1", .number = &work},
      {"ggml", "LIB", "take the weights' values from this library, not from get_rows", .text = &call.request.ggml},
      {"complete", NULL, "fail where the folder lacks a plan that a test needs", .flag = &s.complete},
      {"verbose", NULL, "also name what passes or is skipped", 'v', .flag = &s.verbose},
      {0}};
  int status;
  if (!lg_call_parse(&call, (lg_usage){"[OPTIONS]", "Tests the kernels of a folder.", .options = options}, argc, argv,
                     &status))
    return status;
  s.seed = (uint64_t)seed;
  s.draws = draws;
  s.work = (double)work;
  bool ok = check_group_names(&call, &only) && lg_rig_open(&s.rig, call.request, &call.problem) &&
            lg_rig_start(&s.rig, (lg_need_list){0}, &call.problem) && run_groups(&s, &only, &call.problem);
  lg_rig_close(&s.rig);
  return lg_call_end(&call, ok);
}
