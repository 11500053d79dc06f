// v_div_scale, v_div_fmas and v_div_fixup. Division scales its operands to keep the iteration clear of denormals. AMD's
// pseudocode misstates the direction in two places; these are the steps under which LLVM's sequence gives the correctly
// rounded quotient.
#ifndef LG_SIM_DIVISION_H
#define LG_SIM_DIVISION_H

#include "isa/numbers.h"

typedef struct {
  int fraction_bits, bias;
  int huge_gap; // between the exponents of a quotient near the largest number
  double least_normal, scale;
} lg_division_format;

static const lg_division_format lg_f32_division = {23, 127, 96, FLT_MIN, 0x1p64};
static const lg_division_format lg_f64_division = {52, 1023, 768, DBL_MIN, 0x1p128};

// As the format stores it: 0 for a denormal.
LG_INLINE int lg_biased_exponent(const lg_division_format *format, double value) {
  return LG_MAX((int)((lg_double_bits(value) >> 52) & 2047) - 1023 + format->bias, 0);
}

LG_INLINE int lg_exponent_gap(const lg_division_format *format, double denominator, double numerator) {
  return lg_biased_exponent(format, numerator) - lg_biased_exponent(format, denominator);
}

static inline bool lg_quotient_needs_rescaling(const lg_division_format *format, double denominator, double numerator) {
  return denominator != 0 && numerator != 0 &&
         (lg_exponent_gap(format, denominator, numerator) >= format->huge_gap ||
          fabs(numerator / denominator) < format->least_normal);
}

static inline double lg_scale_for_division(const lg_division_format *format, double value, double denominator,
                                           double numerator) {
  if (denominator == 0 || numerator == 0)
    return NAN;
  double raised = value * format->scale, lowered = value / format->scale;
  bool reciprocal_is_denormal = fabs(denominator) > 1 / format->least_normal;
  if (lg_exponent_gap(format, denominator, numerator) >= format->huge_gap)
    return value == denominator ? raised : value;
  if (lg_quotient_needs_rescaling(format, denominator, numerator)) {
    if (reciprocal_is_denormal)
      return value == denominator ? lowered : value;
    return value == numerator ? raised : value;
  }
  if (reciprocal_is_denormal)
    return lowered;
  bool is_tiny =
      fabs(denominator) < format->least_normal || lg_biased_exponent(format, numerator) <= format->fraction_bits;
  return is_tiny ? raised : value;
}

// Wider than either format, and odd if inexact, so that a denormal result is rounded as if only once. `c` is the
// quotient so far, and the product a small correction.
static inline long double lg_rescaled_fma(const lg_division_format *format, double a, double b, double c) {
  int exponent = 0;
  long double sum = fmal(a, b, c), lost = fmal(a, b, c - sum);
  if (lost != 0 && fmodl(ldexpl(frexpl(sum, &exponent), LDBL_MANT_DIG), 2) == 0)
    sum = nextafterl(sum, copysignl(INFINITY, lost));
  return sum * (fabs(c) >= 2 ? format->scale : 1 / format->scale);
}

static inline double lg_fix_quotient(const lg_division_format *format, double quotient, double denominator,
                                     double numerator) {
  if (!isfinite(numerator) || !isfinite(denominator) || numerator == 0 || denominator == 0)
    return numerator / denominator;
  double sign = copysign(1, numerator) * copysign(1, denominator);
  if (lg_exponent_gap(format, denominator, numerator) < -format->bias - format->fraction_bits)
    return copysign(0, sign);
  return copysign(isnan(quotient) ? INFINITY : quotient, sign);
}

#endif
