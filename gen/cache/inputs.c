#include "cache/inputs.h"
#include "header/header.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const built_in_names[] = {"lua", "templates", "targets"};
static const char *const root_names[LG_ROOT_COUNT] = {"format", "second", "target", "tuning", "op"};

const char *lg_built_in_folder(const char *name) {
  static const char *folders[LG_COUNT_OF(built_in_names)];
  size_t i = 0;
  while (i + 1 < LG_COUNT_OF(built_in_names) && strcmp(built_in_names[i], name) != 0)
    i++;
  if (!folders[i]) {
    char real[PATH_MAX];
    const char *path = lg_string("%s/%s", lg_data_folder(), name);
    folders[i] = realpath(path, real) ? lg_string("%s", real) : path;
  }
  return folders[i];
}

static const char *built_in_name(const char *path) {
  for (size_t i = 0; i < LG_COUNT_OF(built_in_names); i++) {
    const char *rest = lg_path_below(path, lg_built_in_folder(built_in_names[i]));
    if (rest)
      return lg_string("%s/%s", built_in_names[i], rest);
  }
  return NULL;
}

void lg_inputs_add_root(lg_inputs *inputs, lg_root root, const char *path) {
  if (path && !built_in_name(path))
    inputs->roots[root] = lg_path_folder(path);
}

// Where roots nest, the outer one gives the name, so that a request states how they nest.
static const char *portable_name(const lg_inputs *inputs, const char *path) {
  const char *name = built_in_name(path);
  if (name)
    return name;
  name = path;
  size_t longest = 0;
  for (int root = 0; root < LG_ROOT_COUNT; root++) {
    const char *rest = inputs->roots[root] ? lg_path_below(path, inputs->roots[root]) : NULL;
    if (rest && strlen(rest) > longest) {
      longest = strlen(rest);
      name = lg_string("%s/%s", root_names[root], rest);
    }
  }
  return name;
}

json_t *lg_inputs_request(const lg_inputs *inputs, const char *path) {
  return path ? json_string(lg_valid_utf8(portable_name(inputs, path))) : NULL;
}

static const char *find_program(const char *program) {
  if (strchr(program, '/'))
    return program;
  const char *search = getenv("PATH");
  for (const char *at = search ? search : ""; *at; at += *at == ':') {
    int size = (int)strcspn(at, ":");
    const char *path = lg_string("%.*s/%s", size, at, program);
    if (size && access(path, X_OK) == 0)
      return path;
    at += size;
  }
  return NULL;
}

const char *lg_find_ptxas(const lg_job_settings *settings) {
  return settings->only_ptx ? NULL : find_program(settings->ptxas ? settings->ptxas : "ptxas");
}

static const char *tool_path(const lg_inputs *inputs, const char *tool) {
  static const char *linker;
  if (strcmp(tool, "ptxas") == 0)
    return lg_find_ptxas(inputs->settings);
  const char *chosen = getenv("LANEGEN_LLD");
  if (!linker)
    linker = find_program(chosen && chosen[0] ? chosen : "ld.lld-22");
  if (!linker)
    linker = chosen && chosen[0] ? chosen : LG_LLD;
  return linker;
}

const char *lg_inputs_path(const lg_inputs *inputs, const char *name) {
  const char *rest = NULL;
  for (size_t i = 0; i < LG_COUNT_OF(built_in_names); i++) {
    rest = lg_path_below(name, built_in_names[i]);
    if (rest)
      return lg_string("%s/%s", lg_built_in_folder(built_in_names[i]), rest);
  }
  for (int root = 0; root < LG_ROOT_COUNT; root++) {
    rest = lg_path_below(name, root_names[root]);
    if (rest && inputs->roots[root])
      return lg_string("%s/%s", inputs->roots[root], rest);
  }
  rest = lg_path_below(name, "tool");
  if (rest)
    return tool_path(inputs, rest);
  return name[0] == '/' ? name : NULL;
}

static void record(lg_inputs *inputs, const char *name, const char *digest) {
  json_object_set_new(inputs->seen, lg_valid_utf8(name), json_string(digest));
}

bool lg_inputs_read(lg_inputs *inputs, const char *path, lg_text *contents) {
  bool found = lg_file_read(path, LG_SOURCE_LIMIT, contents);
  record(inputs, portable_name(inputs, path), found ? lg_digest_of(contents->data, contents->size).hex : "");
  return found;
}

static json_t *header_table(const lg_inputs *inputs, const char *table) {
  json_t *found = NULL;
  if (!inputs->settings->header)
    lg_failure("the table '%s' comes from a header: name one with --header", table);
  return inputs->settings->header && lg_header_table(inputs->settings->header, table, &found) ? found : NULL;
}

static const char *table_digest(const json_t *table) {
  return table ? lg_string("%s", lg_json_digest(table).hex) : "";
}

json_t *lg_inputs_header_table(lg_inputs *inputs, const char *table) {
  json_t *found = header_table(inputs, table);
  record(inputs, lg_string("header/%s", table), table_digest(found));
  return found;
}

const char *lg_inputs_tool(lg_inputs *inputs, const char *tool) {
  const char *name = lg_string("tool/%s", tool), *path = tool_path(inputs, tool);
  record(inputs, name, lg_inputs_digest(inputs, name));
  return path ? path : inputs->settings->ptxas;
}

bool lg_input_is_tool(const char *name) {
  return lg_path_below(name, "tool") != NULL;
}

static const char *file_digest(const char *path) {
  lg_text contents = {0};
  bool found = lg_file_read(path, (size_t)1 << 30, &contents);
  const char *digest = found ? lg_string("%s", lg_digest_of(contents.data, contents.size).hex) : "";
  lg_text_free(&contents);
  return digest;
}

static json_t *known; // path -> digest

void lg_inputs_forget_digests(void) {
  json_object_clear(known);
}

const char *lg_inputs_digest(const lg_inputs *inputs, const char *name) {
  if (!known)
    known = json_object();
  const char *table = lg_path_below(name, "header"), *path = table ? name : lg_inputs_path(inputs, name);
  if (!path)
    return "";
  if (!json_object_get(known, path)) {
    json_t *values = table ? header_table(inputs, table) : NULL;
    json_object_set_new_nocheck(known, path, json_string(table ? table_digest(values) : file_digest(path)));
    json_decref(values);
  }
  return json_string_value(json_object_get(known, path));
}
