#include "cache/inputs.h"
#include "driver/catalog.h"
#include "driver/reference.h"

#include <string.h>
#include <strings.h>

static const char *formats_folder(void) {
  return lg_string("%s/formats", lg_built_in_folder("templates"));
}

static const lg_format_info *format_at(const lg_session *session, const char *path) {
  for (size_t i = 0; i < session->format_count; i++)
    if (strcmp(session->formats[i]->path, path) == 0)
      return session->formats[i];
  return NULL;
}

static const lg_format_info *new_format(const char *path, json_t *description) {
  lg_format_info *format = lg_keep(1, sizeof *format);
  bool has_hrx_format = json_is_number(json_object_get(description, "hrx_format"));
  *format = (lg_format_info){.facts = {.type = (int32_t)lg_json_integer(description, "ggml_type"),
                                       .block_weights = (uint32_t)lg_json_integer(description, "block_weights"),
                                       .block_bytes = (uint32_t)lg_json_integer(description, "block_bytes"),
                                       .header_bytes = (uint32_t)lg_json_integer(description, "header_bytes"),
                                       .interleaved_rows = (uint32_t)lg_json_integer(description, "interleaved_rows"),
                                       .kv_cache = json_is_true(json_object_get(description, "kv_cache"))},
                             .path = path,
                             .hrx_format = has_hrx_format ? (int)lg_json_integer(description, "hrx_format") : -1,
                             .built_in = strcmp(lg_path_folder(path), formats_folder()) == 0,
                             .description = description,
                             .decoder = lg_keep(1, sizeof(void *))};
  const char *name = lg_json_text(description, "name");
  snprintf(format->facts.name, sizeof format->facts.name, "%s", name);
  return lg_catalog_check_name(path, name, "_") ? format : NULL;
}

static bool describe_formats(lg_session *session, const lg_names *paths) {
  lg_names fresh = {0};
  for (size_t i = 0; i < paths->count; i++)
    if (!format_at(session, paths->items[i]))
      lg_names_add(&fresh, paths->items[i]);
  if (!fresh.count)
    return true;
  json_t **answers = lg_catalog_describe(session, "format", &fresh);
  if (!answers)
    return false;
  const lg_format_info **formats = lg_keep(session->format_count + fresh.count, sizeof(lg_format_info *));
  for (size_t i = 0; i < session->format_count; i++)
    formats[i] = session->formats[i];
  session->formats = formats;
  for (size_t i = 0; i < fresh.count; i++) {
    const lg_format_info *format = new_format(fresh.items[i], answers[i]);
    if (!format)
      return false;
    if (!format_at(session, format->path))
      formats[session->format_count++] = format;
  }
  return true;
}

bool lg_catalog_list_formats(const lg_session *session, lg_names *names, lg_names *paths) {
  for (size_t i = 0; i < session->format_count; i++)
    if (!session->formats[i]->built_in) {
      lg_names_add(names, session->formats[i]->facts.name);
      lg_names_add(paths, session->formats[i]->path);
    }
  lg_names stems = {0};
  if (!lg_folder_stems(formats_folder(), ".lua", &stems))
    return false;
  for (size_t i = 0; i < stems.count; i++)
    if (lg_names_find(names, stems.items[i]) < 0) {
      lg_names_add(names, stems.items[i]);
      lg_names_add(paths, lg_string("%s/%s.lua", formats_folder(), stems.items[i]));
    }
  return true;
}

bool lg_formats_check_clashes(const lg_format_info *const *formats, size_t count) {
  for (size_t i = 0; i < count; i++)
    for (size_t j = 0; j < i; j++) {
      const lg_format_info *a = formats[j], *b = formats[i];
      if (a != b && strcasecmp(a->facts.name, b->facts.name) == 0)
        return lg_failure("%s and %s both claim the name '%s'", lg_path_shown(a->path), lg_path_shown(b->path),
                          a->facts.name);
      if (a != b && a->facts.type == b->facts.type)
        return lg_failure("%s (%s) and %s (%s) both claim the ggml type id %d", lg_path_shown(a->path), a->facts.name,
                          lg_path_shown(b->path), b->facts.name, a->facts.type);
    }
  return true;
}

static bool choose_formats(lg_session *session, const lg_names *list, const lg_format_info ***formats, size_t *count) {
  lg_names items = lg_list_items(list), chosen = {0}, names = {0}, paths = {0};
  if (!items.count)
    lg_names_add(&items, "all");
  for (size_t i = 0; i < items.count; i++)
    if (lg_names_a_file(items.items[i]) && !lg_catalog_add_file(&chosen, items.items[i]))
      return false;
  if (!describe_formats(session, &chosen) || !lg_catalog_list_formats(session, &names, &paths))
    return false;
  bool *selected = lg_keep(names.count, sizeof(bool));
  for (size_t i = 0; i < items.count; i++)
    if (!lg_names_a_file(items.items[i]) && !lg_catalog_select(session, "format", &names, items.items[i], selected))
      return false;
  for (size_t i = 0; i < names.count; i++)
    if (selected[i])
      lg_names_add(&chosen, paths.items[i]);
  if (!describe_formats(session, &chosen))
    return false;

  *formats = lg_keep(chosen.count, sizeof(lg_format_info *));
  *count = 0;
  for (size_t i = 0; i < chosen.count; i++) {
    size_t first = 0;
    while (strcmp(chosen.items[first], chosen.items[i]) != 0)
      first++;
    if (first == i)
      (*formats)[(*count)++] = format_at(session, chosen.items[i]);
  }
  return true;
}

bool lg_session_formats(lg_session *session, const lg_names *names, const lg_format_info ***formats, size_t *count) {
  return choose_formats(session, names, formats, count) && lg_formats_check_clashes(*formats, *count);
}

const lg_format_info *lg_session_format(lg_session *session, const char *name) {
  const lg_format_info **formats = NULL;
  size_t count = 0;
  if (!lg_session_formats(session, &(lg_names){&name, 1}, &formats, &count))
    return NULL;
  if (count != 1)
    lg_failure("'%s' names %zu formats where one is needed", name, count);
  return count == 1 ? formats[0] : NULL;
}

bool lg_session_known_formats(lg_session *session, const lg_format_info ***formats, size_t *count) {
  size_t listed = 0;
  if (!choose_formats(session, NULL, formats, &listed))
    return false;
  *count = 0;
  for (size_t i = 0; i < listed; i++) {
    const lg_format_info *format = (*formats)[i];
    bool displaced = false;
    for (size_t j = 0; j < *count; j++)
      displaced |= format->built_in && !(*formats)[j]->built_in && (*formats)[j]->facts.type == format->facts.type;
    if (!displaced)
      (*formats)[(*count)++] = format;
  }
  return lg_formats_check_clashes(*formats, *count);
}

const lg_reference_decoder *lg_session_decoder(lg_session *session, const lg_format_info *format) {
  json_t **programs = *format->decoder
                          ? NULL
                          : lg_catalog_describe(session, "programs", &(lg_names){(const char *[]){format->path}, 1});
  if (programs)
    *format->decoder = lg_reference_decoder_make(*programs);
  return *format->decoder;
}
