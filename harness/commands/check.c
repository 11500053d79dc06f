#include "commands/check.h"

#include "commands/call.h"

#include <stdlib.h>

bool lg_check_wants(const lg_check *check, const lg_signature *op, int32_t type) {
  return lg_rig_wants_op(&check->rig, op) && (!check->only_chosen || lg_format_by_type(check->rig.chosen, type));
}

void lg_check_record(lg_check *check, const char *what, bool ok, double nmse, const lg_problem *problem) {
  if (!ok)
    printf("FAIL  %s%s%s\n", what, what[0] ? ": " : "", problem->text);
  else if (nmse > 0)
    printf("ok    %s: NMSE %.2g\n", what, nmse);
  else
    printf("ok    %s: equal\n", what);
  fflush(stdout);
  ++*(ok ? &check->passed : &check->failed);
}

static bool run_checks(lg_check *check, const char *folder, const lg_gguf *model, lg_problem *problem) {
  lg_case_paths cases = {0};
  bool of_ops = !folder && !model, of_formats = of_ops && !check->own_trials.count;
  bool ok = of_formats ? lg_check_format_needs(check, problem)
                       : !folder || lg_check_find_cases(check, folder, &cases, problem);
  of_formats &= check->needs.count > 0;
  if (of_ops)
    lg_check_declared_needs(check);
  if (model)
    lg_check_model_needs(check, model);
  // With nothing to build, each case and tensor has a failure of its own to report, and needs no device for that.
  ok = ok && (!check->needs.count || lg_rig_start(&check->rig, check->needs, problem));
  if (ok && of_formats)
    lg_check_formats(check);
  ok = ok && lg_check_declared(check, problem);
  if (ok && folder)
    lg_check_cases(check, &cases);
  if (ok && model)
    lg_check_model(check, model);
  lg_case_paths_free(&cases);
  return ok;
}

static bool check_all(lg_call *call, lg_check check, const char *folder, const char *model_path) {
  lg_problem *problem = &call->problem;
  if (check.own_trials.count && !call->request.ops.count)
    return LG_CALL_MISUSED(call, "--trial needs --op");
  if (check.record_folder && !call->request.ggml)
    return LG_CALL_MISUSED(call, "--record needs --ggml, whose results it records");
  if ((folder || model_path) && (check.own_trials.count || check.record_folder))
    return LG_CALL_MISUSED(call, "--trial and --record are not for --cases or --model");
  check.only_chosen = call->request.formats.count;
  lg_gguf *model = NULL;
  bool ok = lg_rig_open(&check.rig, call->request, problem) &&
            (!model_path || (model = lg_gguf_open(model_path, check.rig.known, problem))) &&
            run_checks(&check, folder, model, problem);
  if (ok) {
    printf("%zu passed, %zu failed\n", check.passed, check.failed);
    problem->text[0] = '\0';
    if (check.unjudged && check.passed + check.failed == 0)
      ok = lg_problem_set(problem, "nothing was checked, for want of a reference");
    else if (check.passed + check.failed == 0)
      ok = lg_problem_set(problem, "%s: nothing was checked: no %s fits the formats and ops asked for",
                          folder  ? folder
                          : model ? model_path
                                  : check.rig.target,
                          folder  ? "case"
                          : model ? "tensor"
                                  : "kernel");
  }
  lg_gguf_close(model);
  free(check.needs.items);
  lg_rig_close(&check.rig);
  return ok && check.failed == 0;
}

int lg_command_check(int argc, char **argv, const lg_provider *provider) {
  lg_call call = {.request.provider = provider};
  lg_check check = {0};
  const char *cases = NULL, *model = NULL;
  const lg_option options[] = {
      {"format", "F,..", "only these formats: names, or paths of templates", .each = &call.request.formats},
      {"op", "O,..", "only these ops: names, or paths of their files", .each = &call.request.ops},
      {"cases", "DIR", "run each .gguf case in this folder and below it", .text = &cases},
      {"model", "M.gguf", "run the kernels on this model's tensors", .text = &model},
      {"ggml", "LIB", "take expected values from this library of ggml's, or from the build in this folder",
       .text = &call.request.ggml},
      {"trial", "WORDS", "run this, such as 'x=64x3:view eps=1e-6', and not the op's own tests",
       .each = &check.own_trials},
      {"record", "DIR", "keep ggml's results for the ops' tests in this folder", .text = &check.record_folder},
      {"expected", "DIR", "take recorded results from this folder; default: lanegen's own",
       .text = &check.expected_folder},
      {0}};
  const lg_usage usage = {
      "check [--format F,..] [--op O,..] [--cases DIR] [--model M.gguf] [--ggml LIB]",
      "Runs kernels against expected values. With neither cases nor a model, it runs each format's kernels\n"
      "on random blocks and edge shapes, and the tests that each op's file states.",
      .options = options};
  int status;
  if (!lg_call_parse(&call, usage, argc, argv, &status))
    return status;
  return lg_call_end(&call, check_all(&call, check, cases, model));
}
