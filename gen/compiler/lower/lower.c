// The stages of lowering, and the packing that each group's path calls for.
#include "compiler/lower/lower.h"

bool lg_has_lookups(lg_trace *g, lg_expr *const *values, int count) {
  const lg_exprs roots = {(lg_expr **)values, (size_t)count, (size_t)count};
  return 2 * lg_collect(g, &roots, LG_LOOKUP).count > (size_t)count;
}

static void pack(lg_lowering *l, lg_group *group) {
  if (group->path == LG_GRID_PATH)
    lg_pack_grid(l, group);
  else if (group->path == LG_REGISTER_PATH)
    lg_pack_levels(l, group);
  else if (group->path == LG_TABLE_PATH)
    lg_pack_entries(l, group);
  else
    lg_pack_fields(l, group);
}

static void leave_as_floats(lg_lowering *l, const lg_group *restated) {
  for (int i = 0; i < l->group_count; i++) {
    lg_group *group = &l->groups[i];
    group->path = LG_FLOAT_PATH;
    group->obstacle = l->takes_floats                     ? LG_SHORT_BLOCKS
                      : restated[i].path == LG_FLOAT_PATH ? restated[i].obstacle
                                                          : LG_FLOAT_NEIGHBOUR;
    for (int j = 0; j < group->count; j++)
      group->codes[j] = LG_APPLY(l->graph, LG_TO_FLOAT, group->codes[j]);
  }
}

// Every group is packed, or none: a kernel prepares its activations either for integers or for floats.
void lg_choose_paths(lg_lowering *l) {
  lg_group *restated = lg_trace_alloc(l->graph, (size_t)l->group_count, sizeof *restated);
  lg_lower_reads(l);
  bool packs = !l->takes_floats;
  for (int i = 0; i < l->group_count; i++) {
    for (int j = 0; j < l->groups[i].count; j++)
      l->groups[i].order[j] = j;
    restated[i] = l->groups[i];
    if (!l->takes_floats)
      lg_restate(l, &restated[i]);
    packs &= restated[i].path != LG_FLOAT_PATH;
  }
  if (packs)
    l->groups = restated;
  else
    leave_as_floats(l, restated);
}

// The first packing finds the tables, and the second uses them where they then lie.
static void pack_all(lg_lowering *l) {
  const lg_group *restated = l->groups;
  l->groups = lg_trace_alloc(l->graph, (size_t)l->group_count, sizeof *l->groups);
  l->tables = lg_trace_alloc(l->graph, LG_TABLES_A_GROUP * (size_t)l->group_count, sizeof *l->tables);
  for (int pass = 0; pass == 0 || (pass == 1 && l->table_count); pass++) {
    for (int i = 0; i < l->group_count; i++) {
      l->groups[i] = restated[i];
      pack(l, &l->groups[i]);
    }
    lg_lay_out_tables(l);
  }
}

void lg_lower(lg_lowering *l) {
  lg_choose_paths(l);
  if (l->groups->path != LG_FLOAT_PATH)
    pack_all(l);
  lg_factor_scales(l);
}
