#include "cli/advice.h"

#include <stdio.h>

static const json_t *advice_of(const lg_format_info *format) {
  return json_object_get(format->description, "advice");
}

void lg_advice_print(const lg_format_info *format) {
  for (size_t i = 0; i < json_array_size(advice_of(format)); i++) {
    const json_t *group = json_array_get(advice_of(format), i);
    printf("%s: a group of %lld codes\n", lg_json_text(group, "where"), lg_json_integer(group, "codes"));
    printf("  path              %s%s\n", lg_json_text(group, "path"),
           json_is_true(json_object_get(group, "is_slow")) ? " (slow)" : "");
    if (lg_json_text(group, "cause")[0])
      printf("  because           %s\n  to be faster      %s\n", lg_json_text(group, "cause"),
             lg_json_text(group, "remedy"));
    putchar('\n');
  }
}

bool lg_advice_has_lookups(const lg_format_info *format) {
  bool found = false;
  for (size_t i = 0; i < json_array_size(advice_of(format)); i++)
    found |= json_is_true(json_object_get(json_array_get(advice_of(format), i), "has_lookups"));
  return found;
}

void lg_advice_notice(const lg_format_info *format) {
  for (size_t i = 0; i < json_array_size(advice_of(format)); i++) {
    const json_t *group = json_array_get(advice_of(format), i);
    if (!json_is_true(json_object_get(group, "is_slow")))
      continue;
    fprintf(stderr, "%s: notice: %s takes a slow path: %s. `lanegen show --format %s --op mul_mat` says why.\n",
            lg_json_text(group, "where"), format->facts.name, lg_json_text(group, "path"), lg_path_shown(format->path));
    return;
  }
}
