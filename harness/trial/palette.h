// Valid random weights for a format that the harness knows nothing of. Random blocks are decoded once, and those of a
// fitting magnitude are kept with their values; a tensor is then a random arrangement of them.
#ifndef LG_PALETTE_H
#define LG_PALETTE_H

#include "trial/decode.h"

typedef enum {
  LG_WEIGHTS_ORDINARY, // near 1
  LG_WEIGHTS_TINY,     // the smallest that the format has, subnormal scales among them
  LG_WEIGHTS_HUGE,     // the largest, up to 2^30
} lg_weight_band;

// Fills the bytes and values that the input holds.
bool lg_weights_draw(lg_rig *rig, lg_input *weights, lg_weight_band band, lg_random *random, lg_problem *problem);
void lg_palettes_free(struct lg_palette *first);

#endif
