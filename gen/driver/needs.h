// Between the session's formats and jobs, and the harness's formats and needs.
#ifndef LG_NEEDS_H
#define LG_NEEDS_H

#include "driver/compile.h"
#include "gguf/format.h"

lg_format_list lg_facts_of(const lg_format_info *const *formats, size_t count);

// The needs' formats are among those that the session has described.
bool lg_jobs_add_needs(lg_session *session, const lg_target_info *target, lg_need_list needs, lg_job_list *jobs);

// An op may take, unless it is asked for by name, only the formats that have some key.
bool lg_op_suits(const lg_op_info *op, const lg_format_info *format, bool by_name);

#endif
