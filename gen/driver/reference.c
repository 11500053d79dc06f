// lua/lanegen/format/program.lua makes the steps.
#include "driver/reference.h"

#include "compiler/graph/graph.h"

#include <string.h>

typedef struct {
  lg_expr *steps;
  uint32_t *values; // of the steps, in the latest run
  size_t *places, *results;
  size_t step_count, result_count;
} program;

struct lg_reference_decoder {
  long long lanes, rows, block_weights, block_bytes, header_bytes;
  program lane, rotate;
};

// Lua counts from 1.
static size_t index_in(const json_t *number) {
  return (size_t)json_integer_value(number) - 1;
}

static size_t *indices(const json_t *list) {
  size_t *items = lg_keep(json_array_size(list), sizeof *items);
  for (size_t i = 0; i < json_array_size(list); i++)
    items[i] = index_in(json_array_get(list, i));
  return items;
}

static const lg_book *read_books(const json_t *list) {
  lg_book *books = lg_keep(json_array_size(list), sizeof *books);
  for (size_t i = 0; i < json_array_size(list); i++) {
    const json_t *words = json_object_get(json_array_get(list, i), "words");
    int32_t *values = lg_keep(json_array_size(words), sizeof *values);
    for (size_t j = 0; j < json_array_size(words); j++)
      values[j] = (int32_t)json_integer_value(json_array_get(words, j));
    int width = (int)lg_json_integer(json_array_get(list, i), "width");
    books[i] = (lg_book){.width = width, .entries = (int)json_array_size(words) / width, .values = values};
  }
  return books;
}

static void read_step(const json_t *step, const lg_book *books, lg_expr *steps, lg_expr *node) {
  const json_t *args = json_object_get(step, "args"), *book = json_object_get(step, "book");
  *node = (lg_expr){.width = 1,
                    .count = (int)json_array_size(args),
                    .args = (lg_expr **)lg_keep(json_array_size(args), sizeof(lg_expr *)),
                    .a = lg_json_integer(step, "a"),
                    .b = lg_json_integer(step, "b"),
                    .data = book ? &books[index_in(book)] : NULL,
                    .id = (uint32_t)(node - steps)};
  while (node->op < LG_INPUT && strcmp(lg_opcode_name(node->op), lg_json_text(step, "op")) != 0)
    node->op++;
  while (node->type < LG_FLOAT && strcmp(lg_type_names[node->type], lg_json_text(step, "type")) != 0)
    node->type++;
  for (int i = 0; i < node->count; i++)
    node->args[i] = &steps[index_in(json_array_get(args, (size_t)i))];
}

static program read_program(const json_t *flat, const lg_book *books) {
  const json_t *steps = json_object_get(flat, "steps"), *results = json_object_get(flat, "results");
  program p = {.steps = lg_keep(json_array_size(steps), sizeof *p.steps),
               .values = lg_keep(json_array_size(steps), sizeof *p.values),
               .places = indices(json_object_get(flat, "places")),
               .results = indices(results),
               .step_count = json_array_size(steps),
               .result_count = json_array_size(results)};
  for (size_t i = 0; i < p.step_count; i++)
    read_step(json_array_get(steps, i), books, p.steps, &p.steps[i]);
  return p;
}

const lg_reference_decoder *lg_reference_decoder_make(const json_t *programs) {
  const lg_book *books = read_books(json_object_get(programs, "books"));
  lg_reference_decoder *decoder = lg_keep(1, sizeof *decoder);
  *decoder = (lg_reference_decoder){.lanes = lg_json_integer(programs, "lanes"),
                                    .rows = lg_json_integer(programs, "rows"),
                                    .block_weights = lg_json_integer(programs, "block_weights"),
                                    .block_bytes = lg_json_integer(programs, "block_bytes"),
                                    .header_bytes = lg_json_integer(programs, "header_bytes"),
                                    .lane = read_program(json_object_get(programs, "lane"), books),
                                    .rotate = read_program(json_object_get(programs, "rotate"), books)};
  return decoder;
}

static uint32_t read_bits(const uint8_t *bytes, uint32_t at, int64_t count) {
  uint64_t word = 0;
  for (uint32_t i = 0; 8 * (int64_t)i < at % 8 + count; i++)
    word |= (uint64_t)bytes[at / 8 + i] << 8 * i;
  return (uint32_t)(word >> at % 8) & lg_low_mask(count);
}

static uint32_t truncated(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value >= -0x1p31F && value < 0x1p31F ? (uint32_t)(int32_t)value : 0;
}

// Every input is read before any result is stored, so they may be the same memory.
static void run(const program *p, const uint8_t *row, const uint8_t *block, const void *inputs, float *results) {
  for (const lg_expr *step = p->steps; step < p->steps + p->step_count; step++) {
    uint32_t x[3] = {0}, *value = &p->values[step->id];
    for (int i = 0; i < step->count && i < 3; i++)
      x[i] = p->values[step->args[i]->id];
    if (step->op == LG_INPUT)
      memcpy(value, (const char *)inputs + step->a * sizeof *value, sizeof *value);
    else if (step->op == LG_READ)
      *value = read_bits(step->a < 0 ? row : block, x[0], step->b);
    else if (step->op == LG_TO_INT && step->args[0]->type == LG_FLOAT)
      *value = truncated(x[0]);
    else
      *value = lg_compute(step, x[0], x[1], x[2]);
  }
  for (size_t i = 0; i < p->result_count; i++)
    memcpy(&results[p->values[p->places[i]]], &p->values[p->results[i]], sizeof *results);
}

void lg_reference_decode(const lg_reference_decoder *decoder, const uint8_t *bytes, int64_t row, float *weights,
                         int64_t count) {
  int64_t within = row % decoder->rows, blocks = count / decoder->block_weights;
  const uint8_t *start = bytes + (row - within) * (decoder->header_bytes + blocks * decoder->block_bytes);
  for (int64_t b = 0; b < blocks; b++, weights += decoder->block_weights) {
    const uint8_t *block = start + decoder->rows * (decoder->header_bytes + b * decoder->block_bytes);
    for (uint32_t lane = (uint32_t)(within * decoder->lanes); lane < (within + 1) * decoder->lanes; lane++)
      run(&decoder->lane, start, block, &lane, weights);
    run(&decoder->rotate, start, block, weights, weights);
  }
}
