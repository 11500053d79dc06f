#include "cli/advice.h"
#include "cli/commands.h"
#include "cli/settings.h"
#include "cli/show/diagnosis.h"
#include "driver/compile.h"

#include <stdio.h>

static void print_files(const lg_job_output *output, bool plan) {
  for (size_t i = 0; i < output->file_count; i++) {
    const lg_job_file *file = &output->files[i];
    if (lg_ends_with(file->name, ".plan") != plan || lg_ends_with(file->name, ".cubin"))
      continue;
    if (!plan)
      printf("%s %s\n", lg_ends_with(file->name, ".ptx") ? "//" : ";", file->name);
    fputs(file->contents.data, stdout);
  }
}

// This comes first, since a slow path may be why a variant is missing.
static void print_advice(const lg_job *job) {
  if (!job->format || job->op->signature->family != LG_FAMILY_PRODUCT)
    return;
  lg_advice_print(job->format);
  if (job->second && job->second != job->format)
    lg_advice_print(job->second);
  (void)fflush(stdout);
}

int lg_cli_show(int argc, char **argv) {
  static lg_session session;
  const char *format = NULL, *op = NULL, *target = NULL;
  bool ir = false, assembly = false, traced = false, plan = false;
  lg_job job = {0};
  const lg_option options[] = {
      {"format", "F", "a name or the path of a template; GATE+UP or K+V for a mixed pair", .text = &format},
      {"op", "O", "a name, or the path of an op file", .text = &op},
      {"target", "T", "the GPU (default: gfx1151)", .text = &target},
      {"variant", "NAME", "only this code object, such as decode1", .text = &job.variant},
      {"ir", NULL, "print the optimized LLVM IR", .flag = &ir},
      {"traced", NULL, "print the LLVM IR before it is verified and optimized", .flag = &traced},
      {"asm", NULL, "print the assembly, or the PTX", .flag = &assembly},
      {"plan", NULL, "print the plan", .flag = &plan},
      {.more = lg_settings_options(&session)},
      {0}};
  const lg_usage usage = {"show [--format F] --op O [--target T] [--ir | --asm]",
                          "Shows each kernel's registers, workgroup memory, occupancy and main loop, and what bounds "
                          "its speed.",
                          .options = options};
  int status = 0;
  if (!lg_options_parse(&usage, argc, argv, NULL, &status) || (status = lg_settings_finish(&session)))
    return status;
  if (!op)
    return LG_MISUSED("show needs --op, and --format if the op takes one");
  if (ir + assembly + traced + plan > 1)
    return LG_MISUSED("choose one of --ir, --traced, --asm and --plan");

  job.stage = ir ? LG_STAGE_OPTIMIZED : traced ? LG_STAGE_TRACED : plan ? LG_STAGE_PLAN : LG_STAGE_ASSEMBLY;
  if (!lg_parse_one_job(&session, target, format, op, &job))
    return lg_failure_status(&session);
  bool prints_files = ir || assembly || traced || plan;
  if (!prints_files)
    print_advice(&job);
  const lg_job_output *output = lg_job_run(&session, &job);
  if (!output)
    return lg_failure_status(&session);
  if (prints_files)
    print_files(output, plan);
  else if (!lg_diagnosis_print(&job, output))
    return LG_EXIT_FAILURE;
  return LG_EXIT_OK;
}
