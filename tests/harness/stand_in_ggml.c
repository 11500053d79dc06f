// Stands in for an author's ggml. It decodes Q2_K and row_scaled.lua, and Q8_0 with one element's sign turned.
#include <math.h>
#include <stdint.h>

static float half(const uint8_t *bytes) {
  int exponent = bytes[1] >> 2 & 31, fraction = (bytes[1] & 3) << 8 | bytes[0];
  float size = exponent == 31 ? NAN
               : exponent     ? ldexpf((float)(1024 + fraction), exponent - 25)
                              : ldexpf((float)fraction, -24);
  return bytes[1] & 0x80 ? -size : size;
}

void dequantize_row_q2_K(const uint8_t *row, float *values, int64_t count) {
  for (int64_t at = 0; at < count; at++) {
    const uint8_t *block = row + at / 256 * 84;
    int i = (int)(at % 256), scales = block[i / 16], code = block[16 + i / 128 * 32 + i % 32] >> i / 32 % 4 * 2 & 3;
    values[at] = half(block + 80) * (float)((scales & 15) * code) - half(block + 82) * (float)(scales >> 4);
  }
}

void dequantize_row_q8_0(const uint8_t *row, float *values, int64_t count) {
  for (int64_t at = 0; at < count; at++) {
    const uint8_t *block = row + at / 32 * 34;
    values[at] = half(block) * (float)(int8_t)block[2 + at % 32] * (at == 3 * 32 + 17 ? -1.0F : 1.0F);
  }
}

void dequantize_row_row_scaled(const uint8_t *row, float *values, int64_t count) {
  for (int64_t at = 0; at < count; at++) {
    const uint8_t *block = row + 2 + at / 32 * 17;
    float code = (float)(block[1 + at % 16] >> at % 32 / 16 * 4 & 15);
    values[at] = half(row) * (float)(int8_t)block[0] * ((code - 6.5F) * (code + 3) / 64);
  }
}
