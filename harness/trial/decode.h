// Turns a format's bytes into the values that the reference works on.
#ifndef LG_DECODE_H
#define LG_DECODE_H

#include "trial/input.h"

// Makes the values that the input holds from its bytes: by ggml's dequantizer if the rig has one, else by the
// format's template if it has that, else by get_rows.
bool lg_weights_decode(lg_rig *rig, lg_input *weights, lg_problem *problem);

// What get_rows makes of the rows that the input holds, or NULL. The caller frees it.
float *lg_weights_get_rows(lg_rig *rig, const lg_input *weights, lg_problem *problem);

typedef void lg_dequantizer(const void *row, float *values, int64_t count);

// The library stays loaded: ggml may register work for the end of the process.
void *lg_dequantizers_open(const char *path, lg_problem *problem);
lg_dequantizer *lg_dequantizer_of(void *ggml, const lg_format_facts *format); // NULL if it has none, or is NULL
lg_dequantizer *lg_rig_dequantizer(const lg_rig *rig, const lg_format_facts *format);

typedef void lg_quantizer(const float *values, void *row, int64_t count);
lg_quantizer *lg_reference_quantizer_of(void *ggml, const lg_format_facts *format); // NULL if it has none

#endif
