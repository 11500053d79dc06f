// Files, folders, paths and other programs. What fails here is recorded with lg_failure.
#ifndef LG_BASE_FILES_H
#define LG_BASE_FILES_H

#include "base/failure.h"
#include "base/text.h"

#include <stdio.h>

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

#endif
