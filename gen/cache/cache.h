// A store of checksummed values under digests, which any number of processes may use at once without locks.
// Trouble with it never fails a build: it costs a miss, or a notice.
#ifndef LG_CACHE_H
#define LG_CACHE_H

#include "job/common.h"

// Appends the value and marks it as recently used. An absent or damaged entry is a miss.
bool lg_cache_get(const lg_digest *key, lg_text *value);

// Adds or replaces an entry atomically. Does nothing in read-only mode.
void lg_cache_put(const lg_digest *key, const void *bytes, size_t size);

// Removes the entries that were used longest ago until the rest fit the size cap.
void lg_cache_trim(void);

#endif
