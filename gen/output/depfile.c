#include "output/output.h"

#include <string.h>

static void append_path(lg_text *text, const char *path) {
  for (const char *at = path; *at; at++) {
    if (*at == '$')
      lg_text_append(text, "$", 1);
    else if (strchr(" \t#", *at))
      lg_text_append(text, "\\", 1);
    lg_text_append(text, at, 1);
  }
}

bool lg_depfile_write(const char *path, const char *target, json_t *files) {
  lg_text text = {0};
  append_path(&text, target);
  lg_text_printf(&text, ":");
  const char *file = NULL;
  json_t *unused = NULL;
  json_object_foreach(files, file, unused) {
    lg_text_printf(&text, " \\\n  ");
    append_path(&text, file);
  }
  lg_text_printf(&text, "\n");
  bool ok = lg_folder_make(lg_path_folder(path)) && lg_file_replace(path, text.data, text.size);
  lg_text_free(&text);
  return ok;
}
