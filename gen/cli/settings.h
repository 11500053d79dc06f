// The options of every command that compiles.
#ifndef LG_SETTINGS_H
#define LG_SETTINGS_H

#include "base/options.h"
#include "driver/session.h"

// The table stores into the session; lg_settings_finish then checks what it stored.
const lg_option *lg_settings_options(lg_session *session);
int lg_settings_finish(lg_session *session); // an exit status

// With --header, fails where these formats disagree with it.
bool lg_settings_check_header(const lg_session *session, const lg_format_info *const *formats, size_t count);

// FORMAT or FORMAT+SECOND, as a job that lacks its target and op.
bool lg_parse_format_pair(lg_session *session, const char *text, lg_job *job);

// The one job that `show` or `tune` is about.
bool lg_parse_one_job(lg_session *session, const char *target, const char *format, const char *op, lg_job *job);

// The exit status after a failure: a name that means nothing is wrong usage.
int lg_failure_status(const lg_session *session);

#endif
