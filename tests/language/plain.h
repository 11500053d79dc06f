// What the dequantizers of these tests are written with. They are compiled with -fwrapv.
#ifndef LG_TEST_PLAIN_H
#define LG_TEST_PLAIN_H

#include <math.h>
#include <string.h>

static inline int item(const unsigned char *bytes, int size, int index) {
  unsigned value = 0;
  for (int bit = 0, at = size * index; bit < size; bit++, at++)
    value |= (unsigned)(bytes[at / 8] >> at % 8 & 1) << bit;
  return (int)value;
}

static inline int bits(int value, int position, int count) {
  return (int)(((unsigned)value >> position) % (1ULL << count));
}

static inline int extend(int value, int count) {
  return value >> (count - 1) ? value - (1 << count) : value;
}

static inline int min(int x, int y) {
  return x < y ? x : y;
}

static inline int max(int x, int y) {
  return x > y ? x : y;
}

static inline float half(int value) {
  int exponent = bits(value, 10, 5), fraction = bits(value, 0, 10);
  float size = exponent == 31 ? NAN : ldexpf((float)(exponent ? 1024 + fraction : 2 * fraction), exponent - 25);
  return bits(value, 15, 1) ? -size : size;
}

static inline float single(int value) {
  float result;
  memcpy(&result, &value, sizeof result);
  return result;
}

#endif
