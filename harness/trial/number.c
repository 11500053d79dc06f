#include "trial/number.h"

#include <math.h>
#include <string.h>

bool lg_type_is_float(int32_t type) {
  return type == LG_TYPE_F32 || type == LG_TYPE_F16 || type == LG_TYPE_BF16;
}

float lg_half_put(uint8_t *into, float value) {
  uint16_t bits = isnan(value) ? 0x7e00 : 0x7c00;
  if (fabsf(value) < 65520) {
    int exponent = fabsf(value) < 0x1p-14F ? -14 : ilogbf(value);
    float steps = nearbyintf(ldexpf(fabsf(value), 10 - exponent));
    bits = (uint16_t)(((exponent + 14) << 10) + (int)steps);
    value = copysignf(ldexpf(steps, exponent - 10), value);
  } else {
    value *= INFINITY;
  }
  bits |= signbit(value) ? 0x8000 : 0;
  memcpy(into, &bits, sizeof bits);
  return value;
}

static double half_value(uint32_t bits) {
  int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
  double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
  if (exponent == 31)
    size = fraction ? NAN : INFINITY;
  return bits & 0x8000 ? -size : size;
}

double lg_number_get(const lg_format_facts *layout, const uint8_t *bytes) {
  uint64_t bits = 0;
  memcpy(&bits, bytes, layout->block_bytes < sizeof bits ? layout->block_bytes : sizeof bits);
  if (layout->type == LG_TYPE_F16)
    return half_value((uint32_t)bits);
  if (lg_type_is_float(layout->type)) {
    uint32_t word = (uint32_t)(layout->type == LG_TYPE_BF16 ? bits << 16 : bits);
    float value;
    memcpy(&value, &word, sizeof value);
    return value;
  }
  uint32_t spare = layout->block_bytes < sizeof bits ? 64 - 8 * layout->block_bytes : 0;
  return (double)((int64_t)(bits << spare) >> spare);
}

void lg_number_put(const lg_format_facts *layout, uint8_t *bytes, double value) {
  float single = (float)value;
  uint32_t word;
  memcpy(&word, &single, sizeof word);
  uint64_t bits = word;
  if (layout->type == LG_TYPE_F16) {
    lg_half_put(bytes, single);
    return;
  }
  if (layout->type == LG_TYPE_BF16)
    bits = isnan(single) ? 0x7fc0 : (word + 0x7fff + (word >> 16 & 1)) >> 16;
  else if (layout->type != LG_TYPE_F32)
    bits = fabs(value) < 0x1p63 ? (uint64_t)(int64_t)value : 0;
  memcpy(bytes, &bits, layout->block_bytes < sizeof bits ? layout->block_bytes : sizeof bits);
}
