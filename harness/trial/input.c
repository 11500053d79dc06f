#include "trial/input.h"

#include "trial/number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PIECE_BYTES = 2 << 20, Q8_1_WEIGHTS = 32 };

void lg_input_shape(lg_input *input, const lg_format_facts *layout, const int64_t ne[4]) {
  *input = (lg_input){.layout = layout, .tensor.type = layout->type};
  memcpy(input->tensor.ne, ne, sizeof input->tensor.ne);
  lg_input_make_contiguous(input);
}

void lg_input_make_contiguous(lg_input *input) {
  input->tensor.offset = 0;
  input->tensor.nb[0] = input->layout->block_bytes;
  input->tensor.nb[1] = lg_input_row_bytes(input);
  for (int d = 2; d < 4; d++)
    input->tensor.nb[d] = input->tensor.nb[d - 1] * (uint64_t)input->tensor.ne[d - 1];
}

static bool is_contiguous(const lg_input *input) {
  lg_input packed = *input;
  lg_input_make_contiguous(&packed);
  return memcmp(packed.tensor.nb, input->tensor.nb, sizeof packed.tensor.nb) == 0;
}

void lg_input_hold(lg_input *input, int64_t period) {
  int64_t rows = lg_input_rows(input);
  period *= lg_format_rows(input->layout);
  input->period = period > 0 && period < rows ? period : rows;
  input->bytes = lg_must_allocate((size_t)input->period * lg_input_row_bytes(input), 1);
  if (input->tensor.type != LG_TYPE_I32)
    input->values = lg_must_allocate((size_t)(input->period * input->tensor.ne[0]), sizeof(float));
}

void lg_input_free(lg_rig *rig, lg_input *input) {
  if (input->owned.handle)
    lg_buffer_free(rig->device, input->owned);
  free(input->bytes);
  free(input->values);
  free(input->expected);
  *input = (lg_input){0};
}

int64_t lg_input_rows(const lg_input *input) {
  return input->tensor.ne[1] * input->tensor.ne[2] * input->tensor.ne[3];
}

uint64_t lg_input_row_bytes(const lg_input *input) {
  return lg_format_row_bytes(input->layout, (uint64_t)input->tensor.ne[0]);
}

uint64_t lg_input_row_offset(const lg_input *input, int64_t row) {
  uint64_t offset = input->tensor.offset;
  for (int d = 1; d < 4; d++) {
    offset += (uint64_t)(row % input->tensor.ne[d]) * input->tensor.nb[d];
    row /= input->tensor.ne[d];
  }
  return offset;
}

// A row is one run of bytes, unless its numbers lie apart.
static uint64_t runs_a_row(const lg_input *input) {
  return input->tensor.nb[0] == input->layout->block_bytes ? 1 : (uint64_t)input->tensor.ne[0];
}

uint64_t lg_input_span(const lg_input *input) {
  int64_t rows = lg_input_rows(input);
  if (!rows || !input->tensor.ne[0])
    return 0;
  uint64_t runs = runs_a_row(input), last_row = lg_input_row_offset(input, rows - 1) - input->tensor.offset;
  return last_row + (runs - 1) * input->tensor.nb[0] + lg_input_row_bytes(input) / runs;
}

uint64_t lg_input_extent(const lg_input *input) {
  return input->tensor.offset + lg_input_span(input);
}

void lg_input_spread(const lg_input *input, const uint8_t *packed, int64_t period, uint8_t *image) {
  uint64_t runs = runs_a_row(input), row_bytes = lg_input_row_bytes(input);
  for (int64_t row = 0; input->tensor.ne[0] && row < lg_input_rows(input); row++) {
    uint8_t *start = image + lg_input_row_offset(input, row) - input->tensor.offset;
    for (uint64_t run = 0, size = row_bytes / runs; run < runs; run++)
      memcpy(start + run * input->tensor.nb[0], packed + row % period * row_bytes + run * size, size);
  }
}

uint8_t *lg_input_take(const lg_input *input, uint8_t *image) {
  uint64_t runs = runs_a_row(input), row_bytes = lg_input_row_bytes(input);
  uint8_t *packed = lg_must_allocate((size_t)lg_input_rows(input) * row_bytes, 1);
  for (int64_t row = 0; input->tensor.ne[0] && row < lg_input_rows(input); row++) {
    uint8_t *start = image + lg_input_row_offset(input, row) - input->tensor.offset;
    for (uint64_t run = 0, size = row_bytes / runs; run < runs; run++) {
      memcpy(packed + row * row_bytes + run * size, start + run * input->tensor.nb[0], size);
      memset(start + run * input->tensor.nb[0], LG_POISON, size);
    }
  }
  return packed;
}

float *lg_input_values(const lg_input *input, int64_t row) {
  return input->values + row % input->period * input->tensor.ne[0];
}

int32_t *lg_input_ids(const lg_input *input, int64_t row) {
  return (int32_t *)(void *)input->bytes + row % input->period * input->tensor.ne[0];
}

// A block is its step and the sum of its values, both f16, and then the codes.
static void put_q8_1(uint8_t *block, float *values) {
  float largest = 0, sum = 0;
  for (int i = 0; i < Q8_1_WEIGHTS; i++)
    largest = fmaxf(largest, fabsf(values[i]));
  float step = lg_half_put(block, largest / 127);
  for (int i = 0; i < Q8_1_WEIGHTS; i++) {
    float code = step > 0 ? fmaxf(-127, fminf(127, roundf(values[i] / step))) : 0;
    block[4 + i] = (uint8_t)(int)code;
    sum += values[i] = code * step;
  }
  lg_half_put(block + 2, sum);
}

void lg_input_encode(lg_input *input) {
  size_t count = (size_t)(input->period * input->tensor.ne[0]);
  if (input->tensor.type == LG_TYPE_F32)
    memcpy(input->bytes, input->values, count * sizeof(float));
  else if (input->tensor.type == LG_TYPE_F16)
    for (size_t i = 0; i < count; i++)
      input->values[i] = lg_half_put(input->bytes + 2 * i, input->values[i]);
  else
    for (size_t i = 0; i < count / Q8_1_WEIGHTS; i++)
      put_q8_1(input->bytes + i * input->layout->block_bytes, input->values + i * Q8_1_WEIGHTS);
}

void lg_input_scatter(lg_input *input, lg_random *random) {
  if (input->layout->interleaved_rows)
    return;
  static const int orders[][3] = {{1, 2, 3}, {1, 2, 3}, {2, 1, 3}, {1, 3, 2}, {3, 2, 1}, {2, 3, 1}};
  static const uint64_t gaps[] = {0, 0, 1, 3, 8, 16};
  const int *order = orders[lg_random_below(random, 6)];
  uint64_t block = input->layout->block_bytes, stride = lg_input_row_bytes(input);
  for (int i = 0; i < 3; i++) {
    stride += gaps[lg_random_below(random, 6)] * block;
    input->tensor.nb[order[i]] = stride;
    stride *= (uint64_t)input->tensor.ne[order[i]];
  }
  input->tensor.offset = gaps[lg_random_below(random, 6)] * block;
}

bool lg_input_stream(const lg_input *input, int64_t first_row, int64_t rows, lg_piece_writer *write, void *context) {
  size_t row_bytes = lg_input_row_bytes(input);
  if (rows == 0 || row_bytes == 0)
    return true;
  // A piece is a whole number of periods, so each piece holds the same bytes.
  int64_t piece_rows = (int64_t)(PIECE_BYTES / (row_bytes * (size_t)input->period) + 1) * input->period;
  piece_rows = piece_rows < rows ? piece_rows : rows;
  uint8_t *piece = lg_must_allocate((size_t)piece_rows, row_bytes);
  for (int64_t i = 0; i < piece_rows; i++)
    memcpy(piece + i * row_bytes, input->bytes + (first_row + i) % input->period * row_bytes, row_bytes);
  bool ok = true;
  for (int64_t done = 0; ok && done < rows; done += piece_rows)
    ok = write(context, (first_row + done) * row_bytes, piece,
               (rows - done < piece_rows ? rows - done : piece_rows) * row_bytes);
  free(piece);
  return ok;
}

bool lg_input_stream_whole(const lg_input *input, lg_piece_writer *write, void *context) {
  if (is_contiguous(input))
    return lg_input_stream(input, 0, lg_input_rows(input), write, context);
  size_t span = lg_input_span(input);
  uint8_t *image = memset(lg_must_allocate(span, 1), LG_POISON, span);
  lg_input_spread(input, input->bytes, input->period, image);
  bool ok = !span || write(context, 0, image, span);
  free(image);
  return ok;
}

bool lg_input_allocate(lg_rig *rig, lg_input *input, lg_problem *problem) {
  if (!lg_succeeded(lg_buffer_allocate(rig->device, lg_input_extent(input), &input->owned), problem))
    return false;
  input->tensor.buffer = input->owned;
  return true;
}

typedef struct {
  lg_device *device;
  const lg_tensor *tensor;
  lg_problem *problem;
} destination;

static bool write_piece(void *context, uint64_t offset, const void *bytes, size_t size) {
  const destination *to = context;
  return lg_succeeded(lg_buffer_write(to->device, to->tensor->buffer, to->tensor->offset + offset, bytes, size),
                      to->problem);
}

bool lg_input_write(lg_rig *rig, const lg_input *input, int64_t first_row, int64_t rows, lg_problem *problem) {
  return lg_input_stream(input, first_row, rows, write_piece, &(destination){rig->device, &input->tensor, problem});
}

bool lg_input_write_whole(lg_rig *rig, const lg_input *input, lg_problem *problem) {
  return lg_input_stream_whole(input, write_piece, &(destination){rig->device, &input->tensor, problem});
}

bool lg_input_place(lg_rig *rig, lg_input *input, lg_problem *problem) {
  uint64_t before = input->tensor.offset;
  return lg_input_allocate(rig, input, problem) &&
         (!before || lg_succeeded(lg_buffer_fill(rig->device, input->owned, 0, LG_POISON, before), problem)) &&
         lg_input_write_whole(rig, input, problem);
}

void *lg_input_read_back(lg_rig *rig, const lg_input *input, lg_problem *problem) {
  size_t size = input->owned.size;
  uint8_t *image = lg_must_allocate(size, 1);
  bool ok = lg_succeeded(lg_buffer_read(rig->device, input->owned, 0, image, size), problem);
  void *result = lg_input_take(input, image + input->tensor.offset);
  for (size_t i = 0; ok && i < size; i++)
    if (image[i] != LG_POISON)
      ok = lg_problem_set(problem, "byte %zu of the result's buffer was written, but is no part of the result", i);
  free(image);
  if (ok)
    return result;
  free(result);
  return NULL;
}
