// Decodes a format on the host, step by step as its template was traced. No lowering, LLVM or simulator takes part.
#ifndef LG_DRIVER_REFERENCE_H
#define LG_DRIVER_REFERENCE_H

#include "job/common.h"

#include <stdint.h>

typedef struct lg_reference_decoder lg_reference_decoder;

// From what jobs.programs gives for a template. It lasts until the program ends.
const lg_reference_decoder *lg_reference_decoder_make(const json_t *programs);

// One of the packed rows in `bytes`. Its length, `count`, is a whole number of blocks.
void lg_reference_decode(const lg_reference_decoder *decoder, const uint8_t *bytes, int64_t row, float *weights,
                         int64_t count);

#endif
