// The stages of lowering, and the choice of a packing for each group.
#include "compiler/lower/lower.h"

// Moves what all codes of a group have in common into its offset, and leaves the remainders in `rest`.
static void split_offset(lg_graph *g, lg_group *group, lg_node **rest) {
  lg_affine sums[LG_MAX_GROUP], common = {0};
  for (int i = 0; i < group->count; i++) {
    sums[i] = lg_affine_of(group->codes[i]);
    common.constant = i == 0 || sums[i].constant < common.constant ? sums[i].constant : common.constant;
  }
  for (int t = 0; group->count > 1 && t < sums[0].count; t++) {
    struct lg_term term = sums[0].terms[t];
    int sharing = 0;
    for (int i = 0; i < group->count; i++)
      sharing += lg_affine_factor(&sums[i], term.value) == term.factor;
    // A wide offset could overflow the integer sum that it is added to.
    if (sharing == group->count && term.value->low >= -128 && term.value->high <= 255)
      common.terms[common.count++] = term;
  }
  group->offset = lg_affine_node(g, &common);
  if (group->offset->low < -256 || group->offset->high > 256)
    group->offset = lg_int(g, 0);
  for (int i = 0; i < group->count; i++) {
    lg_affine remainder = lg_affine_of(LG_APPLY(g, LG_SUB, group->codes[i], group->offset));
    rest[i] = lg_affine_node(g, &remainder);
  }
}

static void pack(lg_lowering *l, lg_group *group) {
  bool all_ints = true;
  for (int i = 0; i < group->count; i++) {
    group->order[i] = i;
    all_ints &= group->codes[i]->type == LG_INT;
  }
  if (!all_ints || lg_pack_grid(l, group))
    return;
  lg_node *rest[LG_MAX_GROUP];
  split_offset(l->graph, group, rest);
  if (!lg_pack_levels(l, group, rest))
    lg_pack_fields(l, group, rest);
}

// Packs every group, or none: a kernel prepares its activations either for integers or for floats.
static void pack_all(lg_lowering *l) {
  bool packed = true;
  for (int i = 0; i < l->group_count && packed; i++) {
    l->groups[i].word_count = 0;
    pack(l, &l->groups[i]);
    packed = l->groups[i].word_count > 0;
  }
  for (int i = 0; i < l->group_count && !packed; i++) {
    lg_group *group = &l->groups[i];
    group->word_count = group->shift = l->table_count = 0;
    for (int j = 0; j < group->count; j++) {
      group->order[j] = j;
      group->codes[j] = LG_APPLY(l->graph, LG_TO_FLOAT, group->codes[j]);
    }
  }
}

void lg_lower(lg_lowering *l) {
  l->tables = lg_graph_alloc(l->graph, LG_TABLES_A_GROUP * (size_t)l->group_count, sizeof *l->tables);
  lg_lower_reads(l);
  pack_all(l); // finds the tables
  lg_lay_out_tables(l);
  pack_all(l); // uses them where they now lie
  lg_factor_scales(l);
}
