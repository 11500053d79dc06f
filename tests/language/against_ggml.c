// against_ggml OURS.so LIBGGML-BASE.so NAME...: portable C gives what ggml's own functions do, for those that it has.
#include <ctype.h>
#include <dlfcn.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 1 << 16, ROW = 256 };

typedef void dequantizer(const void *x, float *y, int64_t k);
typedef void quantizer(const float *x, void *y, int64_t k);
typedef void dot(int n, float *s, size_t bs, const void *x, size_t bx, const void *y, size_t by, int nrc);

static uint8_t bytes[2][COUNT * sizeof(float)];
static float values[2][COUNT], inputs[COUNT];

static void *find(void *library, const char *before, const char *name, const char *after) {
  char symbol[128];
  snprintf(symbol, sizeof symbol, "%s%s%s", before, name, after);
  void *found = dlsym(library, symbol);
  char *last = &symbol[strlen(before) + strlen(name) - 1];
  *last = (char)toupper(*last); // as in q4_K
  return found ? found : dlsym(library, symbol);
}

static uint32_t draw(void) {
  static uint32_t state = 1;
  state = state * 1664525 + 1013904223;
  return state >> 8;
}

static const char *fault_of(void *const libraries[2], const char *name) {
  for (size_t i = 0; i < sizeof bytes[0]; i++)
    bytes[0][i] = (uint8_t)(draw() >> 8);
  for (int side = 0; side < 2; side++)
    ((dequantizer *)find(libraries[side], "dequantize_row_", name, ""))(bytes[0], values[side], COUNT);
  for (int i = 0; i < COUNT; i++)
    if (isfinite(values[1][i]) && values[0][i] != values[1][i])
      return "dequantize_row";

  // Rows of every size, from those whose scale is a subnormal f16 to those whose scale overflows one.
  for (int i = 0; i < COUNT; i++)
    inputs[i] = ldexpf((float)draw() / (1 << 23) - 0.9F, i / ROW % 50 - 25);
  float sum = 0;
  double expected = 0;
  for (int i = 0; i < ROW; i++)
    expected += (double)values[1][i] * inputs[i];
  ((dot *)find(libraries[0], "ggml_vec_dot_", name, "_f32"))(ROW, &sum, 0, bytes[0], 0, inputs, 0, 1);
  if (isfinite((float)expected) && sum != (float)expected)
    return "vec_dot";

  if (!find(libraries[0], "quantize_row_", name, "_ref"))
    return NULL;
  memset(bytes, 0, sizeof bytes);
  for (int side = 0; side < 2; side++)
    ((quantizer *)find(libraries[side], "quantize_row_", name, "_ref"))(inputs, bytes[side], COUNT);
  printf("%s quantizes\n", name);
  return memcmp(bytes[0], bytes[1], sizeof bytes[0]) != 0 ? "quantize_row" : NULL;
}

int main(int argc, char **argv) {
  void *const libraries[] = {dlopen(argv[1], RTLD_NOW), dlopen(argv[2], RTLD_NOW)};
  int failures = 0;
  for (int i = 3; libraries[0] && libraries[1] && i < argc; i++) {
    if (!find(libraries[1], "dequantize_row_", argv[i], ""))
      continue;
    const char *fault = fault_of(libraries, argv[i]);
    printf("%s: %s differs\n", argv[i], fault ? fault : "nothing");
    failures += fault != NULL;
  }
  return failures || !libraries[0] || !libraries[1];
}
