// What all of the generator uses: base/, and digests and JSON, which the other programs do without.
#ifndef LG_COMMON_H
#define LG_COMMON_H

#include "base/files.h"
#include "base/hint.h"

#include <jansson.h>

// BLAKE3, in lower-case hexadecimal.
typedef struct lg_digest {
  char hex[65];
} lg_digest;
lg_digest lg_digest_of(const void *bytes, size_t size);
lg_digest lg_json_digest(const json_t *value);

const char *lg_valid_utf8(const char *text); // as JSON needs: if it is not, each byte past ASCII becomes '?'
void lg_text_append_json(lg_text *text, const json_t *value, size_t flags);
// "" and 0 where the member is absent or of another kind.
const char *lg_json_text(const json_t *object, const char *key);
long long lg_json_integer(const json_t *object, const char *key);

#endif
