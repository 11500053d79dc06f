// The shapes that bench and tune go through, and the options that give them.
#ifndef LG_SWEEP_H
#define LG_SWEEP_H

#include "commands/call.h"
#include "trial/declared.h"
#include "trial/recipe.h"

// What is not given stays 0, or empty.
typedef struct {
  lg_numbers rows, k, tokens, keys, head_size;
  const char *second, *trial;
  long long experts, used, value_size, heads, kv_heads, sustain_ms;
  bool json;
  bool needs_format; // and does not take them all if none is named
} lg_sweep;

const lg_option *lg_sweep_options(lg_sweep *sweep, lg_call *call);

// One thing to measure: a recipe of a large family, or an op's declared benchmark at the recipe's sizes and format.
typedef struct {
  const lg_signature *op;
  const char *words; // NULL for a recipe
  lg_recipe recipe;
} lg_cell;

typedef struct {
  lg_cell *items; // the holder frees it
  size_t count;
} lg_cells;

// Adds a cell for each chosen format, op, shape and token count. Those that share weights come together.
bool lg_sweep_cells(const lg_sweep *sweep, lg_call *call, const lg_rig *rig, lg_cells *cells);

// The cell for a shape, with the defaults of the other options. `format` may be NULL.
lg_cell lg_sweep_cell(const lg_signature *op, const lg_format_facts *format, lg_shape shape);

bool lg_cell_shape(const lg_cell *cell, const lg_signatures *ops, lg_format_list formats, lg_trial *trial,
                   lg_problem *problem);

// A declared trial gets its expected result if the rig has ggml. The trial must be freed whatever the result.
bool lg_cell_draw(lg_rig *rig, const lg_cell *cell, lg_trial *trial, lg_problem *problem);

const char *lg_cell_describe(const lg_rig *rig, const lg_cell *cell);

#endif
