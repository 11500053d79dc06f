#include "cli/settings.h"
#include "cli/commands.h"
#include "driver/compile.h"
#include "header/header.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static lg_names knob_arguments;

const lg_option *lg_settings_options(lg_session *session) {
  const lg_option options[] = {
      {"jobs", "N", "compile in N processes (default: one a processor)", 'j', .number = &session->workers},
      {"header", "FILE", "check the templates against this ggml-common.h, and offer them its tables",
       .text = &session->settings.header},
      {"tuning", "FILE", "take knobs from this file of `lanegen tune`", .text = &session->settings.tuning},
      {"knob", "NAME=VALUE,..", "set knobs, as in decode1.rows=2,waves=4", .list = &knob_arguments},
      {"ptxas", "PATH", "assemble PTX with this program, or none (default: the one on the PATH)",
       .text = &session->settings.ptxas},
      {"no-cache", NULL, "neither read nor write the cache", .flag = &session->no_cache},
      {"offline", NULL, "take all from the cache, or name what it lacks", .flag = &session->offline},
      {"quiet", NULL, "print no progress and no notices", 'q', .flag = &session->quiet},
      {0}};
  return lg_options_keep(options);
}

// A name with no dot belongs to the choice of the one before it.
static bool parse_knob(lg_session *session, const char *argument, const char **choice) {
  const char *equals = strchr(argument, '=');
  const char *name = lg_lower_case(lg_string("%.*s", (int)strcspn(argument, "="), argument));
  char *end = NULL;
  errno = 0;
  long long value = equals ? strtoll(equals + 1, &end, 10) : 0;
  if (!equals || end == equals + 1 || *end || errno || !lg_name_is_plain(name, "_."))
    return lg_failure("--knob takes a name and a whole number, as in decode1.rows=2, not '%s'", argument);
  if (strchr(name, '.'))
    *choice = lg_string("%.*s", (int)(strrchr(name, '.') + 1 - name), name);
  else
    name = lg_string("%s%s", *choice, name);
  if (!session->knobs)
    session->knobs = json_object();
  return json_object_set_new(session->knobs, name, json_integer(value)) == 0;
}

int lg_settings_finish(lg_session *session) {
  if (session->offline && session->no_cache)
    return LG_MISUSED("--offline needs the cache, so it cannot go with --no-cache");
  const char *choice = "";
  for (size_t i = 0; i < knob_arguments.count; i++)
    if (!parse_knob(session, knob_arguments.items[i], &choice))
      return LG_EXIT_USAGE;
  session->settings.only_ptx = session->settings.ptxas && strcmp(session->settings.ptxas, "none") == 0;
  if (session->settings.only_ptx)
    session->settings.ptxas = NULL;
  const char **tuning = &session->settings.tuning;
  if (*tuning && !(*tuning = lg_path_readable(*tuning)))
    return LG_EXIT_FAILURE;
  return LG_EXIT_OK;
}

bool lg_settings_check_header(const lg_session *session, const lg_format_info *const *formats, size_t count) {
  return !session->settings.header || lg_header_check(session->settings.header, formats, count);
}

bool lg_parse_format_pair(lg_session *session, const char *text, lg_job *job) {
  // A path may have a plus of its own.
  const char *plus = strcasestr(text, ".lua+");
  if (plus)
    plus += strlen(".lua");
  else if (access(text, F_OK) != 0 || !lg_names_a_file(text))
    plus = strchr(text, '+');
  job->format = lg_session_format(session, plus ? lg_string("%.*s", (int)(plus - text), text) : text);
  job->second = plus && job->format ? lg_session_format(session, plus + 1) : NULL;
  return job->format && (!plus || job->second);
}

static const char *wrong_formats(const lg_job *job) {
  if (!job->format)
    return lg_signature_has_plain_plan(job->op->signature) ? NULL : lg_string("%s needs --format", job->op->name);
  if (!lg_op_takes(job->op, LG_FIRST_FORMAT))
    return lg_string("%s takes no format", job->op->name);
  if (job->second && !lg_op_takes(job->op, LG_SECOND_FORMAT))
    return lg_string("%s takes one format, not a pair", job->op->name);
  return NULL;
}

bool lg_parse_one_job(lg_session *session, const char *target, const char *format, const char *op, lg_job *job) {
  const lg_target_info **targets = NULL;
  size_t target_count = 0;
  if (!(job->op = lg_session_op(session, op)) ||
      !lg_session_targets(session, &(lg_names){&target, target != NULL}, &targets, &target_count) ||
      (format && !lg_parse_format_pair(session, format, job)))
    return false;
  job->target = targets[0];
  job->knobs = session->knobs;
  const char *mistake = target_count != 1 ? "name one target" : wrong_formats(job);
  session->misused = mistake != NULL;
  if (mistake)
    return lg_failure("%s", mistake);
  if (!job->format)
    return true;
  if (!job->second && lg_op_takes(job->op, LG_SECOND_FORMAT))
    job->second = job->format;
  return lg_settings_check_header(session, (const lg_format_info *[]){job->format, job->second},
                                  job->second && job->second != job->format ? 2 : 1);
}

int lg_failure_status(const lg_session *session) {
  return session->misused ? LG_EXIT_USAGE : LG_EXIT_FAILURE;
}
