// libFuzzer harness for the GGUF header parser.
#include "gguf/part.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const lg_format_facts formats[] = {{"blocks", 2, 32, 18, 0, 0, false}, {"headed", 16, 256, 66, 4, 0, false}};
  FILE *file = size ? fmemopen((void *)data, size, "rb") : NULL;
  if (!file)
    return 0;
  lg_gguf_part part = {0};
  lg_problem problem = {{0}};
  if (lg_gguf_part_parse(&part, file, size, (lg_format_list){formats, 2}, &problem)) {
    for (size_t i = 0; i < part.tensor_count; i++)
      if (part.tensors[i].offset > size || part.tensors[i].bytes > size - part.tensors[i].offset)
        abort();
  } else if (!problem.text[0]) {
    abort();
  }
  lg_gguf_part_free(&part);
  fclose(file);
  return 0;
}
