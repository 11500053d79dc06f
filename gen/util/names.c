#include "harness/hint.h"
#include "util/util.h"

#include <string.h>
#include <strings.h>

void lg_names_add(lg_names *names, const char *name) {
  names->items = lg_keep_room(names->items, names->count, sizeof name);
  names->items[names->count++] = name;
}

void lg_names_split(lg_names *names, const char *comma_separated) {
  for (const char *at = comma_separated;; at++) {
    size_t size = strcspn(at, ",");
    lg_names_add(names, lg_string("%.*s", (int)size, at));
    at += size;
    if (!*at)
      return;
  }
}

int lg_names_find(const lg_names *names, const char *name) {
  for (size_t i = 0; i < names->count; i++)
    if (strcasecmp(names->items[i], name) == 0)
      return (int)i;
  return -1;
}

const char *lg_names_join(const lg_names *names, const char *separator) {
  lg_text text = {0};
  for (size_t i = 0; i < names->count; i++)
    lg_text_printf(&text, "%s%s", i ? separator : "", names->items[i]);
  const char *joined = lg_string("%s", text.data ? text.data : "");
  lg_text_free(&text);
  return joined;
}

const char *lg_names_hint(const lg_names *names, const char *misspelt) {
  lg_problem hint = {""};
  lg_problem_hint(&hint, misspelt, names->items, names->count);
  return names->count ? lg_string("%s", hint.text + strlen("; ")) : "there are none";
}
