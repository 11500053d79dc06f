// Searches the knobs of one choice of a plan.
#ifndef LG_TUNE_H
#define LG_TUNE_H

#include "driver/compile.h"
#include "harness/rank.h"

// The shapes for which a plan takes one choice.
typedef struct lg_search {
  lg_session *session;
  lg_job job; // its `choice` is set
  lg_shape *shapes;
  size_t shape_count;
  const json_t *knobs; // as the plan reports them, with the values that the search starts from
  size_t budget;       // of candidates
  const char *device;
} lg_search;

// Sorts shapes by the choice that takes them. Each search is otherwise a copy of `pattern`.
bool lg_searches_plan(const lg_search *pattern, lg_search **searches, size_t *count);

// A setting is an object of knobs' names and values. These last until the program ends.
json_t *lg_setting_at_start(const lg_search *search);
json_t *lg_setting_with(const json_t *setting, const char *knob, json_t *value);
const char *lg_setting_name(const json_t *setting); // as --knob takes it

// Builds a kernel folder for each setting, in `parent` and under its name. One that cannot be built, or spills, gets
// NULL for its folder, and a reason. The first that can also holds get_rows, for reference weights.
bool lg_candidates_build(const lg_search *search, json_t *const *settings, size_t count, const char *parent,
                         const char **folders, const char **reasons);

// Ranks on a device or the simulator, one knob at a time until none gains. NULL on failure.
json_t *lg_search_run(const lg_search *search);

// Writes candidates into sub-folders of `parent`, for a machine that has a GPU and no LLVM.
bool lg_search_export(const lg_search *search, const char *parent);

// Tuning files

// Sets these knobs of the job in the file, and keeps the rest of it.
bool lg_tuning_update(lg_session *session, const char *path, const lg_job *job, json_t *setting);

#endif
