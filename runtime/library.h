// Libraries, from the stubs or from a kernel folder.
#ifndef LG_RT_LIBRARY_H
#define LG_RT_LIBRARY_H

#include "status.h"

enum { LG_RT_MAX_FILE_BYTES = 256 << 20 };

// FNV-1a, which needs no table and no library.
#define LG_RT_CHECKSUM_START UINT64_C(0xcbf29ce484222325)
uint64_t lg_rt_checksum(uint64_t sum, const void *data, size_t size);

// Gives its bytes with a NUL after them. The caller frees them.
lg_status lg_rt_read_file(const char *path, size_t limit, char **data, size_t *size);

lg_status lg_rt_library_check(const lg_library *library);

// Gives a checked copy of the file, with a NUL after it. The caller frees it.
lg_status lg_rt_library_read(const lg_library *library, const lg_file *file, char **data);

// Takes over both allocations, whatever the outcome.
lg_status lg_rt_index_parse(char *folder, char *text, size_t size, const lg_library **library);

#endif
