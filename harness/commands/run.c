#include "commands/call.h"
#include "trial/case.h"

#include <stdlib.h>
#include <sys/stat.h>

static bool is_same_file(const char *a, const char *b) {
  struct stat first, second;
  return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

static bool run_case(lg_rig *rig, const lg_case *test, const char *path, const char *output, lg_problem *problem) {
  lg_need_list needs = {0};
  if (!lg_case_add_need(test, &needs, problem))
    return lg_problem_set(problem, "%s: %s", path, problem->text);
  bool started = lg_rig_start(rig, needs, problem);
  free(needs.items);
  if (!started)
    return false;
  lg_gguf_item result;
  bool ok = lg_case_run(rig, test, &result, problem) ? lg_gguf_write(output, &result, 1, problem)
                                                     : lg_problem_set(problem, "%s: %s", path, problem->text);
  free((void *)result.bytes);
  return ok;
}

static bool run(lg_call *call, const char *path, const char *output) {
  if (!output)
    return LG_CALL_MISUSED(call, "-o OUT.gguf is missing");
  if (is_same_file(path, output))
    return LG_CALL_MISUSED(call, "%s: the result would overwrite the case", output);
  lg_rig rig;
  lg_case test = {0};
  bool ok = lg_rig_open(&rig, call->request, &call->problem) && lg_case_open(&test, path, &rig, &call->problem) &&
            run_case(&rig, &test, path, output, &call->problem);
  lg_case_close(&test);
  lg_rig_close(&rig);
  return ok;
}

int lg_command_run(int argc, char **argv, const lg_provider *provider) {
  lg_call call = {.request.provider = provider};
  const char *output = NULL;
  const lg_option template_options[] = {
      {"format", "F,..", "templates to use beside or in place of the built-in ones", .each = &call.request.formats},
      {"op", "FILE.lua,..", "ops of your own", .each = &call.request.ops},
      {0}};
  const lg_option options[] = {{"output", "OUT.gguf", "where to write the result", 'o', .text = &output},
                               {.more = provider ? template_options : NULL},
                               {0}};
  const lg_usage usage = {"run CASE.gguf -o OUT.gguf", "Runs one case, and writes its result as the tensor `dst`.",
                          options, .least_operands = 1, .most_operands = 1};
  int status;
  if (!lg_call_parse(&call, usage, argc, argv, &status))
    return status;
  return lg_call_end(&call, run(&call, call.operands.items[0], output));
}
