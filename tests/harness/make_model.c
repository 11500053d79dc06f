// make_model OUT.gguf NAME TYPE K ROWS EXPERTS BYTES ...: writes a model whose tensors hold random bytes below 0x3c.
// Any f16 or f32 made of such bytes is finite.
#include "image.h"

#include "trial/random.h"

#include <stdlib.h>

enum { FIELDS = 6 };

static int64_t number(const char *text) {
  return strtoll(text, NULL, 10);
}

int main(int argc, char **argv) {
  image file = image_start(3, (uint64_t)(argc - 2) / FIELDS, 0);
  uint64_t size = 0;
  for (char **field = argv + 2; field + FIELDS <= argv + argc; field += FIELDS) {
    image_tensor(&file, field[0], (uint32_t)number(field[1]),
                 (int64_t[]){number(field[2]), number(field[3]), number(field[4]), 1}, size);
    size += (uint64_t)(number(field[5]) + 31) / 32 * 32;
  }
  image_pad(&file, 32);
  lg_random random = {1};
  for (uint64_t i = 0; i < size; i++)
    image_number(&file, (uint64_t)lg_random_below(&random, 0x3c), 1);
  image_finish(&file, argv[1]);
  return 0;
}
