// `run`, `check` and `bench` are the harness's. This gives them kernels, built on demand.
#include "cli/commands.h"
#include "cli/settings.h"
#include "driver/needs.h"
#include "driver/reference.h"
#include "harness/commands.h"
#include "output/output.h"

static bool pass_on(lg_problem *problem) {
  return lg_problem_set(problem, "%s", lg_failure_text());
}

static bool give_formats(void *context, const lg_names *list, lg_format_list *known, lg_format_list *chosen,
                         lg_problem *problem) {
  lg_session *session = context;
  const lg_format_info **formats = NULL;
  size_t count = 0;
  int status = lg_settings_finish(session);
  session->misused = status == LG_EXIT_USAGE;
  if (status || !lg_session_formats(session, list, &formats, &count))
    return pass_on(problem);
  *chosen = lg_facts_of(formats, count);
  if (!lg_session_known_formats(session, &formats, &count))
    return pass_on(problem);
  *known = lg_facts_of(formats, count);
  return true;
}

static bool give_ops(void *context, const lg_names *list, const lg_signatures **known, lg_names *named,
                     lg_problem *problem) {
  lg_op_list ops;
  if (!lg_session_ops(context, list, &ops))
    return pass_on(problem);
  *known = lg_session_op_catalog(context)->signatures;
  *named = list->count ? lg_op_list_names(ops) : (lg_names){0};
  return true;
}

static bool suits(void *context, const lg_signature *op, const lg_format_facts *facts) {
  const lg_op_catalog *catalog = lg_session_op_catalog(context);
  const lg_format_info *format = lg_session_format(context, facts->name);
  return format && lg_op_suits(&catalog->ops[op - catalog->signatures->items], format, false);
}

static bool decode(void *context, const lg_format_facts *facts, const uint8_t *rows, int64_t row_count, int64_t length,
                   float *weights, lg_problem *problem) {
  const lg_format_info *format = lg_session_format(context, facts->name);
  const lg_reference_decoder *decoder = format ? lg_session_decoder(context, format) : NULL;
  for (int64_t i = 0; decoder && i < row_count; i++)
    lg_reference_decode(decoder, rows, i, weights + i * length, length);
  return decoder || pass_on(problem);
}

static const char *build_folder(lg_session *session, const char *target, lg_need_list needs) {
  const lg_target_info **targets = NULL;
  size_t target_count = 0, format_count = 0;
  lg_job_list jobs = {0};
  lg_built_jobs built = {0};
  if (!lg_session_targets(session, &(lg_names){&target, 1}, &targets, &target_count))
    return NULL;
  session->misused = target_count != 1;
  if (session->misused) {
    lg_failure("name one target; %s stands for %zu", target, target_count);
    return NULL;
  }
  if (!lg_jobs_add_needs(session, targets[0], needs, &jobs))
    return NULL;
  const lg_format_info **formats = lg_job_list_formats(jobs, &format_count);
  if (!lg_settings_check_header(session, formats, format_count) || !lg_jobs_build(session, jobs, &built))
    return NULL;
  const char *folder = lg_scratch_folder();
  return folder && lg_kernels_write(folder, &built, NULL) ? folder : NULL;
}

static const char *give_kernels(void *context, const char *target, lg_need_list needs, lg_problem *problem) {
  const char *folder = build_folder(context, target, needs);
  if (!folder)
    pass_on(problem);
  return folder;
}

static int run_in_harness(int (*command)(int, char **, const lg_provider *), int argc, char **argv) {
  static lg_session session;
  const lg_provider provider = {&session,    lg_settings_options(&session), give_formats, give_ops, suits, decode,
                                give_kernels};
  int status = command(argc, argv, &provider);
  lg_failure("%s", ""); // the harness has printed it
  return status == LG_EXIT_FAILURE ? lg_failure_status(&session) : status;
}

int lg_cli_run(int argc, char **argv) {
  return run_in_harness(lg_command_run, argc, argv);
}
int lg_cli_check(int argc, char **argv) {
  return run_in_harness(lg_command_check, argc, argv);
}
int lg_cli_bench(int argc, char **argv) {
  return run_in_harness(lg_command_bench, argc, argv);
}
