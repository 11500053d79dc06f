// What one command knows: its settings, and the formats, targets and ops that it can name.
#ifndef LG_SESSION_H
#define LG_SESSION_H

#include "build/job.h"

typedef struct lg_session {
  lg_job_settings settings;
  long long workers; // 0: one a processor
  bool no_cache, offline;
} lg_session;

// Adds the formats that `names` asks for: built-in names, "all" or paths of templates. No names means all.
bool lg_session_formats(lg_session *session, const lg_names *names, const lg_format_info ***formats, size_t *count);

#endif
