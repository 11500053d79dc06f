// Failures, strings, byte buffers, files and hashes for the lanegen program, which is single-threaded.
#ifndef LG_UTIL_H
#define LG_UTIL_H

#include "base/error.h"
#include "base/hint.h"
#include "base/keep.h"

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define LG_PRINTF_LIKE(n) __attribute__((format(printf, n, (n) + 1)))
#define LG_COUNT_OF(array) (sizeof(array) / sizeof *(array))

// A function that fails records why and returns false or NULL; main prints the last record.
bool lg_failure(const char *format, ...) LG_PRINTF_LIKE(1);         // returns false
bool lg_failure_context(const char *format, ...) LG_PRINTF_LIKE(1); // puts "context: " in front; returns false
bool lg_cannot(const char *verb, const char *path, int cause);      // "cannot VERB PATH: why", and errno is `cause`
const char *lg_failure_text(void);
void lg_notice(const char *format, ...) LG_PRINTF_LIKE(1); // a line on stderr, now

const char *lg_lower_case(const char *text);
bool lg_ends_with(const char *text, const char *suffix);
const char *lg_valid_utf8(const char *text); // as JSON needs: if it is not, each byte past ASCII becomes '?'
size_t lg_byte_order_mark(const char *text, size_t size);  // its size: 3 or 0
const char *lg_next_line(const char *at, const char *end); // after the first LF, CR or CRLF; else `end`

// Growing bytes. Starts as {0}; after any append or read, data[size] is 0.
typedef struct lg_text {
  char *data;
  size_t size, capacity;
} lg_text;
void lg_text_append(lg_text *text, const void *bytes, size_t size);
void lg_text_printf(lg_text *text, const char *format, ...) LG_PRINTF_LIKE(2);
void lg_text_free(lg_text *text);

// Appends a regular file of at most `limit` bytes. On failure errno tells the cause too.
bool lg_file_read(const char *path, size_t limit, lg_text *contents);
bool lg_descriptor_read(int descriptor, lg_text *contents); // from its start; records no failure
bool lg_descriptor_write(int descriptor, const void *bytes, size_t size);
FILE *lg_stream_open(const char *path);               // for writing
bool lg_stream_close(FILE *stream, const char *path); // fails if any write did
// Creates or truncates. For a file that others may be reading, use lg_file_replace.
bool lg_file_write(const char *path, const void *bytes, size_t size);
// Writes beside `path`, then renames over whatever is there: a reader sees the old file or the new one.
bool lg_file_install(const char *path, const void *bytes, size_t size);
// The same for a path that the user gave: a link is followed, and a device or a pipe is refused.
bool lg_file_replace(const char *path, const void *bytes, size_t size);
bool lg_folder_make(const char *path); // with its parents
bool lg_folder_list(const char *path, const char *suffix, lg_names *sorted_names);
bool lg_folder_stems(const char *path, const char *suffix, lg_names *sorted_names); // without the suffix
// Visits all but the folders, in a fixed order, until a visit returns false. It follows no links.
bool lg_tree_visit(const char *path, bool (*visit)(const char *relative_path, void *context), void *context);
bool lg_tree_remove(const char *path); // follows no links; an absent path is fine
const char *lg_path_folder(const char *path);
const char *lg_path_name(const char *path);
const char *lg_path_below(const char *path, const char *folder); // the rest of `path`, or NULL if it lies elsewhere
const char *lg_path_absolute(const char *path);                  // of a file; NULL if its folder does not exist
const char *lg_path_readable(const char *path);                  // likewise; NULL if the file cannot be read
const char *lg_path_shown(const char *path);                     // from the current folder, if it lies below that

// Runs a program, with files in memory as its three streams, and fails unless it exits with 0.
bool lg_process_filter(const char *const *arguments, const lg_text *input, lg_text *output, lg_text *log);
const char *lg_process_ending(int wait_status); // such as "exited with status 1"

// The folder that holds lua/, templates/ and targets/.
const char *lg_data_folder(void);

// BLAKE3, in lower-case hexadecimal.
typedef struct lg_digest {
  char hex[65];
} lg_digest;
lg_digest lg_digest_of(const void *bytes, size_t size);
lg_digest lg_json_digest(const json_t *value);

void lg_text_append_json(lg_text *text, const json_t *value, size_t flags);
// "" and 0 where the member is absent or of another kind.
const char *lg_json_text(const json_t *object, const char *key);
long long lg_json_integer(const json_t *object, const char *key);

#endif
