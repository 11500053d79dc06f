// Cache keys. What a task reads is known only once it has run, so a look-up has two steps:
//   request                     -> the lists of inputs that runs of it have read
//   request, inputs' digests    -> the output
#include "cache/cache.h"
#include "driver/tasks.h"

#include <link.h>
#include <string.h>

enum { KEY_VERSION = 1, MOST_INPUT_LISTS = 16 };

static size_t round_up_to_word(size_t size) {
  return (size + 3) & ~(size_t)3;
}

static int append_build_id(struct dl_phdr_info *object, size_t size, void *ids) {
  (void)size;
  const char *name = lg_path_name(object->dlpi_name);
  if (name[0] && strncmp(name, "libLLVM", 7) != 0 && strncmp(name, "liblua", 6) != 0)
    return 0;
  for (int i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    for (size_t at = 0; segment->p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
      const ElfW(Nhdr) *note = (const void *)(object->dlpi_addr + segment->p_vaddr + at);
      size_t name_size = round_up_to_word(note->n_namesz);
      if (note->n_type == NT_GNU_BUILD_ID)
        lg_text_append(ids, (const char *)(note + 1) + name_size, note->n_descsz);
      at += sizeof *note + name_size + round_up_to_word(note->n_descsz);
    }
  }
  return 0;
}

// This program, LLVM and Lua, by the hashes that their linkers left in them. Installing and stripping keep those.
static const char *program_identity(void) {
  static lg_digest identity;
  if (!identity.hex[0]) {
    lg_text ids = {0};
    dl_iterate_phdr(append_build_id, &ids);
    identity = lg_digest_of(ids.data, ids.size);
    lg_text_free(&ids);
  }
  return identity.hex;
}

// Takes `inputs`, which may be NULL.
static lg_digest key_of(const lg_task *task, json_t *inputs) {
  json_t *parts = json_pack("[isOo?]", KEY_VERSION, program_identity(), task->request, inputs);
  lg_digest key = lg_json_digest(parts);
  json_decref(parts);
  return key;
}

static json_t *input_lists(const lg_digest *key) {
  lg_text text = {0};
  json_t *lists = lg_cache_get(key, &text) ? json_loadb(text.data, text.size, 0, NULL) : NULL;
  lg_text_free(&text);
  if (json_is_array(lists))
    return lists;
  json_decref(lists);
  return json_array();
}

// Tools are compared after the look-up, not keyed, so that a machine without them can build offline.
static bool tools_agree(const lg_task *task, bool offline) {
  const char *name = NULL;
  json_t *digest = NULL;
  json_object_foreach(task->output.inputs, name, digest) {
    const char *present = lg_input_is_tool(name) ? lg_inputs_digest(&task->inputs, name) : NULL;
    if (present && !(offline && !present[0]) && strcmp(present, lg_json_text(task->output.inputs, name)) != 0)
      return false;
  }
  return true;
}

static bool recall_with(lg_task *task, const json_t *names, bool offline) {
  json_t *inputs = json_object();
  for (size_t i = 0; i < json_array_size(names); i++) {
    const char *name = json_string_value(json_array_get(names, i));
    if (name)
      json_object_set_new(inputs, name, json_string(lg_inputs_digest(&task->inputs, name)));
  }
  lg_digest key = key_of(task, inputs);
  lg_text packed = {0};
  bool found = lg_cache_get(&key, &packed) && lg_job_output_unpack(packed.data, packed.size, &task->output) &&
               tools_agree(task, offline);
  lg_text_free(&packed);
  if (!found)
    lg_job_output_free(&task->output);
  return found;
}

bool lg_task_recall(lg_task *task, bool offline) {
  lg_digest key = key_of(task, NULL);
  json_t *lists = input_lists(&key);
  bool found = false;
  for (size_t i = 0; !found && i < json_array_size(lists); i++)
    found = recall_with(task, json_array_get(lists, i), offline);
  json_decref(lists);
  return found;
}

static void remember_input_list(const lg_task *task, json_t *names) {
  lg_digest key = key_of(task, NULL);
  json_t *old = input_lists(&key), *lists = json_pack("[o]", names);
  for (size_t i = 0; i < json_array_size(old) && json_array_size(lists) < MOST_INPUT_LISTS; i++)
    if (!json_equal(json_array_get(old, i), names))
      json_array_append(lists, json_array_get(old, i));
  lg_text text = {0};
  lg_text_append_json(&text, lists, JSON_COMPACT);
  lg_cache_put(&key, text.data, text.size);
  lg_text_free(&text);
  json_decref(old);
  json_decref(lists);
}

void lg_task_remember(const lg_task *task, const lg_text *packed_output) {
  json_t *inputs = json_object(), *names = json_array(), *digest = NULL;
  const char *name = NULL;
  json_object_foreach(task->output.inputs, name, digest) {
    if (lg_input_is_tool(name))
      continue;
    json_object_set(inputs, name, digest);
    json_array_append_new(names, json_string(name));
  }
  lg_digest key = key_of(task, inputs);
  lg_cache_put(&key, packed_output->data, packed_output->size);
  remember_input_list(task, names);
}
