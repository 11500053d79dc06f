// libFuzzer harness for the cache's entries and archives.
#include "cache/archive.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// Whatever is accepted has a key that is safe as a file name, and is exactly what encoding would have written.
static bool check_entry(const lg_cache_entry *entry) {
  lg_text again = {0};
  lg_cache_entry_encode(&entry->key, entry->value, entry->value_size, &again);
  if (!lg_cache_is_key(entry->key.hex) || again.size != entry->stored_size ||
      memcmp(again.data, entry->stored, again.size) != 0)
    abort();
  lg_text_free(&again);
  return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  size_t count = 0;
  lg_cache_entry entry;
  lg_cache_archive_walk((const char *)data, size, check_entry, &count);
  if (!lg_cache_entry_decode((const char *)data, size, &entry))
    check_entry(&entry);

  // Mutation cannot find a checksum, so also put the input after an entry that has one.
  lg_digest key = lg_digest_of(data, size);
  lg_text archive = {0};
  lg_text_printf(&archive, "lanegen-cache 1 %010d\n", 2);
  lg_cache_entry_encode(&key, data, size, &archive);
  lg_text_append(&archive, data, size);
  lg_cache_archive_walk(archive.data, archive.size, check_entry, &count);
  lg_text_free(&archive);
  return 0;
}
