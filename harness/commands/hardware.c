// `lanegen-run report`: all that we would ask of someone who has the hardware, as one file.
#include "base/files.h"
#include "commands/call.h"
#include "commands/step.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { MOST_LINES = 40, MEBIBYTE = 1 << 20, RELEASE_FILE_LIMIT = 1 << 16 };
static const char driver_label[] = "driver in use: ";

typedef struct {
  const char *version, *path, *kernels, *candidates, *tuning, *device;
  const char *rows, *k, *tokens, *sustain;
  long long patience;
  lg_rig rig; // it only knows the folder, and opens no device
  lg_text text;
  bool failed, unwritten;
} report;

// The file is written after every step, so that even a machine that freezes leaves a part.
static void save(report *r) {
  r->unwritten = !lg_file_replace(r->path, r->text.data, r->text.size);
}

static void begin(report *r, const char *title) {
  lg_text_printf(&r->text, "\n## %s\n\n", title);
  save(r);
  fprintf(stderr, "%s ...\n", title);
}

static bool starts(const char *line, const char *prefix) {
  return strncmp(line, prefix, strlen(prefix)) == 0;
}

// Keeps the start and the end of a long list.
static void quote(report *r, lg_names lines, size_t most) {
  for (size_t i = 0; i < lines.count; i++)
    if (lines.count <= most || i < most / 2 || i >= lines.count - most / 2)
      lg_text_printf(&r->text, "    %s\n", lines.items[i]);
    else if (i == most / 2)
      lg_text_printf(&r->text, "    (%zu more lines)\n", lines.count - most);
}

static void conclude(report *r, lg_step step, const char *what) {
  if (!step.ok)
    lg_text_printf(&r->text, "\n**FAILED**: %s %s.\n\n", what, step.ending);
  r->failed |= !step.ok;
  save(r);
}

// Runs a command on the report's folder and device. The words end with NULL.
static lg_step run(const report *r, int (*command)(int, char **), const char *const *more) {
  lg_names words = {0};
  const char *const common[] = {more[0], "--kernels", r->kernels, "--device", r->device};
  for (size_t i = 0; i < LG_COUNT_OF(common); i++)
    lg_names_add(&words, common[i]);
  while (*++more)
    lg_names_add(&words, *more);
  return lg_step_run(command, words, (unsigned)r->patience);
}

// The machine. Nothing here names its owner or its address.

static void describe_system(report *r) {
  static const char *const settings[] = {"HSA_OVERRIDE_GFX_VERSION", "HSA_ENABLE_SDMA",      "HIP_VISIBLE_DEVICES",
                                         "ROCR_VISIBLE_DEVICES",     "CUDA_VISIBLE_DEVICES", "LANEGEN_DISABLE"};
  static const char key[] = "PRETTY_NAME=";
  struct utsname system = {0};
  lg_text release = {0};
  (void)uname(&system);
  const char *name = lg_file_read("/etc/os-release", RELEASE_FILE_LIMIT, &release) ? strstr(release.data, key) : NULL;
  name = name ? name + strlen(key) : "unknown";
  lg_text_printf(&r->text, "    lanegen: %s\n    system: %.*s, %s %s, %s\n", r->version, (int)strcspn(name, "\n"), name,
                 system.sysname, system.release, system.machine);
  for (size_t i = 0; i < LG_COUNT_OF(settings); i++)
    if (getenv(settings[i]))
      lg_text_printf(&r->text, "    %s=%s\n", settings[i], getenv(settings[i]));
  lg_text_free(&release);
}

// The file's own name has the driver's version.
static void print_library(const lg_device *device) {
  const struct link_map *library = NULL;
  char *path = dlinfo(lg_device_handles(device)->driver, RTLD_DI_LINKMAP, (void *)&library) == 0
                   ? realpath(library->l_name, NULL)
                   : NULL;
  printf("library: %s\n", path ? lg_path_name(path) : "unknown");
  free(path);
}

// Prints every GPU, and gives the driver of the first that the folder has code for.
static const char *list_gpus(const char *folder) {
  const lg_library *library = NULL;
  const lg_device_info *gpus = NULL;
  const char *chosen = NULL, *target = NULL;
  size_t count = 0;
  if (lg_library_open(folder, &library) != LG_OK || lg_device_list(&gpus, &count) != LG_OK)
    puts(lg_status_message());
  for (const lg_device_info *gpu = gpus; gpu != gpus + count; gpu++) {
    printf("%s %d: %s, %s, %u compute units, %llu MiB%s\n", lg_device_kind_name(gpu->kind), gpu->index, gpu->name,
           gpu->architecture, gpu->compute_units, (unsigned long long)(gpu->memory_bytes / MEBIBYTE),
           gpu->integrated ? ", integrated" : "");
    if (lg_library_target(library, gpu, &target) != LG_OK)
      printf("  %s\n", lg_status_message());
    else if (gpu->index != 0)
      puts("  only a driver's first GPU is tried: make it that with HIP_VISIBLE_DEVICES or CUDA_VISIBLE_DEVICES");
    else if (!chosen)
      chosen = lg_lower_case(lg_device_kind_name(gpu->kind));
  }
  lg_device_list_free(gpus);
  lg_library_close(library);
  return chosen;
}

// The arguments are the folder, and the driver if one is asked for.
static int find_gpu(int argc, char **argv) {
  const char *device = argc > 1 ? argv[1] : list_gpus(argv[0]);
  if (!device)
    return LG_EXIT_FAILURE;
  lg_rig rig;
  lg_problem problem;
  bool ok = lg_rig_open(&rig, (lg_rig_request){.folders = {(const char **)argv, 1}, .device = device}, &problem) &&
            lg_rig_start(&rig, (lg_need_list){0}, &problem);
  if (ok)
    print_library(rig.device);
  printf("%s%s\n", ok ? driver_label : "", ok ? device : problem.text);
  lg_rig_close(&rig);
  return ok ? LG_EXIT_OK : LG_EXIT_FAILURE;
}

static bool report_machine(report *r) {
  begin(r, "Machine");
  describe_system(r);
  lg_names words = {0};
  lg_names_add(&words, r->kernels);
  if (r->device)
    lg_names_add(&words, r->device);
  lg_step step = lg_step_run(find_gpu, words, (unsigned)r->patience);
  quote(r, step.lines, MOST_LINES);
  r->device = NULL;
  for (size_t i = 0; step.ok && i < step.lines.count; i++)
    if (starts(step.lines.items[i], driver_label))
      r->device = step.lines.items[i] + strlen(driver_label);
  for (size_t i = 0; !r->device && i < step.lines.count; i++)
    fprintf(stderr, "  %s\n", step.lines.items[i]);
  conclude(r, step, "the search for a GPU");
  return r->device;
}

// Checks

static int check(int argc, char **argv) {
  return lg_command_check(argc, argv, NULL);
}

// Quotes all but the checks that passed. Returns false if the process ended before its summary.
static bool quote_checks(report *r, lg_step step, const char *what) {
  lg_names notable = {0};
  const char *last_passed = NULL;
  bool finished = false;
  for (size_t i = 0; i < step.lines.count; i++) {
    const char *line = step.lines.items[i];
    finished |= strstr(line, " passed, ") && lg_ends_with(line, " failed");
    if (starts(line, "ok "))
      last_passed = line;
    else if (!starts(line, "device: "))
      lg_names_add(&notable, line);
  }
  if (!finished && last_passed)
    lg_names_add(&notable, lg_string("the last that passed: %s", last_passed));
  quote(r, notable, MOST_LINES);
  conclude(r, step, what);
  return finished;
}

static void report_checks(report *r) {
  begin(r, "Checks");
  if (quote_checks(r, run(r, check, (const char *[]){"check", NULL}), "the check"))
    return;
  // A crash hides all that comes after it.
  for (const lg_format_facts *format = r->rig.known.items; format != r->rig.known.items + r->rig.known.count;
       format++) {
    lg_step step = run(r, check, (const char *[]){"check", "--format", format->name, NULL});
    if (step.ok)
      lg_text_printf(&r->text, "    %s alone passes\n", format->name);
    else
      quote_checks(r, step, lg_string("the check of %s alone", format->name));
  }
}

// Times

static int bench(int argc, char **argv) {
  return lg_command_bench(argc, argv, NULL);
}

static void report_op(report *r, const lg_signature *op) {
  lg_names formats = {0}, lines = {0};
  for (const lg_format_facts *format = r->rig.known.items; format != r->rig.known.items + r->rig.known.count; format++)
    if (op && lg_rig_kit_with(&r->rig, op->kind, format, lg_op_has_format(op, LG_SECOND_FORMAT) ? format : NULL))
      lg_names_add(&formats, format->name);
  if (!op || !formats.count)
    return;
  begin(r, lg_string("Times of %s", op->name));
  bool is_attention = op->family == LG_FAMILY_ATTENTION;
  lg_step step =
      run(r, bench,
          (const char *[]){"bench", "--op", op->name, "--format", lg_names_join(&formats, ","), "--tokens", r->tokens,
                           "--sustain", r->sustain, "--rows", r->rows, is_attention ? NULL : "--k", r->k, NULL});
  for (size_t i = 0; i < step.lines.count; i++) {
    const char *line = step.lines.items[i], *own = strstr(line, "format=");
    if (!starts(line, "device: "))
      lg_names_add(&lines, own ? own : line);
  }
  quote(r, lines, lines.count);
  conclude(r, step, "the timing");
}

// Tuning

static void report_tuning(report *r, lg_names searches) {
  begin(r, "Tuning");
  lg_names words = {0};
  const char *const common[] = {"tune", "--device", r->device, "--output", r->tuning};
  for (size_t i = 0; i < LG_COUNT_OF(common); i++)
    lg_names_add(&words, common[i]);
  for (size_t i = 0; i < searches.count; i++)
    lg_names_add(&words, lg_string("%s/%s", r->candidates, searches.items[i]));
  lg_step step = lg_step_run(lg_command_tune, words, (unsigned)r->patience);
  lg_text file = {0};
  if (step.ok && lg_file_read(r->tuning, MEBIBYTE, &file))
    lg_text_printf(&r->text, "```lua\n%s```\n", file.data);
  else
    quote(r, step.lines, MOST_LINES);
  lg_text_free(&file);
  conclude(r, step, "the tuning");
}

static bool write_report(report *r, lg_problem *problem) {
  lg_names searches = {0};
  if (r->candidates && !lg_folder_list(r->candidates, "", &searches))
    return lg_problem_set(problem, "%s", lg_failure_text());
  if (r->candidates && access(r->tuning, F_OK) == 0)
    return lg_problem_set(problem, "%s exists: move it, or name another file with --tuning-output", r->tuning);
  lg_text_printf(&r->text, "# lanegen's report\n");
  save(r);
  if (!r->unwritten && report_machine(r)) {
    report_checks(r);
    report_op(r, lg_family_op(r->rig.ops, LG_FAMILY_PRODUCT, false, false));
    report_op(r, lg_family_op(r->rig.ops, LG_FAMILY_ATTENTION, false, true));
    if (r->candidates)
      report_tuning(r, searches);
  }
  if (r->unwritten)
    return lg_problem_set(problem, "%s", lg_failure_text());
  printf("%s: %s\n", r->path, r->failed ? "something FAILED; please send this file with a bug report" : "all is well");
  problem->text[0] = '\0';
  return !r->failed;
}

int lg_command_report(int argc, char **argv, const char *version) {
  enum { ROWS = 4096, K = 4096, SUSTAIN_MS = 100, PATIENCE_SECONDS = 3600 };
  report r = {.version = version, .path = "lanegen-report.md", .tuning = "lanegen-tuning.lua", .tokens = "1,8,512"};
  long long rows = ROWS, k = K, sustain = SUSTAIN_MS;
  lg_numbers tokens = {0};
  r.patience = PATIENCE_SECONDS;
  const lg_option options[] = {
      {"kernels", "DIR", "a kernel folder that `lanegen build` wrote; default: the installed one", .text = &r.kernels},
      {"output", "FILE", "the report; default: lanegen-report.md", 'o', .text = &r.path},
      {"candidates", "DIR", "also tune: each folder in here is one from `lanegen tune --candidates`",
       .text = &r.candidates},
      {"tuning-output", "FILE", "the winners; default: lanegen-tuning.lua", .text = &r.tuning},
      {"device", "sim|hrx|cuda|hip", "default: that of the first GPU that the folder suits", .text = &r.device},
      {"rows", "M", "the weights' rows, and attention's keys; default 4096", .number = &rows},
      {"k", "K", "row length; default 4096", .number = &k},
      {"tokens", "N,..", "default 1,8,512", .numbers = &tokens},
      {"sustain", "MS", "as for bench; default 100", .number = &sustain},
      {"patience", "S", "stop a step after this many seconds; default 3600", .number = &r.patience},
      {0}};
  const lg_usage usage = {
      "report --kernels DIR [--candidates DIR] [-o FILE]",
      "Finds the GPU and its driver, checks every kernel, times the main ones, and writes a report\n"
      "to paste into a bug report.",
      .options = options};
  int status = 0;
  if (!lg_options_parse(&usage, argc, argv, NULL, &status))
    return status;
  lg_names counts = {0};
  for (size_t i = 0; i < tokens.count; i++)
    lg_names_add(&counts, lg_string("%lld", tokens.items[i]));
  r.tokens = counts.count ? lg_names_join(&counts, ",") : r.tokens;
  r.rows = lg_string("%lld", rows);
  r.k = lg_string("%lld", k);
  r.sustain = lg_string("%lld", sustain);

  const char *installed = lg_string("%s/kernels", lg_data_folder());
  if (!r.kernels && access(installed, F_OK) == 0)
    r.kernels = installed;
  lg_call call = {.request.folders = {&r.kernels, 1}};
  bool ok = (r.kernels || LG_CALL_MISUSED(&call, "--kernels DIR is missing")) &&
            lg_rig_open(&r.rig, call.request, &call.problem) && write_report(&r, &call.problem);
  lg_rig_close(&r.rig);
  lg_text_free(&r.text);
  return lg_call_end(&call, ok);
}
