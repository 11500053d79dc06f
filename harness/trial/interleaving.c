#include "trial/interleaving.h"

#include <stdlib.h>
#include <string.h>

const lg_format_facts *lg_long_row_format(const lg_format_facts *format) {
  uint32_t rows = lg_format_rows(format);
  if (rows == 1)
    return format;
  lg_format_facts *whole = lg_keep(1, sizeof *whole);
  *whole = *format;
  whole->block_weights *= rows;
  whole->block_bytes *= rows;
  whole->header_bytes *= rows;
  whole->interleaved_rows = 0;
  return whole;
}

lg_input lg_regrouped(const lg_input *input, const lg_format_facts *format) {
  int64_t length = input->tensor.ne[0] / input->layout->block_weights * format->block_weights;
  lg_input view;
  int64_t period = input->period * input->layout->block_weights / format->block_weights;
  lg_input_shape(&view, format, (int64_t[]){length, period, 1, 1});
  view.period = period;
  view.bytes = input->bytes;
  view.values = input->values;
  return view;
}

void lg_interleave_values(const lg_input *rows, bool back) {
  size_t count = lg_format_rows(rows->layout), weights = rows->layout->block_weights;
  size_t length = (size_t)rows->tensor.ne[0];
  float *before = lg_must_allocate(count * length, sizeof *before);
  for (int64_t first = 0; count > 1 && first < rows->period; first += (int64_t)count) {
    float *group = lg_input_values(rows, first);
    memcpy(before, group, count * length * sizeof *before);
    for (size_t apart = 0; apart < count * length; apart += weights) {
      size_t together = apart % length * count + apart / length * weights;
      memcpy(group + (back ? apart : together), before + (back ? together : apart), weights * sizeof *before);
    }
  }
  free(before);
}
