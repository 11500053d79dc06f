#include "commands/sweep.h"
#include "trial/ggml.h"

#include <inttypes.h>

static bool declare(const lg_cell *cell, lg_declared *declared, lg_problem *problem) {
  const lg_recipe *r = &cell->recipe;
  bool ok = lg_declared_parse(declared, cell->op, cell->words, (lg_shape){r->rows, r->k, r->tokens}, problem);
  declared->format = r->format;
  declared->words.in_place = false; // each launch has a result of its own
  return ok;
}

bool lg_cell_shape(const lg_cell *cell, const lg_signatures *ops, lg_format_list formats, lg_trial *trial,
                   lg_problem *problem) {
  *trial = (lg_trial){0};
  lg_declared declared;
  if (cell->words)
    return declare(cell, &declared, problem) && lg_declared_shape(&declared, ops, formats, trial, problem);
  if (cell->op->family == LG_FAMILY_NONE || !cell->recipe.format)
    return lg_problem_set(problem, "%s has no 'bench' in its file", cell->op->name);
  return lg_recipe_shape(ops, &cell->recipe, trial, problem);
}

bool lg_cell_draw(lg_rig *rig, const lg_cell *cell, lg_trial *trial, lg_problem *problem) {
  if (!lg_cell_shape(cell, rig->ops, rig->known, trial, problem))
    return false;
  if (!cell->words)
    return lg_recipe_fill(rig, &cell->recipe, trial, problem);
  lg_declared declared;
  const lg_ggml *ggml;
  if (!declare(cell, &declared, problem) || !lg_declared_fill(rig, &declared, trial, problem) ||
      !lg_rig_open_ggml(rig, &ggml, problem))
    return false;
  for (lg_operand i = 0; i <= LG_DST; i++) // timing places each copy
    lg_trial_operand(trial, i)->tensor.offset = 0;
  return !ggml || !lg_ggml_spells(rig->ops, trial) || lg_ggml_expect(ggml, rig->ops, trial, problem);
}

const char *lg_cell_describe(const lg_rig *rig, const lg_cell *cell) {
  const lg_recipe *r = &cell->recipe;
  lg_problem text;
  if (!cell->words && r->format)
    return lg_string("%s", lg_recipe_describe(rig->ops, r, &text));
  return lg_string("%s%s%s rows=%" PRId64 " k=%" PRId64 " tokens=%" PRId64, r->format ? r->format->name : "",
                   r->format ? " " : "", cell->op->name, r->rows, r->k, r->tokens);
}
