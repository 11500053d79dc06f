#include "cache/entry.h"

#include <stdlib.h>
#include <string.h>

#define MARK "lanegen-entry 1 "

enum {
  DIGEST_DIGITS = sizeof(lg_digest) - 1,
  SIZE_DIGITS = 8,
  CHECKSUM_AT = sizeof MARK - 1,
  KEY_AT = CHECKSUM_AT + DIGEST_DIGITS + 1,
  SIZE_AT = KEY_AT + DIGEST_DIGITS + 1,
  VALUE_AT = SIZE_AT + SIZE_DIGITS + 1
};

static bool is_hexadecimal(const char *text, size_t digits, char terminator) {
  for (size_t i = 0; i < digits; i++)
    if (!text[i] || !strchr("0123456789abcdef", text[i]))
      return false;
  return text[digits] == terminator;
}

bool lg_cache_is_key(const char *text) {
  return is_hexadecimal(text, DIGEST_DIGITS, 0);
}

void lg_cache_entry_encode(const lg_digest *key, const void *value, size_t size, lg_text *stored) {
  size_t start = stored->size;
  lg_text_printf(stored, MARK "%*s %s %0*zx\n", DIGEST_DIGITS, "", key->hex, SIZE_DIGITS, size);
  lg_text_append(stored, value, size);
  lg_digest checksum = lg_digest_of(stored->data + start + KEY_AT, stored->size - start - KEY_AT);
  memcpy(stored->data + start + CHECKSUM_AT, checksum.hex, DIGEST_DIGITS);
}

const char *lg_cache_entry_decode(const char *bytes, size_t size, lg_cache_entry *entry) {
  if (size < VALUE_AT)
    return "it is cut short";
  if (memcmp(bytes, MARK, CHECKSUM_AT) != 0 || !is_hexadecimal(bytes + CHECKSUM_AT, DIGEST_DIGITS, ' ') ||
      !is_hexadecimal(bytes + KEY_AT, DIGEST_DIGITS, ' ') || !is_hexadecimal(bytes + SIZE_AT, SIZE_DIGITS, '\n'))
    return "its first line is malformed";
  size_t value_size = strtoul(bytes + SIZE_AT, NULL, 16);
  if (value_size > LG_CACHE_LARGEST_ENTRY - VALUE_AT)
    return "it is larger than the limit of 256 MiB";
  if (value_size > size - VALUE_AT)
    return "it is cut short";
  lg_digest checksum = lg_digest_of(bytes + KEY_AT, VALUE_AT - KEY_AT + value_size);
  if (memcmp(bytes + CHECKSUM_AT, checksum.hex, DIGEST_DIGITS) != 0)
    return "its checksum is wrong";
  *entry = (lg_cache_entry){
      .stored = bytes, .stored_size = VALUE_AT + value_size, .value = bytes + VALUE_AT, .value_size = value_size};
  memcpy(entry->key.hex, bytes + KEY_AT, DIGEST_DIGITS);
  return NULL;
}
