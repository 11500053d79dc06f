#include "cli/tune/tune.h"
#include "cli/commands.h"
#include "cli/settings.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct tuner {
  lg_session session;
  lg_names formats, shapes;
  lg_numbers tokens;
  const char *target, *op_name, *device, *file, *candidates;
  const lg_op_info *op;
  long long budget;
  bool record;
  lg_search pattern;
} tuner;

static bool parse_shapes(tuner *t) {
  if (!t->shapes.count)
    lg_names_add(&t->shapes, t->op->signature->family == LG_FAMILY_ATTENTION ? "4096x128" : "2048x4096");
  lg_numbers tokens = t->tokens.count ? t->tokens : (lg_numbers){(long long[]){1}, 1};
  t->pattern.shapes = lg_keep(t->shapes.count * tokens.count, sizeof(lg_shape));
  for (size_t i = 0; i < tokens.count; i++)
    for (size_t j = 0; j < t->shapes.count; j++) {
      char *k = lg_string("%s", t->shapes.items[j]), *rows = strsep(&k, "x");
      lg_shape *shape = &t->pattern.shapes[t->pattern.shape_count++];
      *shape = (lg_shape){.rows = lg_count_in(rows), .k = k ? lg_count_in(k) : 0, .tokens = tokens.items[i]};
      if (!shape->rows || !shape->k)
        return lg_failure("--shape takes rows and k, as in 4096x14336, not '%s'", t->shapes.items[j]);
    }
  return true;
}

static bool check_usage(tuner *t) {
  if (t->op->signature->family == LG_FAMILY_NONE)
    return lg_failure("%s has no knobs to tune", t->op->name);
  if (!t->formats.count)
    return lg_failure("tune needs --format");
  if (t->candidates && (t->file || t->record))
    return lg_failure("--candidates ranks nothing, so it has nothing to write with -o");
  if (t->record && (!t->file || !t->session.knobs))
    return lg_failure("--record needs --knob and -o");
  return parse_shapes(t);
}

static bool run_search(tuner *t, const lg_search *search) {
  const lg_job *job = &search->job;
  printf("%s/%s, %s\n", job->target->name, lg_job_stem(job), job->choice);
  if (!json_object_size(lg_setting_at_start(search))) {
    puts("  it has no knobs");
    return true;
  }
  if (t->candidates)
    return lg_search_export(search, t->candidates);
  json_t *best = lg_search_run(search);
  return best && (!t->file || lg_tuning_update(&t->session, t->file, job, best));
}

// The plan is asked first, since it knows which knobs and values there are.
static bool record(tuner *t, lg_job job) {
  job.stage = LG_STAGE_PLAN;
  return lg_job_run(&t->session, &job) && lg_tuning_update(&t->session, t->file, &job, t->session.knobs);
}

static bool tune_format(tuner *t, const lg_format_info *format) {
  lg_search pattern = t->pattern, *searches = NULL;
  size_t count = 0;
  if (!lg_parse_one_job(&t->session, t->target, format->path, t->op->name, &pattern.job))
    return false;
  if (t->record)
    return record(t, pattern.job);
  if (!lg_searches_plan(&pattern, &searches, &count))
    return false;
  t->session.misused = t->candidates && count > 1;
  if (t->session.misused)
    return lg_failure("these shapes take both %s and %s; a folder of candidates is for one of them",
                      searches[0].job.choice, searches[1].job.choice);
  for (size_t i = 0; i < count; i++)
    if (!run_search(t, &searches[i]))
      return false;
  return true;
}

int lg_cli_tune(int argc, char **argv) {
  static tuner t = {.budget = 48};
  const lg_option options[] = {
      {"format", "F,..", "names, `all` or paths of templates", .each = &t.formats},
      {"op", "O", "the op (default: mul_mat)", .text = &t.op_name},
      {"target", "T", "the GPU (default: gfx1151)", .text = &t.target},
      {"tokens", "N,..", "token counts, which pick the kernels to tune (default: 1)", .numbers = &t.tokens},
      {"shape", "MxK,..", "rows by k (default: 2048x4096); for attention, keys by head size", .list = &t.shapes},
      {"device", "sim|hrx|cuda|hip", "where to measure (default: as for bench)", .text = &t.device},
      {"budget", "N", "try at most N candidates a kernel (default: 48)", .number = &t.budget},
      {"output", "FILE", "start from this tuning file if it exists, and write the winners into it", 'o',
       .text = &t.file},
      {"candidates", "DIR", "rank nothing: write kernel folders for `lanegen-run tune DIR`", .text = &t.candidates},
      {"record", NULL, "rank nothing: write the values of --knob, such as a candidate's name", .flag = &t.record},
      {.more = lg_settings_options(&t.session)},
      {0}};
  const lg_usage usage = {"tune --format F,.. [--op O] [--target T] [--tokens N,..] [-o FILE | --candidates DIR]",
                          "Searches a kernel's knobs. Each candidate is checked, then timed on a GPU or costed on the "
                          "simulator.\nA knob that --knob sets stays as it is.",
                          .options = options};
  int status = 0;
  if (!lg_options_parse(&usage, argc, argv, NULL, &status))
    return status;
  if (t.file && !t.session.settings.tuning && access(t.file, F_OK) == 0)
    t.session.settings.tuning = t.file;
  if ((status = lg_settings_finish(&t.session)))
    return status;
  t.op = t.op_name ? lg_session_op(&t.session, t.op_name) : lg_session_family_op(&t.session, LG_FAMILY_PRODUCT, false);
  if (!t.op)
    return lg_failure_status(&t.session);
  if (!check_usage(&t))
    return LG_EXIT_USAGE;

  t.pattern.session = &t.session;
  t.pattern.budget = (size_t)t.budget;
  t.pattern.device = t.device;
  const lg_format_info **formats = NULL;
  size_t count = 0;
  bool ok = (!t.file || lg_path_absolute(t.file)) && lg_session_formats(&t.session, &t.formats, &formats, &count);
  if (ok && count > 1 && t.candidates)
    return LG_MISUSED("a folder of candidates is for one format");
  for (size_t i = 0; ok && i < count; i++)
    ok = tune_format(&t, formats[i]);
  return ok ? LG_EXIT_OK : lg_failure_status(&t.session);
}
