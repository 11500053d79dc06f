// Number formats and the arithmetic that scalar and vector instructions share. Free of branches where that lets a
// loop over lanes be vectorised.
#ifndef LG_SIM_NUMBERS_H
#define LG_SIM_NUMBERS_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define LG_INLINE static inline __attribute__((always_inline))

typedef union {
  uint32_t bits;
  float value;
} lg_float_view;

typedef union {
  uint64_t bits;
  double value;
} lg_double_view;

LG_INLINE float lg_as_float(uint32_t bits) {
  return (lg_float_view){.bits = bits}.value;
}
LG_INLINE uint32_t lg_float_bits(float value) {
  return (lg_float_view){.value = value}.bits;
}
LG_INLINE double lg_as_double(uint64_t bits) {
  return (lg_double_view){.bits = bits}.value;
}
LG_INLINE uint64_t lg_double_bits(double value) {
  return (lg_double_view){.value = value}.bits;
}

// The conversions from 16 bits ignore the top half.
LG_INLINE float lg_from_bfloat(uint32_t bits) {
  return lg_as_float(bits << 16);
}

LG_INLINE float lg_from_half(uint32_t bits) {
  uint32_t magnitude = bits & 0x7fff;
  uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 224U << 23 : 112U << 23);
  uint32_t subnormal = lg_float_bits((float)(int32_t)magnitude * 0x1p-24F);
  return lg_as_float((magnitude < 0x400 ? subnormal : normal) | (bits & 0x8000) << 16);
}

LG_INLINE uint32_t lg_to_half(float value) {
  uint32_t bits = lg_float_bits(value);
  uint32_t magnitude = bits & 0x7fffffff;
  // Adding one half leaves a subnormal's rounded bits at the bottom.
  uint32_t subnormal = lg_float_bits(lg_as_float(magnitude) + 0.5F) - lg_float_bits(0.5F);
  uint32_t normal = (magnitude - (112U << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
  uint32_t special = magnitude > 0x7f800000 ? 0x7e00 | ((magnitude >> 13) & 0x3ff) : 0x7c00;
  uint32_t finite = magnitude < 113U << 23 ? subnormal : normal;
  return (magnitude >= 143U << 23 ? special : finite) | ((bits >> 16) & 0x8000);
}

LG_INLINE uint32_t lg_to_half_toward_zero(float value) {
  uint32_t nearest = lg_to_half(value);
  return nearest - (fabsf(lg_from_half(nearest)) > fabsf(value));
}

// Rounds once: the float in between keeps a sticky lowest bit.
LG_INLINE uint32_t lg_double_to_half(double value) {
  float near = (float)value;
  uint32_t truncated = lg_float_bits(near) - (fabs((double)near) > fabs(value));
  return lg_to_half(lg_as_float(truncated | ((double)near != value)));
}

LG_INLINE uint32_t lg_to_bfloat(float value) {
  uint32_t bits = lg_float_bits(value);
  return (value != value ? bits | 0x400000 : bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

LG_INLINE uint32_t lg_pack(uint32_t low, uint32_t high) {
  return (low & 0xffff) | high << 16;
}

// For widths of 1 to 32.
LG_INLINE int32_t lg_sign_extend(uint32_t bits, uint32_t width) {
  return (int32_t)(bits << ((32 - width) & 31)) >> ((32 - width) & 31);
}

LG_INLINE int64_t lg_clamp(int64_t value, int64_t low, int64_t high) {
  int64_t raised = value < low ? low : value;
  return raised > high ? high : raised;
}

// Conversions to integers truncate and saturate, and a NaN gives 0.
LG_INLINE int32_t lg_to_i32(float value) {
  int32_t inside = (int32_t)(fabsf(value) < 0x1p31F ? value : 0.0F);
  int32_t raised = value <= -0x1p31F ? INT32_MIN : inside;
  return value >= 0x1p31F ? INT32_MAX : raised;
}

LG_INLINE int64_t lg_to_integer(double value, double low, double high) {
  double raised = value < low ? low : value;
  return value != value ? 0 : (int64_t)(raised > high ? high : raised);
}

LG_INLINE uint32_t lg_to_u32(double value) {
  return (uint32_t)lg_to_integer(value, 0, UINT32_MAX);
}

// A NaN loses to a number, and -0 is less than +0.
LG_INLINE float lg_min(float a, float b) {
  float lower = ((b < a) | (a != a)) ? b : a;
  return a == b ? lg_as_float(lg_float_bits(a) | lg_float_bits(b)) : lower;
}

LG_INLINE float lg_max(float a, float b) {
  return -lg_min(-a, -b);
}
LG_INLINE float lg_minimum(float a, float b) {
  return ((a != a) | (b != b)) ? a + b : lg_min(a, b);
}
LG_INLINE float lg_maximum(float a, float b) {
  return ((a != a) | (b != b)) ? a + b : lg_max(a, b);
}

LG_INLINE uint32_t lg_leading_zeros(uint64_t bits, unsigned width) {
  return bits ? (uint32_t)__builtin_clzll(bits) - (64 - width) : UINT32_MAX;
}

LG_INLINE uint32_t lg_trailing_zeros(uint64_t bits) {
  return bits ? (uint32_t)__builtin_ctzll(bits) : UINT32_MAX;
}

LG_INLINE uint32_t lg_reverse_bits(uint32_t bits) {
  bits = (bits & 0x55555555) << 1 | ((bits >> 1) & 0x55555555);
  bits = (bits & 0x33333333) << 2 | ((bits >> 2) & 0x33333333);
  return __builtin_bswap32((bits & 0x0f0f0f0f) << 4 | ((bits >> 4) & 0x0f0f0f0f));
}

// An expression's value as register bits: floats keep their encoding.
LG_INLINE uint64_t lg_integer_bits(uint64_t value) {
  return value;
}
#define LG_BITS(value) _Generic((value), float: lg_float_bits, double: lg_double_bits, default: lg_integer_bits)(value)

// Operators by name, for the tables that define an instruction for several types at once.
#define LG_ADD(a, b) ((a) + (b))
#define LG_SUBTRACT(a, b) ((a) - (b))
#define LG_MULTIPLY(a, b) ((a) * (b))
#define LG_EQUAL(a, b) ((a) == (b))
#define LG_MIN(a, b) ((a) < (b) ? (a) : (b))
#define LG_MAX(a, b) ((a) > (b) ? (a) : (b))

#endif
