// The inputs of a task, under names that are the same on every machine, so that cache entries can travel.
#ifndef LG_INPUTS_H
#define LG_INPUTS_H

#include "job/job.h"

enum { LG_SOURCE_LIMIT = 16 << 20 };

// Folders of the user's files that a task was given.
typedef enum { LG_ROOT_FORMAT, LG_ROOT_SECOND, LG_ROOT_TARGET, LG_ROOT_TUNING, LG_ROOT_OP, LG_ROOT_COUNT } lg_root;

typedef struct lg_inputs {
  const char *roots[LG_ROOT_COUNT]; // absolute, or NULL
  const lg_job_settings *settings;
  json_t *seen; // name -> digest, filled in as a worker reads
} lg_inputs;

// The absolute path of lua/, templates/ or targets/.
const char *lg_built_in_folder(const char *name);

// Makes the folder of `path`, which is absolute, a root unless it is a built-in one.
void lg_inputs_add_root(lg_inputs *inputs, lg_root root, const char *path);
json_t *lg_inputs_request(const lg_inputs *inputs, const char *path);  // how a request refers to it; NULL for NULL
const char *lg_inputs_path(const lg_inputs *inputs, const char *name); // NULL if the name is not a file's

// These record what they find, absence included.
bool lg_inputs_read(lg_inputs *inputs, const char *path, lg_text *contents);
json_t *lg_inputs_header_table(lg_inputs *inputs, const char *table);
const char *lg_inputs_tool(lg_inputs *inputs, const char *tool); // the path of "ld.lld", or of "ptxas" if there is one

const char *lg_find_ptxas(const lg_job_settings *settings); // NULL if none is wanted, or installed

bool lg_input_is_tool(const char *name);
// What the input holds now; "" if it is absent. Each is looked at once a process.
const char *lg_inputs_digest(const lg_inputs *inputs, const char *name);
void lg_inputs_forget_digests(void); // after this process has changed an input

#endif
