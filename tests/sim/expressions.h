// C expressions that both the host's compiler and clang's AMDGPU back end translate, so that each checks the other.
//
// X(name, kind, expression): a, b and c are uint32_t; x, y and z the same bits as floats; p and q 64-bit values made of
// them. The kind says how results compare: as bits, as floats (any NaN equals any other), or as floats within 4 ulps.
#ifndef LG_TESTS_SIM_EXPRESSIONS_H
#define LG_TESTS_SIM_EXPRESSIONS_H

#include <stdint.h>

#define AS(to, from, value)                                                                                            \
  ((union {                                                                                                            \
     from in;                                                                                                          \
     to out;                                                                                                           \
   }){value}                                                                                                           \
       .out)
#define BITS(value) AS(uint32_t, float, value)
#define HALF(bits) AS(_Float16, uint16_t, (uint16_t)(bits))
#define WIDEN(half) BITS((float)(_Float16)(half))
#define I(value) ((int32_t)(value))
#define S(value) ((int16_t)(value))
#define U(value) ((uint32_t)(uint16_t)(value))
#define BYTE(value, n) ((int8_t)((value) >> 8 * (n)))
#define LESSER(m, n) ((m) < (n) ? (m) : (n))
#define GREATER(m, n) ((m) > (n) ? (m) : (n))
#define FOLD(wide) ((uint32_t)(wide) ^ (uint32_t)((uint64_t)(wide) >> 32) * 31)
#define DOUBLE(bits) AS(double, uint64_t, bits)
#define BOUNDED(value, limit) (__builtin_fabsf(value) < (limit) ? (value) : 1.5F)

typedef uint16_t u16x2 __attribute__((vector_size(4)));
typedef int16_t i16x2 __attribute__((vector_size(4)));
typedef _Float16 f16x2 __attribute__((vector_size(4)));
typedef float f32x2 __attribute__((vector_size(8)));
#define PAIR(type, bits) AS(type, uint32_t, bits)
#define F32X2(...) ((f32x2){__VA_ARGS__})

// clang-format off
#define EXPRESSIONS(X) \
  X(bitwise, EXACT, ((a & b) | c) + (a ^ b ^ c) * ((a & b) | (~a & c)) - (a | b | c) + ~(a ^ c) + (a | ~b)) \
  X(shifts, EXACT, (a << (b & 31)) ^ (a >> (c & 31)) ^ (uint32_t)(I(b) >> (a & 31)) ^ ((a << 3) + b) ^ ((a + c) << 5)) \
  X(fields, EXACT, ((a >> 7) & 0x1ff) + (uint32_t)(I(b << 5) >> 20) + (a << 9 | b >> 23) + ((c >> (a & 15)) & ((1U << (b & 15)) - 1))) \
  X(bytes, EXACT, __builtin_bswap32(a) + ((a & 0xff00) | (b >> 24) | (c << 16)) + (uint32_t)(BYTE(a, 2) * BYTE(b, 1))) \
  X(counts, EXACT, (uint32_t)(__builtin_popcount(a) + 37 * __builtin_clz(b | 1) + 1021 * __builtin_ctz(c | 1U << 31) + __builtin_popcountll(p))) \
  X(products, EXACT, a * b + c + (uint32_t)(((uint64_t)a * c) >> 32) + (uint32_t)(((int64_t)I(b) * I(c)) >> 32)) \
  X(products24, EXACT, (a >> 8) * (b >> 9) + c + (uint32_t)((I(a) >> 20) * (I(c) >> 17))) \
  X(quotients, EXACT, a / (b ? b : 1) + c % (a >> 12 | 1) + a / 7) \
  X(signed_quotients, EXACT, (uint32_t)(I(a) / 2 / (I(b) >> 9 | 2)) + (uint32_t)(I(c) % 11) + (uint32_t)(S(a) / (BYTE(c, 0) | 1))) \
  X(extremes, EXACT, LESSER(a, LESSER(b, c)) + (uint32_t)GREATER(I(a), I(c)) + (uint32_t)LESSER(GREATER(I(b), -50), 99) + GREATER(LESSER(a, b), c)) \
  X(saturation, EXACT, (a + b < a ? UINT32_MAX : a + b) ^ (a > c ? a - c : 0)) \
  X(comparisons, EXACT, (a < b) + 2U * (I(a) <= I(c)) + 4U * (p > q) + 8U * ((int64_t)p < (int64_t)q) + 16U * (S(a) < S(b)) + 32U * (U(a) >= U(c)) + 64U * (b == c)) \
  X(wide_sums, EXACT, FOLD(p + q) + FOLD(p - c) + FOLD((p << 2) + q)) \
  X(wide_products, EXACT, FOLD(p * q) + FOLD((uint64_t)a * b + q) + FOLD((uint64_t)((int64_t)I(a) * I(c)) + p)) \
  X(wide_shifts, EXACT, FOLD(p << (c & 63)) + FOLD(q >> (a & 63)) + FOLD((int64_t)p >> (b & 63))) \
  X(wide_quotients, EXACT, FOLD(p / (q >> (a & 63) | 1)) + FOLD((int64_t)q % (int64_t)(c | 1))) \
  X(shorts, EXACT, U(U(a) * U(b) + U(c)) + U(U(a) >> (c & 15)) + U(S(b) >> 3) + U(LESSER(S(a >> 16), S(c))) + (U(a - (b >> 16)) << 16)) \
  X(short_pairs, EXACT, AS(uint32_t, u16x2, PAIR(u16x2, a) * PAIR(u16x2, b) + (PAIR(u16x2, c) << 3) - (u16x2)(PAIR(i16x2, a) >> 2) + ((u16x2){7, 900}))) \
  X(dot, EXACT, (uint32_t)(BYTE(a, 0) * BYTE(b, 0) + BYTE(a, 1) * BYTE(b, 1) + BYTE(a, 2) * BYTE(b, 2) + BYTE(a, 3) * BYTE(b, 3) + S(c))) \
  X(loop, EXACT, collatz(a & 255) + (b & 1 ? collatz(c & 63) : 5)) \
  X(table, EXACT, primes[a % 12] * primes[b & 7]) \
  X(private_array, EXACT, shuffled(a, b, c)) \
  X(float_sums, FLOAT, BITS(-__builtin_fabsf(x) * y + (z - 4.0F))) \
  X(float_fma, FLOAT, BITS(__builtin_fmaf(x, -y, z))) \
  X(float_fma_literal, FLOAT, BITS(__builtin_fmaf(__builtin_fmaf(x, 3.7F, y), z, -0.3F))) \
  X(float_pairs, FLOAT, BITS(difference(F32X2(x, y) * F32X2(z, z) - F32X2(y, 1.0F)))) \
  X(float_quotient, FLOAT, BITS(x / y)) \
  X(float_root, FLOAT, BITS(__builtin_sqrtf(x))) \
  X(float_exp, NEAR, BITS(__builtin_expf(BOUNDED(x, 80.0F)))) \
  X(float_exp2, NEAR, BITS(__builtin_exp2f(x))) \
  X(float_log2, NEAR, BITS(__builtin_log2f(x))) \
  X(float_rounding, FLOAT, BITS(__builtin_floorf(x) + __builtin_ceilf(y) * __builtin_truncf(z) + __builtin_rintf(z) + __builtin_roundf(y))) \
  X(float_extremes, FLOAT, BITS(__builtin_fmaxf(__builtin_fminf(x * 3, y * 3), z * 3) + 1)) \
  X(float_clamp, FLOAT, BITS(__builtin_fminf(__builtin_fmaxf(x * y, 0.0F), 1.0F) + 1)) \
  X(float_scale, FLOAT, BITS(__builtin_ldexpf(x, S(b) >> 7))) \
  X(float_tests, EXACT, (x < y) + 2U * !(x >= z) + 4U * (y != z) + 8U * !!__builtin_isnan(x) + 16U * !!__builtin_isinf(y) + 32U * !!__builtin_isnormal(z)) \
  X(from_integers, FLOAT, BITS((float)a + (float)I(b) * (float)(c >> 8 & 255) + (float)S(c))) \
  X(from_wide, FLOAT, BITS((float)p - (float)(int64_t)q)) \
  X(to_integers, EXACT, (uint32_t)(int32_t)BOUNDED(x, 2e9F) + (uint32_t)__builtin_fabsf(BOUNDED(y, 4e9F))) \
  X(from_half, FLOAT, WIDEN(HALF(a >> 16))) \
  X(to_half, FLOAT, WIDEN(x)) \
  X(half_sum, FLOAT, WIDEN((_Float16)(HALF(a) * HALF(b >> 16)) - HALF(c))) \
  X(half_mix, FLOAT, BITS(__builtin_fmaf((float)HALF(a >> 16), y, -(float)HALF(c)))) \
  X(half_pairs, FLOAT, BITS(half_difference(half_product(PAIR(f16x2, a), PAIR(f16x2, b)) + ((f16x2){1, 3})))) \
  X(half_tests, EXACT, (HALF(a) < HALF(b >> 16)) + 2U * (HALF(c) == HALF(a))) \
  X(half_quotient, FLOAT, WIDEN(HALF(a) / HALF(b))) \
  X(half_rounding, FLOAT, WIDEN(__builtin_floorf((float)HALF(a)))) \
  X(float_reciprocal, FLOAT, BITS(1 / AS(float, uint32_t, a | (b & 1) * 0x7fff00))) \
  X(float_log, NEAR, BITS(__builtin_logf(x))) \
  X(mantissa_and_exponent, FLOAT, BITS(float_parts(x))) \
  X(float_signs, FLOAT, BITS(__builtin_copysignf(x, y) * (__builtin_signbit(z) ? 2.0F : 0.5F))) \
  X(to_wide, EXACT, FOLD((int64_t)BOUNDED(x, 9e18F)) + FOLD((uint64_t)__builtin_fabsf(BOUNDED(y, 1e19F)))) \
  X(to_bytes, EXACT, (uint8_t)(int8_t)__builtin_roundf(BOUNDED(x, 127.0F)) | (uint32_t)LESSER(15, (int8_t)(BOUNDED(y, 8.0F) + 8.5F)) << 8) \
  X(doubles, FLOAT, BITS((float)((double)x * 10.0 + (double)I(b)))) \
  X(double_quotient, EXACT, double_digest(DOUBLE(p) / DOUBLE(q))) \
  X(double_root, EXACT, double_digest(__builtin_sqrt(DOUBLE(p)))) \
  X(double_rounding, EXACT, double_digest(__builtin_floor((double)x * 3) + __builtin_ceil((double)y * 5) * __builtin_trunc((double)z * 7) + __builtin_rint((double)z * 9) + __builtin_round((double)y * 11))) \
  X(double_extremes, EXACT, double_digest(__builtin_fmax(__builtin_fmin(DOUBLE(p) * 3, DOUBLE(q) * 3), (double)y * 3) + 1)) \
  X(double_tests, EXACT, (DOUBLE(p) < DOUBLE(q)) + 2U * !(DOUBLE(p) >= y) + 4U * !!__builtin_isnormal(DOUBLE(q)) + 8U * !!__builtin_isnan(DOUBLE(p))) \
  X(double_integers, EXACT, double_digest((double)p - (double)(int64_t)q) + FOLD((int64_t)((double)BOUNDED(x, 1e17F) * 3.3)))
// clang-format on

static const uint32_t primes[12] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37};

static inline float difference(f32x2 pair) {
  return pair[0] - pair[1];
}
// Returning rounds to f16, where a host would carry excess precision through an expression.
static inline f16x2 half_product(f16x2 a, f16x2 b) {
  return a * b;
}
static inline float half_difference(f16x2 pair) {
  return (float)pair[0] - (float)pair[1];
}

static inline float float_parts(float value) {
  int exponent = 0;
  float fraction = __builtin_frexpf(value, &exponent);
  return fraction + (float)exponent;
}

static inline uint32_t double_digest(double value) {
  return __builtin_isnan(value) ? 1 : FOLD(AS(uint64_t, double, value));
}

static inline uint32_t collatz(uint32_t value) {
  uint32_t steps = 0;
  for (; value > 1; steps++)
    value = value & 1 ? 3 * value + 1 : value / 2;
  return steps;
}

#ifdef __AMDGPU__
#define PRIVATE __attribute__((address_space(5)))
#else
#define PRIVATE
#endif

// Volatile keeps the array in scratch.
static inline uint32_t shuffled(uint32_t a, uint32_t b, uint32_t c) {
  uint32_t array[8];
  volatile PRIVATE uint32_t *values = (PRIVATE uint32_t *)array;
  for (uint32_t i = 0; i < 8; i++)
    values[i] = a * i;
  values[b & 7] = b;
  return values[c & 7];
}

#define DEFINE_FUNCTION(name, kind, expression)                                                                        \
  static inline uint32_t name(uint32_t a, uint32_t b, uint32_t c) {                                                    \
    float x = AS(float, uint32_t, a), y = AS(float, uint32_t, b), z = AS(float, uint32_t, c);                          \
    uint64_t p = (uint64_t)a << 32 | b, q = (uint64_t)c << 32 | a;                                                     \
    (void)x, (void)y, (void)z, (void)p, (void)q;                                                                       \
    return expression;                                                                                                 \
  }
EXPRESSIONS(DEFINE_FUNCTION)

// Each expression becomes two kernels: a value a lane, for the vector unit, and a value a workgroup, for the scalar
// one.
#ifdef __AMDGPU__
#define GLOBAL __attribute__((address_space(1)))
#define DEFINE_KERNEL(kernel, function, index)                                                                         \
  __attribute__((amdgpu_kernel, visibility("protected"))) void kernel(const GLOBAL uint32_t *restrict in,              \
                                                                      GLOBAL uint32_t *restrict out) {                 \
    uint32_t i = index;                                                                                                \
    out[i] = function(in[3 * i], in[3 * i + 1], in[3 * i + 2]);                                                        \
  }
#define DEFINE_KERNELS(name, kind, expression)                                                                         \
  DEFINE_KERNEL(vector_##name, name,                                                                                   \
                __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() +                              \
                    __builtin_amdgcn_workitem_id_x())                                                                  \
  DEFINE_KERNEL(scalar_##name, name, __builtin_amdgcn_workgroup_id_x())
EXPRESSIONS(DEFINE_KERNELS)
#endif

#endif
