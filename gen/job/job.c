#include "job/job.h"

#include <ctype.h>
#include <string.h>

json_t *lg_format_facts_json(const lg_format_info *format) {
  return json_pack("{sssisisisi}", "name", format->facts.name, "ggml_type", format->facts.type, "block_weights",
                   format->facts.block_weights, "block_bytes", format->facts.block_bytes, "header_bytes",
                   format->facts.header_bytes);
}

bool lg_op_takes(const lg_op_info *op, lg_format_role role) {
  return lg_signature_format_operand(op->signature, role) >= 0;
}

bool lg_target_is_nvidia(const lg_target_info *target) {
  return strcmp(target->vendor, "nvptx") == 0;
}

bool lg_name_is_plain(const char *name, const char *punctuation) {
  for (const char *at = name; *at; at++)
    if (!isalnum((unsigned char)*at) && !strchr(punctuation, *at))
      return false;
  return name[0] && name[0] != '.';
}

const char *lg_job_file_stem(const lg_job_file *file) {
  const char *dot = strrchr(file->name, '.');
  return dot ? lg_string("%.*s", (int)(dot - file->name), file->name) : file->name;
}

lg_text *lg_job_output_add(lg_job_output *output, const char *name) {
  size_t count = output->file_count++;
  output->files = lg_keep_room(output->files, count, sizeof *output->files);
  output->files[count].name = lg_string("%s", name);
  return &output->files[count].contents;
}

const lg_text *lg_job_output_find(const lg_job_output *output, const char *name) {
  for (size_t i = 0; i < output->file_count; i++)
    if (strcmp(output->files[i].name, name) == 0)
      return &output->files[i].contents;
  return NULL;
}

void lg_job_output_free(lg_job_output *output) {
  for (size_t i = 0; i < output->file_count; i++)
    lg_text_free(&output->files[i].contents);
  json_decref(output->summary);
  json_decref(output->inputs);
  *output = (lg_job_output){0};
}

// A line of JSON that lists the files, then their contents.
void lg_job_output_pack(const lg_job_output *output, lg_text *packed) {
  json_t *files = json_array();
  for (size_t i = 0; i < output->file_count; i++)
    json_array_append_new(files, json_pack("[sI]", output->files[i].name, (json_int_t)output->files[i].contents.size));
  json_t *head = json_pack("{sO?sO?so}", "summary", output->summary, "inputs", output->inputs, "files", files);
  lg_text_append_json(packed, head, JSON_COMPACT | JSON_SORT_KEYS);
  lg_text_append(packed, "\n", 1);
  json_decref(head);
  for (size_t i = 0; i < output->file_count; i++)
    lg_text_append(packed, output->files[i].contents.data, output->files[i].contents.size);
}

static bool unpack_files(json_t *files, const char *at, size_t left, lg_job_output *output) {
  for (size_t i = 0; i < json_array_size(files); i++) {
    const char *name = NULL;
    json_int_t size = 0;
    if (json_unpack(json_array_get(files, i), "[sI]", &name, &size) != 0 || !lg_name_is_plain(name, "_.+-") ||
        size < 0 || (size_t)size > left)
      return false;
    lg_text_append(lg_job_output_add(output, name), at, (size_t)size);
    at += size;
    left -= (size_t)size;
  }
  return left == 0;
}

bool lg_job_output_unpack(const void *packed, size_t size, lg_job_output *output) {
  const char *start = packed, *end = size ? memchr(packed, '\n', size) : NULL;
  json_t *head = end ? json_loadb(start, (size_t)(end - start), 0, NULL) : NULL;
  output->summary = json_incref(json_object_get(head, "summary"));
  output->inputs = json_incref(json_object_get(head, "inputs"));
  bool ok = end && json_is_object(output->summary) && json_is_object(output->inputs) &&
            unpack_files(json_object_get(head, "files"), end + 1, size - (size_t)(end + 1 - start), output);
  json_decref(head);
  if (!ok)
    lg_job_output_free(output);
  return ok || lg_failure("a job's output is damaged");
}

const char *lg_job_stem(const lg_job *job) {
  if (job->second && job->second != job->format)
    return lg_string("%s+%s.%s", job->format->facts.name, job->second->facts.name, job->op->name);
  return job->format ? lg_string("%s.%s", job->format->facts.name, job->op->name) : job->op->name;
}

const char *lg_object_variant(const lg_job *job, const char *object) {
  const char *stem = lg_job_stem(job);
  return strncmp(object, stem, strlen(stem)) == 0 && object[strlen(stem)] == '.' ? object + strlen(stem) + 1 : object;
}

bool lg_knob_is_of(const char *knob, const char *choice) {
  return strncmp(knob, choice, strlen(choice)) == 0 && knob[strlen(choice)] == '.';
}

bool lg_kernel_spills(const json_t *usage) {
  return lg_json_integer(usage, "scratch_bytes") || lg_json_integer(usage, "spills");
}
