// libFuzzer harness for codebook files.
#include "script/codebook.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  json_t *book = lg_codebook_parse("fuzz.txt", (const char *)data, size);
  long long stated = lg_json_integer(book, "entries") * lg_json_integer(book, "width");
  if (book ? stated < 1 || stated != (long long)json_array_size(json_object_get(book, "values"))
           : strncmp(lg_failure_text(), "fuzz.txt:", strlen("fuzz.txt:")) != 0)
    abort();
  json_decref(book);
  return 0;
}
