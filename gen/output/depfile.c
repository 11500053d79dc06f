#include "output/output.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

static void append_path(lg_text *text, const char *path) {
  for (const char *at = path; *at; at++) {
    if (*at == '$')
      lg_text_append(text, "$", 1);
    else if (strchr(" \t#", *at))
      lg_text_append(text, "\\", 1);
    lg_text_append(text, at, 1);
  }
}

// Make, Ninja and CMake, which rewrites depfiles, agree on no way to spell any other character.
static bool is_portable(const char *path) {
  for (const unsigned char *at = (const unsigned char *)path; *at; at++)
    if (*at < 128 && !isalnum(*at) && !strchr(" /._+,@-", *at))
      return false;
  return true;
}

// A link with a plain name, which has the file's time because they all follow it. NULL on failure.
static const char *link_to(const char *file, const char *links) {
  const char *link = lg_string("%s/%.16s", links, lg_digest_of(file, strlen(file)).hex);
  if (!lg_folder_make(links))
    return NULL;
  if (symlink(file, link) == 0 || errno == EEXIST)
    return link;
  lg_cannot("make the link", link, errno);
  return NULL;
}

bool lg_depfile_write(const char *path, const char *target, json_t *files) {
  lg_text text = {0};
  append_path(&text, target);
  lg_text_printf(&text, ":");
  bool ok = lg_folder_make(lg_path_folder(path));
  const char *file = NULL;
  json_t *unused = NULL;
  json_object_foreach(files, file, unused) {
    const char *listed = is_portable(file) ? file : link_to(file, lg_string("%s.links", path));
    ok = ok && listed;
    lg_text_printf(&text, " \\\n  ");
    append_path(&text, listed ? listed : "");
  }
  lg_text_printf(&text, "\n");
  ok = ok && lg_file_replace(path, text.data, text.size);
  lg_text_free(&text);
  return ok;
}
