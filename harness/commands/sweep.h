// The shapes that bench and tune go through, and the options that give them.
#ifndef LG_SWEEP_H
#define LG_SWEEP_H

#include "commands/call.h"
#include "trial/recipe.h"

// What is not given stays 0, or empty.
typedef struct {
  lg_numbers rows, k, tokens, keys, head_size;
  const char *second;
  long long experts, used, value_size, heads, kv_heads, sustain_ms;
  bool json;
} lg_sweep;

const lg_option *lg_sweep_options(lg_sweep *sweep, lg_call *call);

typedef struct {
  lg_recipe *items; // the holder frees it
  size_t count;
} lg_recipes;

// Adds a recipe for each chosen format, op, shape and token count. Those that share weights come together.
bool lg_sweep_recipes(const lg_sweep *sweep, lg_call *call, const lg_rig *rig, lg_recipes *recipes);

// The recipe for a shape, with the defaults of the other options.
lg_recipe lg_sweep_recipe(lg_op_kind op, const lg_format_facts *format, int64_t rows, int64_t k, int64_t tokens);

#endif
