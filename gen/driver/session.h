// What one command knows: its settings, and the formats, targets and ops that it can name.
#ifndef LG_SESSION_H
#define LG_SESSION_H

#include "job/job.h"

// Starts as {0}, and lasts until the program ends.
typedef struct lg_session {
  lg_job_settings settings;
  json_t *knobs;     // --knob: name -> integer; or NULL
  long long workers; // 0: one a processor
  bool no_cache, offline, quiet;

  bool misused;            // the last failure was over a name that means nothing
  size_t compiled, reused; // jobs so far
  json_t *files_read;      // a set of paths: all that the results so far depend on

  const lg_format_info **formats; // those that have been described
  size_t format_count;
  lg_names op_files; // the user's
  const lg_op_catalog *op_catalog;
  bool tuning_is_checked;
} lg_session;

// In these lists an item may hold several names with commas between.

// The formats that `names` asks for: built-in names, "all" or paths of templates. No names means all.
// From here on, a template among them stands in for the built-in format of its name.
bool lg_session_formats(lg_session *session, const lg_names *names, const lg_format_info ***formats, size_t *count);
const lg_format_info *lg_session_format(lg_session *session, const char *name);
// The templates so far, and each built-in format whose name and type they leave free.
bool lg_session_known_formats(lg_session *session, const lg_format_info ***formats, size_t *count);
const struct lg_reference_decoder *lg_session_decoder(lg_session *session, const lg_format_info *format);
bool lg_formats_check_clashes(const lg_format_info *const *formats, size_t count);

// Built-in names, "all" or paths of target files. No names means the default target.
bool lg_session_targets(lg_session *session, const lg_names *names, const lg_target_info ***targets, size_t *count);

typedef struct lg_op_list {
  const lg_op_info **items;
  size_t count;
} lg_op_list;

// Built-in names, "all" or paths of op files, which the session knows from here on. No names means all.
bool lg_session_ops(lg_session *session, const lg_names *names, lg_op_list *ops);
const lg_op_info *lg_session_op(lg_session *session, const char *name);
const lg_op_catalog *lg_session_op_catalog(lg_session *session);
// The op that an option means without naming it: the first of its family.
const lg_op_info *lg_session_family_op(lg_session *session, lg_op_family family, bool of_two_formats);
lg_names lg_op_list_names(lg_op_list ops);

// target -> format -> op -> knob -> value, in lower case; an empty level is a list. The path is absolute.
json_t *lg_session_read_tuning(lg_session *session, const char *path);
// Names what the tuning file speaks of and neither lanegen nor these jobs have.
bool lg_session_check_tuning(lg_session *session, const lg_job *jobs, size_t job_count);

bool lg_names_a_file(const char *name);
lg_names lg_list_items(const lg_names *list);

#endif
