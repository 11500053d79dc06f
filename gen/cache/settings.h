// The cache's settings, which come from the environment.
#ifndef LG_CACHE_SETTINGS_H
#define LG_CACHE_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

const char *lg_cache_folder(void); // NULL, with a failure, if the environment names none
bool lg_cache_is_read_only(void);
bool lg_cache_size_cap(uint64_t *bytes);

// Reads a size such as 4096, 500M or 1.5GiB. `source` names the text in a failure.
bool lg_cache_parse_size(const char *source, const char *text, uint64_t *bytes);

#endif
