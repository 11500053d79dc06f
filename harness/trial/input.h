// An operand as the host knows it. Its rows repeat with a period, so that a huge tensor has a small description.
#ifndef LG_INPUT_H
#define LG_INPUT_H

#include "gguf/gguf.h"
#include "trial/random.h"
#include "trial/rig.h"

enum { LG_POISON = 0xff }; // a NaN in every float type

typedef struct {
  const lg_format_facts *layout; // NULL for an absent operand
  lg_tensor tensor;
  int64_t period;    // row r, counted over dimensions 1 to 3, holds what row r % period does
  uint8_t *bytes;    // `period` rows, packed
  float *values;     // what they decode to; ids have none
  uint8_t *expected; // of a declared trial's result: all its rows, packed, if they are known
  lg_buffer owned;   // the device memory to free, which `tensor` need not use
} lg_input;

// A contiguous tensor, with no contents yet.
void lg_input_shape(lg_input *input, const lg_format_facts *layout, const int64_t ne[4]);
void lg_input_make_contiguous(lg_input *input);

// Gives it zeroed contents. A period of 0, or past the last row, means that no row repeats. Where rows
// share their blocks, it counts groups of them.
void lg_input_hold(lg_input *input, int64_t period);
void lg_input_free(lg_rig *rig, lg_input *input);

int64_t lg_input_rows(const lg_input *input);
uint64_t lg_input_row_bytes(const lg_input *input);
uint64_t lg_input_row_offset(const lg_input *input, int64_t row); // from the start of its buffer
uint64_t lg_input_span(const lg_input *input);                    // from its first byte to its last
uint64_t lg_input_extent(const lg_input *input);                  // the size that its buffer must have
float *lg_input_values(const lg_input *input, int64_t row);
int32_t *lg_input_ids(const lg_input *input, int64_t row);

// An image is the bytes of its span. Taking gives the packed rows, which the caller frees, and leaves poison.
void lg_input_spread(const lg_input *input, const uint8_t *packed, int64_t period, uint8_t *image);
uint8_t *lg_input_take(const lg_input *input, uint8_t *image);

// Makes the bytes of an f32, f16 or Q8_1 input from its values, and rounds the values to match.
void lg_input_encode(lg_input *input);

// Makes it a view: an offset, gaps between rows and planes, and dimensions 1 to 3 in any order. Rows
// that share their blocks stay as they are.
void lg_input_scatter(lg_input *input, lg_random *random);

// Calls `write` on consecutive pieces of a run of packed rows, until it returns false.
typedef bool lg_piece_writer(void *context, uint64_t offset, const void *bytes, size_t size);
bool lg_input_stream(const lg_input *input, int64_t first_row, int64_t rows, lg_piece_writer *write, void *context);
bool lg_input_stream_whole(const lg_input *input, lg_piece_writer *write, void *context); // its image

// Allocates without writing, so that a huge tensor stays sparse.
bool lg_input_allocate(lg_rig *rig, lg_input *input, lg_problem *problem);

// Writes some rows of a contiguous input.
bool lg_input_write(lg_rig *rig, const lg_input *input, int64_t first_row, int64_t rows, lg_problem *problem);
bool lg_input_write_whole(lg_rig *rig, const lg_input *input, lg_problem *problem); // of any input

// Allocates it and writes all of it, with poison in any gaps.
bool lg_input_place(lg_rig *rig, lg_input *input, lg_problem *problem);

// Gives its rows, packed, or NULL if it cannot be read or the rest of its buffer is not poison. The caller frees them.
void *lg_input_read_back(lg_rig *rig, const lg_input *input, lg_problem *problem);

#endif
