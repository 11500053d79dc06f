#include "suite.h"

#include "commands/flags.h"

#include <stdlib.h>
#include <string.h>

static const struct {
  const char *name;
  void (*run)(suite *s);
} groups[] = {{"shapes", test_shapes},       {"offsets", test_offsets}, {"tables", test_tables},
              {"attention", test_attention}, {"lengths", test_lengths}, {"property", test_property}};

bool suite_takes(suite *s, lg_recipe *recipe, const char *format, const char *second) {
  const lg_rig *rig = &s->rig;
  if ((s->ops && !(s->ops >> recipe->op & 1)) || (rig->request.formats && !lg_format_by_name(rig->chosen, format)))
    return false;
  recipe->format = lg_format_by_name(rig->known, format);
  recipe->second = second ? lg_format_by_name(rig->known, second) : NULL;
  if (recipe->format && (recipe->second || !second) && lg_rig_kit_with(rig, recipe->op, recipe->format, recipe->second))
    return true;
  if (s->complete || s->verbose)
    printf("%s  the folder has no %s for %s %s\n", s->complete ? "FAIL" : "skip", lg_op_name(recipe->op), format,
           second ? second : "");
  ++*(s->complete ? &s->failed : &s->skipped);
  return false;
}

void suite_record(suite *s, const char *test, const lg_recipe *recipe, bool ok, const lg_problem *problem) {
  lg_problem what;
  if (!ok)
    printf("FAIL  %s: %s\n      %s\n", test, lg_recipe_describe(recipe, &what), problem->text);
  else if (s->verbose)
    printf("ok    %s: %s\n", test, lg_recipe_describe(recipe, &what));
  fflush(stdout);
  ++*(ok ? &s->passed : &s->failed);
}

void suite_check(suite *s, const char *test, const char *format, lg_recipe recipe) {
  lg_problem problem;
  recipe.seed = s->seed;
  if (suite_takes(s, &recipe, format, NULL))
    suite_record(s, test, &recipe, lg_recipe_check(&s->rig, &recipe, NULL, &problem), &problem);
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
  if (!lg_recipe_shape(recipe, &trial, problem))
    return false;
  lg_op op = lg_trial_op(&trial);
  return lg_succeeded(lg_planner_schedule(lg_context_planner(context), &op, schedule), problem);
}

static bool run_groups(lg_flags *flags, lg_problem *problem) {
  suite s = {.complete = lg_flag_text(flags, "complete"), .verbose = lg_flag_text(flags, "verbose")};
  const char *only = lg_flag_list(flags, "only");
  int64_t seed = 0, work = 0;
  bool ok = lg_flag_ops(flags, &s.ops, problem) && lg_flag_count(flags, "seed", 1, &seed, problem) &&
            lg_flag_count(flags, "draws", 2, &s.draws, problem) && lg_flag_count(flags, "work", 1, &work, problem) &&
            lg_rig_open(&s.rig, lg_flags_request(flags), problem) && lg_rig_start(&s.rig, (lg_need_list){0}, problem);
  s.seed = (uint64_t)seed;
  s.work = (double)work;
  for (size_t i = 0; ok && i < sizeof groups / sizeof *groups; i++)
    if (!only || strstr(only, groups[i].name))
      groups[i].run(&s);
  if (ok) {
    printf("%zu passed, %zu failed, %zu skipped\n", s.passed, s.failed, s.skipped);
    lg_problem_set(problem, s.passed + s.failed ? "kernels failed" : "no test ran");
  }
  lg_rig_close(&s.rig);
  return ok && s.passed && !s.failed;
}

int main(int argc, char **argv) {
  static const lg_option_spec own[] = {
      {"only", "G,..", "groups: shapes, offsets, tables, attention, lengths, property", 0},
      {"format", "F,..", "only these formats", 0},
      {"op", "O,..", "only these ops", 0},
      {"seed", "N", "default 1", 0},
      {"draws", "N", "property test: random trials for each way through each plan; default 2", 0},
      {"work", "N", "property test: let trials be N times as large; default 1", 0},
      {"ggml", "LIB", "take the weights' values from this library, not from get_rows", 0},
      {"complete", NULL, "fail where the folder lacks a plan that a test needs", 0},
      {"verbose", NULL, "also name what passes or is skipped", 'v'},
      {0}};
  static const lg_harness_command command = {
      .synopsis = "[options]", .purpose = "Tests the kernels of a folder.", .own = own, .work = run_groups};
  argv[0] = "";
  return lg_flags_main(&command, argc, argv, NULL);
}
