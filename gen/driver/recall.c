// Cache keys. What a task reads is known only once it has run, so a look-up has two steps:
//   request                             -> its history: the lists of inputs that it has read, and its last run
//   request, compiler, inputs' digests  -> the output
#include "cache/cache.h"
#include "driver/tasks.h"

#include <link.h>
#include <llvm-c/Core.h>
#include <lua.h>
#include <string.h>

enum { KEY_VERSION = 2, MOST_INPUT_LISTS = 16 };

extern const char lg_source_digest[]; // from cmake/SourceDigest.cmake

static size_t round_up_to_word(size_t size) {
  return (size + 3) & ~(size_t)3;
}

static int append_build_id(struct dl_phdr_info *object, size_t size, void *ids) {
  (void)size;
  if (strncmp(lg_path_name(object->dlpi_name), "libLLVM", 7) != 0)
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

// Distributions patch LLVM, so the hash that its linker left in it counts beside its version.
static json_t *compiler_identity(void) {
  static json_t *identity;
  if (!identity) {
    lg_text id = {0};
    unsigned major = 0, minor = 0, patch = 0;
    dl_iterate_phdr(append_build_id, &id);
    LLVMGetVersion(&major, &minor, &patch);
    identity =
        json_pack("{ssssss}", "lanegen's source", lg_source_digest, "Lua's version", LUA_RELEASE, "the build of LLVM",
                  lg_string("%u.%u.%u %s", major, minor, patch, lg_digest_of(id.data, id.size).hex));
    lg_text_free(&id);
  }
  return identity;
}

// Takes `inputs`. Without them, it is the key of the history, which all compilers share.
static lg_digest key_of(const lg_task *task, json_t *inputs) {
  json_t *parts = json_pack("[iOO?o?]", KEY_VERSION, task->request, inputs ? compiler_identity() : NULL, inputs);
  lg_digest key = lg_json_digest(parts);
  json_decref(parts);
  return key;
}

// NULL if there is none.
static json_t *history_of(const lg_task *task) {
  lg_digest key = key_of(task, NULL);
  lg_text text = {0};
  json_t *history = lg_cache_get(&key, &text) ? json_loadb(text.data, text.size, 0, NULL) : NULL;
  lg_text_free(&text);
  return history;
}

// Tools are compared after the look-up, not keyed, so that a machine without them can build offline.
static bool tools_agree(const lg_task *task, bool offline) {
  const char *name = NULL;
  json_t *digest = NULL;
  json_object_foreach(task->output.inputs, name, digest) {
    const char *present = lg_input_is_tool(name) ? lg_inputs_digest(&task->inputs, name) : NULL;
    const char *used = lg_json_text(task->output.inputs, name);
    if (present && !(offline && !(present[0] && used[0])) && strcmp(present, used) != 0)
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

// The first thing that is not as it was in the last run; NULL if all are.
static const char *first_difference(const lg_task *task, const json_t *history, bool offline) {
  const char *name = NULL;
  json_t *then = NULL;
  json_object_foreach(json_object_get(history, "compiler"), name, then) {
    if (!json_equal(then, json_object_get(compiler_identity(), name)))
      return lg_string("%s", name);
  }
  json_t *inputs = json_object_get(history, "inputs");
  json_object_foreach(inputs, name, then) {
    const char *now = lg_inputs_digest(&task->inputs, name), *path = lg_inputs_path(&task->inputs, name);
    if (strcmp(now, lg_json_text(inputs, name)) != 0 && !(offline && lg_input_is_tool(name) && !now[0]))
      return lg_string("%s", path ? lg_path_shown(path) : name);
  }
  return NULL;
}

bool lg_task_recall(lg_task *task, bool offline) {
  json_t *history = history_of(task), *lists = json_object_get(history, "lists");
  bool found = false;
  for (size_t i = 0; !found && i < json_array_size(lists); i++)
    found = recall_with(task, json_array_get(lists, i), offline);
  if (!found)
    task->differs_in = first_difference(task, history, offline);
  json_decref(history);
  return found;
}

static void add_to_history(const lg_task *task, json_t *names) {
  json_t *old = history_of(task), *old_lists = json_object_get(old, "lists"), *lists = json_pack("[o]", names);
  for (size_t i = 0; i < json_array_size(old_lists) && json_array_size(lists) < MOST_INPUT_LISTS; i++)
    if (!json_equal(json_array_get(old_lists, i), names))
      json_array_append(lists, json_array_get(old_lists, i));
  json_t *history =
      json_pack("{sosOsO}", "lists", lists, "compiler", compiler_identity(), "inputs", task->output.inputs);
  lg_digest key = key_of(task, NULL);
  lg_text text = {0};
  lg_text_append_json(&text, history, JSON_COMPACT);
  lg_cache_put(&key, text.data, text.size);
  lg_text_free(&text);
  json_decref(old);
  json_decref(history);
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
  add_to_history(task, names);
}
