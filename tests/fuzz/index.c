// Fuzzes the parser of a kernel folder's index.
#include "library.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *text = calloc(size + 1, 1);
  memcpy(text, data, size);
  const lg_library *library;
  if (lg_rt_index_parse(strdup("kernels"), text, size, &library) != LG_OK)
    return 0;
  for (size_t i = 0; i < library->file_count; i++)
    if (strchr(library->files[i].target, '/') || strchr(library->files[i].name, '/'))
      abort();
  lg_library_close(library);
  return 0;
}
