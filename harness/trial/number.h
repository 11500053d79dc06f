// Single numbers of ggml's plain types, as bytes.
#ifndef LG_NUMBER_H
#define LG_NUMBER_H

#include "lanegen_internal.h"

bool lg_type_is_float(int32_t type);

// The layout is that of a float or an integer. Floats are rounded to the nearest.
double lg_number_get(const lg_format_facts *layout, const uint8_t *bytes);
void lg_number_put(const lg_format_facts *layout, uint8_t *bytes, double value);

// Stores the nearest f16, and returns its value.
float lg_half_put(uint8_t *into, float value);

#endif
