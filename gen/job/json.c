#include "job/common.h"

static int append_piece(const char *piece, size_t size, void *text) {
  lg_text_append(text, piece, size);
  return 0;
}

void lg_text_append_json(lg_text *text, const json_t *value, size_t flags) {
  json_dump_callback(value, append_piece, text, flags | JSON_ENCODE_ANY);
}

lg_digest lg_json_digest(const json_t *value) {
  lg_text text = {0};
  lg_text_append_json(&text, value, JSON_COMPACT | JSON_SORT_KEYS);
  lg_digest digest = lg_digest_of(text.data, text.size);
  lg_text_free(&text);
  return digest;
}

const char *lg_json_text(const json_t *object, const char *key) {
  const char *text = json_string_value(json_object_get(object, key));
  return text ? text : "";
}

long long lg_json_integer(const json_t *object, const char *key) {
  return (long long)json_number_value(json_object_get(object, key));
}

const char *lg_valid_utf8(const char *text) {
  json_t *valid = json_string(text);
  if (valid) {
    json_decref(valid);
    return text;
  }
  char *plain = lg_string("%s", text);
  for (char *at = plain; *at; at++)
    if ((unsigned char)*at > 127)
      *at = '?';
  return plain;
}
