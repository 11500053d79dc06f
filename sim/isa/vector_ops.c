// Turns each line of vector_ops.def into a loop over 32 lanes.
#include "isa/division.h"
#include "isa/transcendentals.h"
#include "isa/vector.h"

LG_INLINE uint32_t count_bits(uint32_t bits) {
  return (uint32_t)__builtin_popcount(bits);
}

LG_INLINE uint32_t funnel_shift(uint32_t high, uint32_t low, uint32_t count) {
  return low >> count | (high << 1) << (31 - count);
}

LG_INLINE uint32_t truth_table(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  uint32_t result = 0;
#pragma GCC unroll 8
  for (unsigned row = 0; row < 8; row++)
    result |= (0 - ((table >> row) & 1)) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

// Selectors 0 to 7 take a byte, 8 to 11 spread the sign of a 16-bit half, 12 gives 0 and the rest 0xff.
LG_INLINE uint32_t select_byte(uint32_t high, uint32_t low, int32_t selector) {
  uint32_t byte = ((selector & 4 ? high : low) >> (selector & 3) * 8) & 255;
  uint32_t sign = (((selector & 2 ? high : low) >> (15 + (selector & 1) * 16)) & 1) * 255;
  uint32_t special = selector < 12 ? sign : (uint32_t)(selector > 12) * 255;
  return selector < 8 ? byte : special;
}

LG_INLINE uint32_t select_two_bytes(uint32_t high, uint32_t low, uint32_t selectors) {
  return select_byte(high, low, selectors & 255) | select_byte(high, low, (selectors >> 8) & 255) << 8;
}

LG_INLINE int32_t element(uint32_t bits, unsigned at, unsigned width, uint32_t is_signed) {
  int32_t sign = is_signed ? 1 << (width - 1) : 0;
  return ((int32_t)((bits >> at) & ((1U << width) - 1)) ^ sign) - sign;
}

LG_INLINE int32_t dot(uint32_t a, uint32_t b, unsigned width, uint32_t control) {
  int32_t sum = 0;
#pragma GCC unroll 8
  for (unsigned at = 0; at < 32; at += width)
    sum += element(a, at, width, control & LG_SIGNED_A) * element(b, at, width, control & LG_SIGNED_B);
  return sum;
}

#define DISTANCE(a, b) (LG_MAX(a, b) - LG_MIN(a, b))

LG_INLINE uint32_t byte_distance(uint32_t a, uint32_t b) {
  uint32_t sum = 0;
  for (unsigned at = 0; at < 32; at += 8)
    sum += DISTANCE((a >> at) & 255, (b >> at) & 255);
  return sum;
}

// Bit 64 of the exact sum.
LG_INLINE bool sum_is_negative(int64_t a, int64_t b) {
  return (a >> 1) + (b >> 1) + (a & b & 1) < 0;
}

LG_INLINE float median(float a, float b, float c) {
  bool any_nan = (a != a) | (b != b) | (c != c);
  return any_nan ? lg_min(lg_min(a, b), c) : lg_max(lg_min(a, b), lg_min(lg_max(a, b), c));
}

static double mantissa(double value) {
  return frexp(value, &(int){0});
}
static int exponent(double value) {
  return isfinite(value) && value != 0 ? ilogb(value) + 1 : 0;
}

// As lg_min and lg_minimum.
LG_INLINE double double_min(double a, double b) {
  return a == b ? lg_as_double(lg_double_bits(a) | lg_double_bits(b)) : b < a || a != a ? b : a;
}
LG_INLINE double double_minimum(double a, double b) {
  return isunordered(a, b) ? a + b : double_min(a, b);
}

LG_INLINE double scaled(float value, int32_t power) {
  return value * lg_as_double((uint64_t)(1023 + LG_MIN(LG_MAX(power, -300), 300)) << 52);
}

// The bit of v_cmp_class's mask: the two NaNs, then from minus infinity up to plus infinity.
static unsigned float_class(uint64_t bits, unsigned sign_bit, unsigned fraction_bits) {
  uint64_t magnitude = bits & ~(UINT64_C(1) << sign_bit);
  uint64_t least_normal = UINT64_C(1) << fraction_bits;
  uint64_t infinity = (UINT64_C(1) << sign_bit) - least_normal;
  if (magnitude > infinity)
    return (magnitude >> (fraction_bits - 1)) & 1;
  unsigned size = (magnitude > 0) + (magnitude >= least_normal) + (magnitude == infinity);
  return bits >> sign_bit ? 5 - size : 6 + size;
}

#define A a[0][lane]
#define B b[0][lane]
#define C c[0][lane]
#define FOURTH c[2][lane]
#define IA ((int32_t)A)
#define IB ((int32_t)B)
#define IC ((int32_t)C)
#define UA (IA & 0xffff)
#define UB (IB & 0xffff)
#define UC (IC & 0xffff)
#define SA lg_sign_extend(A, 16)
#define SB lg_sign_extend(B, 16)
#define SC lg_sign_extend(C, 16)
#define LA (A | (uint64_t)a[1][lane] << 32)
#define LB (B | (uint64_t)b[1][lane] << 32)
#define LC (C | (uint64_t)c[1][lane] << 32)
#define FA lg_as_float(A)
#define FB lg_as_float(B)
#define FC lg_as_float(C)
#define HA lg_from_half(A)
#define HB lg_from_half(B)
#define HC lg_from_half(C)
#define DA lg_as_double(LA)
#define DB lg_as_double(LB)
#define DC lg_as_double(LC)

#define SATURATE saturate
#define U24(bits) ((bits) & 0xffffff)
#define I24(bits) lg_sign_extend(bits, 24)
#define U16(value) (SATURATE ? (int32_t)lg_clamp(value, 0, UINT16_MAX) : (value))
#define I16(value) (SATURATE ? (int32_t)lg_clamp(value, INT16_MIN, INT16_MAX) : (value))
#define UNSIGNED_SUM(x, y) (SATURATE && (x) + (y) < (x) ? UINT32_MAX : (x) + (y))
#define UNSIGNED_DIFFERENCE(x, y) (SATURATE && (y) > (x) ? 0 : (x) - (y))
#define SIGNED_SUM(x, y)                                                                                               \
  (SATURATE ? (uint32_t)lg_clamp((int64_t)(x) + (y), INT32_MIN, INT32_MAX) : (uint32_t)(x) + (uint32_t)(y))
#define FLOAT_DOT(widen, sum) fmaf(widen(A >> 16), widen(B >> 16), fmaf(widen(A), widen(B), sum))

// Saturation is rare, so it gets a loop of its own and stays out of the one that is vectorised.
#define LANES(signature, value, carry, saturating)                                                                     \
  for (unsigned lane = 0; lane < LG_ROW_LANES; lane++) {                                                               \
    __attribute__((unused)) const bool saturate = saturating;                                                          \
    uint64_t result = LG_BITS(value);                                                                                  \
    out[0][lane] = (uint32_t)result;                                                                                   \
    if ((signature)[0] == 'l' || (signature)[0] == 'd')                                                                \
      out[1][lane] = (uint32_t)(result >> 32);                                                                         \
    if ((signature)[1] == 'm')                                                                                         \
      out[2][lane] = carry;                                                                                            \
  }

#define OP(name, signature, value) DEFINE(name, signature, value, 0, false)
#define CLAMPED(name, signature, value) DEFINE(name, signature, value, 0, true)
#define CARRY(name, signature, value, carry) DEFINE(name, signature, value, carry, false)
#define CLAMPED_CARRY(name, signature, value, carry) DEFINE(name, signature, value, carry, true)
#define ALIAS(other, name)
#define DEFINE(name, signature, value, carry, saturates)                                                               \
  static void name(lg_row *restrict out, lg_row *a, lg_row *b, lg_row *c, uint32_t control) {                          \
    (void)b, (void)c;                                                                                                  \
    if ((saturates) && (control & LG_SATURATE))                                                                        \
      LANES(signature, value, carry, true)                                                                             \
    else                                                                                                               \
      LANES(signature, value, carry, false)                                                                            \
  }
#include "isa/vector_ops.def"
#undef ALIAS
#undef DEFINE

#define ALIAS(other, name) {#other, .stands_for = #name},
#define DEFINE(name, signature, value, carry, clamps)                                                                  \
  {#name, signature, .compute_lanes = (name), .saturates = (clamps)},
static const lg_alu_op ops[] = {
#include "isa/vector_ops.def"
};

const lg_alu_op *lg_find_vector_op(const char *name) {
  return lg_find_alu_op(ops, LG_COUNT(ops), name);
}
