// An entry's stored form, the same in a file of its own and in an archive:
//   lanegen-entry 1 <checksum> <key> <size, 8 hexadecimal digits>\n<value>
// The checksum covers all that follows it, so a value cannot pass under another key.
#ifndef LG_CACHE_ENTRY_H
#define LG_CACHE_ENTRY_H

#include "job/common.h"

enum { LG_CACHE_LARGEST_ENTRY = 256 << 20 };

// Points into the bytes that it was decoded from.
typedef struct lg_cache_entry {
  lg_digest key;
  const char *stored, *value;
  size_t stored_size, value_size;
} lg_cache_entry;

bool lg_cache_is_key(const char *text);

void lg_cache_entry_encode(const lg_digest *key, const void *value, size_t size, lg_text *stored);

// Decodes the entry at the start of any bytes. Returns NULL, or what is wrong with it.
const char *lg_cache_entry_decode(const char *bytes, size_t size, lg_cache_entry *entry);

#endif
