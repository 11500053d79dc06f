// Finds formats, targets and ops by name. Lua describes them, in workers, and the cache keeps the descriptions.
#ifndef LG_CATALOG_H
#define LG_CATALOG_H

#include "driver/session.h"

// What this member of lanegen.jobs returns for each path. They are never released.
json_t **lg_catalog_describe(lg_session *session, const char *member, const lg_names *paths);
// What it returns for all of them at once, which lie in one folder.
json_t *lg_catalog_describe_together(lg_session *session, const char *member, const lg_names *paths);

bool lg_catalog_check_name(const char *path, const char *name, const char *punctuation);
bool lg_catalog_add_file(lg_names *paths, const char *name);

// Each name that can be asked for, and its file. The user's templates come first, and so win.
bool lg_catalog_list_formats(const lg_session *session, lg_names *names, lg_names *paths);

// Marks each of the names that `item` means.
bool lg_catalog_select(lg_session *session, const char *kind, const lg_names *names, const char *item, bool *selected);

#endif
