// Valid random weights for a format that the harness knows nothing of. Random blocks are decoded once, and those of a
// fitting magnitude are kept with their values; a tensor is then a random arrangement of them.
#ifndef LG_PALETTE_H
#define LG_PALETTE_H

#include "trial/input.h"

typedef enum {
  LG_WEIGHTS_ORDINARY, // near 1
  LG_WEIGHTS_TINY,     // the smallest that the format has, subnormal scales among them
  LG_WEIGHTS_HUGE,     // the largest, up to 2^30
} lg_weight_band;

// Fills the bytes and values that the input holds.
bool lg_weights_draw(lg_rig *rig, lg_input *weights, lg_weight_band band, lg_random *random, lg_problem *problem);
void lg_palettes_free(struct lg_palette *first);

// Makes the values that the input holds from its bytes: by ggml's dequantizer if the rig has one, else by get_rows.
bool lg_weights_decode(lg_rig *rig, lg_input *weights, lg_problem *problem);

// What get_rows makes of the rows that the input holds, or NULL. The caller frees it.
float *lg_weights_get_rows(lg_rig *rig, const lg_input *weights, lg_problem *problem);

typedef void lg_dequantizer(const void *row, float *values, int64_t count);

// The library stays loaded: ggml may register work for the end of the process.
void *lg_dequantizers_open(const char *path, lg_problem *problem);
lg_dequantizer *lg_dequantizer_of(void *ggml, const lg_format_facts *format); // NULL if it has none, or is NULL

#endif
