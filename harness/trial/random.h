// Seeded random numbers, the same on every machine: Steele, Lea and Flood's SplitMix64.
#ifndef LG_RANDOM_H
#define LG_RANDOM_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
  uint64_t state;
} lg_random;

static inline uint64_t lg_random_bits(lg_random *random) {
  uint64_t z = random->state += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

// From 0 to limit - 1, for a limit of at most 2^32.
static inline int64_t lg_random_below(lg_random *random, int64_t limit) {
  return (int64_t)((lg_random_bits(random) >> 32) * (uint64_t)limit >> 32);
}

// Nearly normal, with variance 1: the sum of four uniform numbers.
static inline float lg_random_normal(lg_random *random) {
  uint64_t bits = lg_random_bits(random);
  return ((float)((bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48)) - 131070) / 37837;
}

// A seed that depends on all of these bytes.
static inline uint64_t lg_random_mix(uint64_t seed, const void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++)
    seed = lg_random_bits(&(lg_random){seed + ((const uint8_t *)bytes)[i]});
  return seed;
}

static inline void lg_random_fill(lg_random *random, uint8_t *bytes, size_t size) {
  for (size_t i = 0; i < size; i++)
    bytes[i] = (uint8_t)lg_random_bits(random);
}

#endif
