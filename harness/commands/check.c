#include "commands/check.h"

#include "commands/call.h"

#include <stdlib.h>

bool lg_check_wants(const lg_check *check, lg_op_kind op, int32_t type) {
  return (!check->ops || check->ops & LG_OP_BIT(op)) &&
         (!check->only_chosen || lg_format_by_type(check->rig.chosen, type));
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
  bool of_formats = !folder && !model;
  bool ok = of_formats ? lg_check_format_needs(check, problem)
                       : !folder || lg_check_find_cases(check, folder, &cases, problem);
  if (model)
    lg_check_model_needs(check, model);
  // With nothing to build, each case and tensor has a failure of its own to report, and needs no device for that.
  ok = ok && (!check->needs.count || lg_rig_start(&check->rig, check->needs, problem));
  if (ok && of_formats)
    lg_check_formats(check);
  if (ok && folder)
    lg_check_cases(check, &cases);
  if (ok && model)
    lg_check_model(check, model);
  lg_case_paths_free(&cases);
  return ok;
}

static bool check_all(const lg_call *call, const char *folder, const char *model_path, lg_problem *problem) {
  lg_check check = {.ops = call->ops, .only_chosen = call->request.formats.count};
  lg_gguf *model = NULL;
  bool ok = lg_rig_open(&check.rig, call->request, problem) &&
            (!model_path || (model = lg_gguf_open(model_path, check.rig.known, problem))) &&
            run_checks(&check, folder, model, problem);
  if (ok) {
    printf("%zu passed, %zu failed\n", check.passed, check.failed);
    problem->text[0] = '\0';
    if (check.passed + check.failed == 0)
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
  const char *cases = NULL, *model = NULL;
  const lg_option options[] = {
      {"format", "F,..", "only these formats: names, or paths of templates", .each = &call.request.formats},
      {"op", "O,..", "only these ops", .list = &call.op_names},
      {"cases", "DIR", "run each .gguf case in this folder and below it", .text = &cases},
      {"model", "M.gguf", "run the kernels on this model's tensors", .text = &model},
      {"ggml", "LIB", "take the weights' values from this library's dequantize_row_* functions",
       .text = &call.request.ggml},
      {0}};
  const lg_usage usage = {
      "check [--format F,..] [--cases DIR] [--model M.gguf] [--ggml LIB]",
      "Runs kernels against expected values. With neither cases nor a model, it runs each format's kernels\n"
      "on random blocks and edge shapes.",
      .options = options};
  int status;
  if (!lg_call_parse(&call, usage, argc, argv, &status))
    return status;
  return lg_call_end(&call, check_all(&call, cases, model, &call.problem));
}
