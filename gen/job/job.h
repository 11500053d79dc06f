// A job is one op, of one format or of none, for one target. Its output is a plan and the plan's code objects.
#ifndef LG_JOB_H
#define LG_JOB_H

#include "gguf/format.h"
#include "job/common.h"

typedef struct lg_format_info {
  lg_format_facts facts;
  const char *path;
  int hrx_format; // -1 if it has none
  bool built_in;
  json_t *description;                         // all that jobs.format returns: block_type, layout, codebooks
  const struct lg_reference_decoder **decoder; // a place for it, once it is needed
} lg_format_info;

json_t *lg_format_facts_json(const lg_format_info *format); // as `list` and the manifest give them

typedef struct lg_op_info {
  const char *name, *path;
  const lg_signature *signature;
  const struct lg_op_catalog *catalog;
} lg_op_info;

// Every op that a command knows. Each kernel folder gets this text, whichever of them it has kernels for.
typedef struct lg_op_catalog {
  lg_text text;
  lg_signatures *signatures;
  const lg_op_info *ops; // one for each of those
} lg_op_catalog;

bool lg_op_takes(const lg_op_info *op, lg_format_role role);

typedef struct lg_target_info {
  const char *name, *path;
  const char *vendor, *triple, *cpu, *features, *passes;
  int wave, compute_units;
  json_t *limits;
} lg_target_info;

// What a command line says of all its jobs. Each may be NULL.
typedef struct lg_job_settings {
  const char *header; // --header
  const char *tuning; // --tuning
  const char *ptxas;  // --ptxas; NULL for the one on the PATH, if there is one
  bool only_ptx;      // --ptxas none
} lg_job_settings;

bool lg_target_is_nvidia(const lg_target_info *target);

// How far a job takes its objects. All but the first are for people, and give a file of text an object.
typedef enum { LG_STAGE_OBJECTS, LG_STAGE_PLAN, LG_STAGE_TRACED, LG_STAGE_OPTIMIZED, LG_STAGE_ASSEMBLY } lg_stage;

typedef struct lg_job {
  const lg_target_info *target;
  const lg_format_info *format; // NULL for the op's plain types
  const lg_format_info *second; // up of a SwiGLU pair, V of attention; else NULL
  const lg_op_info *op;
  json_t *knobs; // name -> integer, or NULL
  lg_stage stage;
  const char *variant; // only this object; or NULL
  const char *choice;  // only the objects that this choice of the plan launches; or NULL
} lg_job;

typedef struct lg_job_file {
  const char *name; // within the target's folder, such as iq2_xxs.mul_mat.plan
  lg_text contents;
} lg_job_file;

const char *lg_job_file_stem(const lg_job_file *file); // for a code object, its key in the summary

// What a worker process hands back. Starts as {0}.
typedef struct lg_job_output {
  json_t *summary; // "objects" (name -> kernel -> usage) and "knobs"; or "absent": why the op cannot exist
  json_t *inputs;  // each file that was read or looked for: portable name -> digest, or "" if it was absent
  lg_job_file *files;
  size_t file_count;
} lg_job_output;

// Appends an empty file and returns its contents, which stay in place until the next call.
lg_text *lg_job_output_add(lg_job_output *output, const char *name);
const lg_text *lg_job_output_find(const lg_job_output *output, const char *name); // NULL if absent
void lg_job_output_free(lg_job_output *output);

// One run of bytes, for a pipe or the cache. Unpacking takes any bytes, and fails on what packing cannot have made.
void lg_job_output_pack(const lg_job_output *output, lg_text *packed);
bool lg_job_output_unpack(const void *packed, size_t size, lg_job_output *output);

// [<format>[+<second>].]<op>
const char *lg_job_stem(const lg_job *job);
// What follows the op in an object's name, such as decode1; the whole name if nothing does.
const char *lg_object_variant(const lg_job *job, const char *object);

bool lg_knob_is_of(const char *knob, const char *choice);
bool lg_kernel_spills(const json_t *usage); // or keeps an array in scratch memory

// A name that is safe in a file name, a plan and C.
bool lg_name_is_plain(const char *name, const char *punctuation);

// Every job of a build, in the order of its manifest. Jobs whose op cannot exist are left out.
typedef struct lg_built_jobs {
  const char *name; // --name: the stubs' stem and C prefix
  lg_job *jobs;
  lg_job_output *outputs;
  size_t count;
} lg_built_jobs;

#endif
