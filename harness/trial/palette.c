#include "trial/palette.h"

#include "trial/interleaving.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  LEAST_CANDIDATES = 1024, // blocks
  LEAST_CANDIDATE_WEIGHTS = 1 << 17,
  BLOCKS_A_ROW = 256, // of the candidates, as they are decoded
  LEAST_KEPT = 16,
  HEADERS = 3,
};

typedef struct {
  float magnitude;
  uint32_t index;
} ranked;

typedef struct lg_palette {
  struct lg_palette *next;
  const lg_format_facts *format; // as the kernels know it; `rows` has that of its long rows
  int32_t type;
  lg_weight_band band;
  lg_input rows; // every candidate block under the first header, then under the next
  int64_t header_count, candidate_count;
  ranked *kept;
  int64_t kept_count;
} lg_palette;

static int by_magnitude(const void *left, const void *right) {
  const ranked *a = left, *b = right;
  if (a->magnitude != b->magnitude)
    return a->magnitude < b->magnitude ? -1 : 1;
  return a->index < b->index ? -1 : 1;
}

// The largest magnitude of a block under any header; infinite if it is of no use.
static float block_magnitude(const float *values, size_t count, size_t header_stride, int64_t headers) {
  float largest = 0;
  for (int64_t header = 0; header < headers; header++)
    for (size_t i = 0; i < count; i++) {
      float magnitude = fabsf(values[header * header_stride + i]);
      if (!(magnitude <= 0x1p30F))
        return INFINITY;
      largest = magnitude > largest ? magnitude : largest;
    }
  return largest > 0 ? largest : INFINITY;
}

// Gives the blocks in the band, or the nearest to it if it has too few.
static ranked *blocks_in_band(const lg_input *rows, int64_t blocks, int64_t headers, lg_weight_band band,
                              int64_t *count) {
  size_t weights = rows->layout->block_weights;
  ranked *all = lg_must_allocate((size_t)blocks, sizeof *all);
  int64_t usable = 0, first = 0;
  for (int64_t i = 0; i < blocks; i++) {
    float magnitude = block_magnitude(rows->values + i * weights, weights, blocks * weights, headers);
    if (isfinite(magnitude))
      all[usable++] = (ranked){magnitude, (uint32_t)i};
  }
  qsort(all, (size_t)usable, sizeof *all, by_magnitude);
  *count = usable / 50;
  if (band == LG_WEIGHTS_HUGE) {
    first = usable;
  } else if (band == LG_WEIGHTS_ORDINARY) {
    while (first < usable && all[first].magnitude < 0.25F)
      first++;
    for (*count = 0; first + *count < usable && all[first + *count].magnitude < 4;)
      ++*count;
  }
  if (*count < LEAST_KEPT)
    *count = usable < LEAST_KEPT ? usable : LEAST_KEPT;
  if (first > usable - *count)
    first = usable - *count;
  return memmove(all, all + first, (size_t)*count * sizeof *all);
}

static void hold_random_rows(lg_input *rows, const lg_format_facts *format, int64_t blocks, int64_t count,
                             lg_random *random) {
  lg_input_shape(rows, format, (int64_t[]){blocks * format->block_weights, count, 1, 1});
  lg_input_hold(rows, 0);
  lg_random_fill(random, rows->bytes, count * lg_input_row_bytes(rows));
}

static bool decode(lg_rig *rig, const lg_palette *palette, lg_input *long_rows, lg_problem *problem) {
  lg_input rows = lg_regrouped(long_rows, palette->format);
  bool ok = lg_weights_decode(rig, &rows, problem);
  long_rows->values = rows.values;
  if (ok)
    lg_interleave_values(&rows, false);
  return ok;
}

// Finds row headers in the band by trying each on one block, and puts the same blocks under each of them.
static bool choose_headers(lg_rig *rig, lg_palette *palette, lg_random *random, lg_problem *problem) {
  const lg_format_facts *format = palette->rows.layout;
  lg_input probes;
  hold_random_rows(&probes, format, 1, LEAST_CANDIDATES, random);
  int64_t count = 0, rows_a_header = palette->candidate_count / BLOCKS_A_ROW;
  bool ok = decode(rig, palette, &probes, problem);
  ranked *good = ok ? blocks_in_band(&probes, LEAST_CANDIDATES, 1, palette->band, &count) : NULL;
  size_t row_bytes = lg_input_row_bytes(&palette->rows);
  for (int64_t row = 0; count && row < palette->rows.period; row++) {
    uint8_t *bytes = palette->rows.bytes + row * row_bytes;
    uint32_t probe = good[row / rows_a_header * count / HEADERS].index;
    memmove(bytes, palette->rows.bytes + row % rows_a_header * row_bytes, row_bytes);
    memcpy(bytes, probes.bytes + probe * lg_input_row_bytes(&probes), format->header_bytes);
  }
  free(good);
  lg_input_free(rig, &probes);
  return ok;
}

static lg_palette *make_palette(lg_rig *rig, const lg_format_facts *stored, lg_weight_band band, lg_problem *problem) {
  const lg_format_facts *format = lg_long_row_format(stored);
  lg_palette *palette = lg_must_allocate(1, sizeof *palette);
  lg_random random = {(uint64_t)format->type};
  int64_t rows = LEAST_CANDIDATE_WEIGHTS / format->block_weights / BLOCKS_A_ROW;
  rows = rows * BLOCKS_A_ROW < LEAST_CANDIDATES ? LEAST_CANDIDATES / BLOCKS_A_ROW : rows;
  *palette = (lg_palette){.format = stored,
                          .type = format->type,
                          .band = band,
                          .header_count = format->header_bytes ? HEADERS : 1,
                          .candidate_count = rows * BLOCKS_A_ROW};
  hold_random_rows(&palette->rows, format, BLOCKS_A_ROW, rows * palette->header_count, &random);
  if ((!format->header_bytes || choose_headers(rig, palette, &random, problem)) &&
      decode(rig, palette, &palette->rows, problem)) {
    palette->kept =
        blocks_in_band(&palette->rows, palette->candidate_count, palette->header_count, band, &palette->kept_count);
    if (palette->kept_count)
      return palette;
    lg_problem_set(problem, "no random block of %s decodes to finite values that are not all zero", format->name);
  }
  lg_palettes_free(palette);
  return NULL;
}

void lg_palettes_free(lg_palette *first) {
  while (first) {
    lg_palette *next = first->next;
    lg_input_free(NULL, &first->rows);
    free(first->kept);
    free(first);
    first = next;
  }
}

static void draw_row(const lg_palette *palette, lg_input *weights, int64_t row, lg_random *random) {
  const lg_format_facts *format = weights->layout;
  size_t source_row_bytes = lg_input_row_bytes(&palette->rows);
  int64_t first = lg_random_below(random, palette->header_count) * palette->candidate_count;
  uint8_t *bytes = weights->bytes + row * lg_input_row_bytes(weights);
  float *values = lg_input_values(weights, row);
  memcpy(bytes, palette->rows.bytes + first / BLOCKS_A_ROW * source_row_bytes, format->header_bytes);
  for (int64_t i = 0; i < weights->tensor.ne[0] / format->block_weights; i++) {
    size_t block = (size_t)first + palette->kept[lg_random_below(random, palette->kept_count)].index;
    const uint8_t *source = palette->rows.bytes + block / BLOCKS_A_ROW * source_row_bytes + format->header_bytes;
    memcpy(bytes + format->header_bytes + i * format->block_bytes, source + block % BLOCKS_A_ROW * format->block_bytes,
           format->block_bytes);
    memcpy(values + i * format->block_weights, palette->rows.values + block * format->block_weights,
           format->block_weights * sizeof *values);
  }
}

bool lg_weights_draw(lg_rig *rig, lg_input *weights, lg_weight_band band, lg_random *random, lg_problem *problem) {
  lg_palette *palette = rig->palettes;
  while (palette && (palette->type != weights->layout->type || palette->band != band))
    palette = palette->next;
  if (!palette) {
    palette = make_palette(rig, weights->layout, band, problem);
    if (!palette)
      return false;
    palette->next = rig->palettes;
    rig->palettes = palette;
  }
  lg_input long_rows = lg_regrouped(weights, palette->rows.layout);
  for (int64_t row = 0; row < long_rows.period; row++)
    draw_row(palette, &long_rows, row, random);
  lg_interleave_values(weights, true);
  return true;
}
