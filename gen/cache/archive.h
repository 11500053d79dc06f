// An archive is the line "lanegen-cache 1 <number of entries>", then the entries. It holds keys and no paths, so it
// cannot name a place outside the cache.
#ifndef LG_CACHE_ARCHIVE_H
#define LG_CACHE_ARCHIVE_H

#include "cache/entry.h"

// Calls `visit`, if it is given, on each entry of an archive. Takes any bytes, and fails at the first damage.
bool lg_cache_archive_walk(const char *bytes, size_t size, bool (*visit)(const lg_cache_entry *), size_t *count);

// Writes every sound entry. The same entries give the same bytes.
bool lg_cache_export(const char *path, size_t *count);

// Checks the whole archive before it adds anything.
bool lg_cache_import(const char *path, size_t *count);

#endif
