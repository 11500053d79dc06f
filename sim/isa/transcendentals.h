// The transcendental instructions, as far off as AMD's guides let them be, so that no kernel counts on more.
#ifndef LG_SIM_TRANSCENDENTALS_H
#define LG_SIM_TRANSCENDENTALS_H

#include "isa/numbers.h"

// They take and give no f32 denormals, whatever the mode.
LG_INLINE float lg_flush(float value) {
  return fabsf(value) < FLT_MIN ? copysignf(0.0F, value) : value;
}

// Up to one unit in the last place, and always on one side, so that errors add up.
LG_INLINE float lg_cut_to_float(double exact) {
  return lg_flush((float)lg_as_double(lg_double_bits(exact) & ~((UINT64_C(1) << 29) - 1)));
}

// The f64 forms are only first guesses, of f32's precision.
LG_INLINE double lg_cut_to_guess(double exact) {
  return fabs(exact) < DBL_MIN ? exact : lg_as_double(lg_double_bits(exact) & ~((UINT64_C(1) << 29) - 1));
}

// By its series, so that the loop over lanes is vectorised. Good to 3e-13.
LG_INLINE double lg_exp2(float power) {
  double bounded = LG_MAX(LG_MIN((double)power, 200), -200);
  double whole = rint(bounded);
  double x = (bounded - whole) * 0.6931471805599453;
  double sum = 1;
#pragma GCC unroll 10
  for (int term = 10; term > 0; term--)
    sum = 1 + sum * (x * (1.0 / term));
  return power != power ? power
                        : sum * lg_as_float((uint32_t)((int32_t)whole / 2 + 127) << 23) *
                              lg_as_float((uint32_t)((int32_t)whole - (int32_t)whole / 2 + 127) << 23);
}

LG_INLINE double lg_log2(float value) {
  return log2((double)value);
}
LG_INLINE double lg_root(double value) {
  return sqrt(value);
}
LG_INLINE double lg_reciprocal_root(double value) {
  return 1 / sqrt(value);
}

// The guides promise that one step of Newton's method then gives the nearest float. Division relies on it.
LG_INLINE double lg_reciprocal(float value) {
  float nearest = 1 / value;
  float cut = lg_cut_to_float(1 / (double)value);
  return fmaf(fmaf(-value, cut, 1), cut, cut) == nearest ? cut : nearest;
}

// Sine and cosine take revolutions, of any number, so a large angle has lost its phase before it gets here. The guides
// state no accuracy. Such units have an absolute one, which is taken to be 2^-21.
static inline float lg_sine_of_turns(float turns, double phase) {
  return (float)(rint(sin(6.283185307179586 * (fmod(turns, 1) - phase)) * 0x1p20) * 0x1p-20);
}
static inline float lg_sine(float turns) {
  return lg_sine_of_turns(turns, 0);
}
static inline float lg_cosine(float turns) {
  return lg_sine_of_turns(turns, -0.25);
}

#endif
