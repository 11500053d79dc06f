// Memory, strings and lists of names that last until the program ends. For one thread; running out of memory ends it.
#ifndef LG_BASE_KEEP_H
#define LG_BASE_KEEP_H

#include <stddef.h>

void *lg_keep(size_t count, size_t size);                   // zeroed
void *lg_keep_room(void *items, size_t count, size_t size); // for one more, in an array that only this has grown
char *lg_string(const char *format, ...) __attribute__((format(printf, 1, 2)));

// A growing list of strings that it does not own. Starts as {0}.
typedef struct lg_names {
  const char **items;
  size_t count;
} lg_names;
void lg_names_add(lg_names *names, const char *name);
void lg_names_split(lg_names *names, const char *comma_separated);
int lg_names_find(const lg_names *names, const char *name); // ignores case; -1 if absent
const char *lg_names_join(const lg_names *names, const char *separator);

#endif
