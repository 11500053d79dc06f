#include "commands/flags.h"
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
  int64_t ne[4];
  float *result = lg_case_run(rig, test, ne, problem);
  bool ok = result ? lg_gguf_write_floats(output, "dst", ne, result, problem)
                   : lg_problem_set(problem, "%s: %s", path, problem->text);
  free(result);
  return ok;
}

static bool run(lg_flags *flags, lg_problem *problem) {
  const char *output = lg_flag_text(flags, "output");
  if (!output)
    return LG_FLAGS_MISUSED(flags, problem, "-o OUT.gguf is missing");
  if (is_same_file(flags->operand, output))
    return LG_FLAGS_MISUSED(flags, problem, "%s: the result would overwrite the case", output);
  lg_rig rig;
  lg_case test = {0};
  bool ok = lg_rig_open(&rig, lg_flags_request(flags), problem) &&
            lg_case_open(&test, flags->operand, rig.known, problem) &&
            run_case(&rig, &test, flags->operand, output, problem);
  lg_case_close(&test);
  lg_rig_close(&rig);
  return ok;
}

int lg_command_run(int argc, char **argv, const lg_provider *provider) {
  static const lg_option_spec own[] = {
      {"output", "OUT.gguf", "where to write the result", 'o'},
      {"format", "F,..", "templates to use beside or in place of the built-in ones", 0},
      {0}};
  static const lg_harness_command command = {.synopsis = "CASE.gguf -o OUT.gguf [options]",
                                             .purpose = "Runs one case, and writes its result as the tensor 'dst'.",
                                             .own = own,
                                             .operand = "CASE.gguf",
                                             .work = run};
  return lg_flags_main(&command, argc, argv, provider);
}
