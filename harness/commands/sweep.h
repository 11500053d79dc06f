// The shapes that bench and tune go through, and the flags that give them.
#ifndef LG_SWEEP_H
#define LG_SWEEP_H

#include "commands/flags.h"
#include "trial/recipe.h"

extern const lg_option_spec lg_sweep_flags[];

typedef struct {
  lg_recipe *items; // the holder frees it
  size_t count;
} lg_recipes;

// Adds a recipe for each op, shape and token count that the flags list. Those that share weights come together.
bool lg_sweep_add(lg_flags *flags, const lg_rig *rig, const lg_format_facts *format, lg_recipes *recipes,
                  lg_problem *problem);

// The recipe for a shape, with the defaults of the other flags.
lg_recipe lg_sweep_recipe(lg_op_kind op, const lg_format_facts *format, int64_t rows, int64_t k, int64_t tokens);

#endif
