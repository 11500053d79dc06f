// The cache on disk: <cache folder>/v1/<the key's first two digits>/<key>. Nothing else there is read or removed,
// but for the drafts of writers that were killed.
#ifndef LG_CACHE_STORE_H
#define LG_CACHE_STORE_H

#include "cache/entry.h"

#include <stdint.h>
#include <time.h>

typedef struct lg_cache_file {
  const char *path;
  uint64_t size;
  struct timespec used;
} lg_cache_file;

// Lasts until the program ends.
typedef struct lg_cache_listing {
  lg_cache_file *files; // in the order of their keys
  size_t count;
  uint64_t size;
} lg_cache_listing;

bool lg_cache_list(lg_cache_listing *listing);

typedef enum lg_cache_state { LG_CACHE_SOUND, LG_CACHE_ABSENT, LG_CACHE_DAMAGED } lg_cache_state;

// Reads an entry's file into `contents`, which starts empty. Damage is recorded as a failure.
lg_cache_state lg_cache_read(const char *path, lg_text *contents, lg_cache_entry *entry);

bool lg_cache_write(const lg_cache_entry *entry);

// Removes abandoned drafts, then the entries that were used longest ago until the rest fit in `size` bytes.
bool lg_cache_shrink(uint64_t size);

#endif
