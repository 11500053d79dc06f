// What a build asks of the user's ggml-common.h. The header is parsed once, at the first call.
#ifndef LG_HEADER_H
#define LG_HEADER_H

#include "job/job.h"

// A new reference to {"element_bytes", "values"}. The values are the table's elements as C has them: signed or not,
// or floats; a uint64_t is given as the int64_t with the same bits.
bool lg_header_table(const char *path, const char *name, json_t **table);

// Adds the absolute paths of the header and of all that it includes, but for the system's headers.
bool lg_header_files(const char *path, lg_names *paths);

// Fails, naming each difference, where a format's layout or codebook is not the header's.
bool lg_header_check(const char *path, const lg_format_info *const *formats, size_t count);

#endif
