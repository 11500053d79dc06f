// Codebook files: `# levels:`, `# entries:` and `# width:` lines, then an entry a word, a hexadecimal digit a level.
#ifndef LG_CODEBOOK_H
#define LG_CODEBOOK_H

#include "job/common.h"

// Gives {name?, width, entries, values}, or NULL with a failure at `path` and a line.
json_t *lg_codebook_parse(const char *path, const char *text, size_t size);

#endif
