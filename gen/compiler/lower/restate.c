// Restates a group in the form that packs best. What its codes share moves to the scale, the bias or an offset. What is
// left is bit fields, or else a table of bytes if one can be found.
#include "compiler/lower/lower.h"

enum { MOST_VARIANT_BITS = 2 };

// The operand that is the same in every code, if all are this operation. `others` gets the other operand of each.
static lg_expr *shared_operand(const lg_group *group, lg_opcode op, int side, lg_expr **others) {
  const lg_expr *first = group->codes[0];
  for (int i = 0; i < group->count; i++) {
    const lg_expr *code = group->codes[i];
    bool may_wrap = code->type == LG_INT && code->low == INT32_MIN;
    if (code->op != op || code->args[side] != first->args[side] || may_wrap)
      return NULL;
    others[i] = code->args[1 - side];
  }
  return first->args[side];
}

static bool strip(lg_group *group, lg_opcode op) {
  for (int i = 0; i < group->count; i++)
    if (group->codes[i]->op != op)
      return false;
  for (int i = 0; i < group->count; i++)
    group->codes[i] = group->codes[i]->args[0];
  return true;
}

static void absorb(lg_trace *g, lg_group *group, lg_opcode op, int side, lg_expr *shared) {
  shared = LG_APPLY(g, LG_TO_FLOAT, shared);
  if (op == LG_MUL || op == LG_DIV) {
    group->scale = LG_APPLY(g, op, group->scale, shared);
    return;
  }
  lg_expr *term = LG_APPLY(g, LG_MUL, group->scale, op == LG_SUB && side == 1 ? LG_APPLY(g, LG_NEG, shared) : shared);
  group->bias = group->bias ? LG_APPLY(g, LG_ADD, group->bias, term) : term;
  if (op == LG_SUB && side == 0)
    group->scale = LG_APPLY(g, LG_NEG, group->scale);
}

// Moves one shared factor, or a float's shared term, out of the codes. This changes how a weight is rounded.
static bool move_shared_operand(lg_trace *g, lg_group *group) {
  static const lg_opcode ops[] = {LG_MUL, LG_DIV, LG_ADD, LG_SUB};
  bool is_float = group->codes[0]->type == LG_FLOAT;
  lg_expr *others[LG_MAX_GROUP];
  for (int o = 0; o < (is_float ? 4 : 1); o++)
    for (int side = ops[o] == LG_DIV; side < 2; side++) {
      lg_expr *shared = shared_operand(group, ops[o], side, others);
      if (!shared || shared->type != group->codes[0]->type)
        continue;
      absorb(g, group, ops[o], side, shared);
      for (int i = 0; i < group->count; i++)
        group->codes[i] = others[i];
      return true;
    }
  if (!is_float || !strip(group, LG_NEG))
    return false;
  group->scale = LG_APPLY(g, LG_NEG, group->scale);
  return true;
}

static bool are_ints(const lg_group *group) {
  for (int i = 0; i < group->count; i++)
    if (group->codes[i]->type != LG_INT)
      return false;
  return true;
}

// Moves what all codes of a group have in common into its offset.
static void split_offset(lg_trace *g, lg_group *group) {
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
    group->codes[i] = lg_affine_node(g, &remainder);
  }
}

static bool is_negation_of(const lg_expr *negated, const lg_expr *value) {
  bool from_zero = negated->op == LG_SUB && negated->args[0]->op == LG_CONSTANT && negated->args[0]->a == 0;
  return (negated->op == LG_NEG || from_zero) && negated->args[negated->count - 1] == value;
}

// The bit that is 1 where a condition holds, or else where it fails.
static lg_expr *as_bit(lg_trace *g, lg_expr *condition, bool holds) {
  bool tests_bit =
      (condition->op == LG_EQ || condition->op == LG_NE) && condition->args[1]->op == LG_CONSTANT &&
      condition->args[0]->type == LG_INT && __builtin_popcount(condition->args[0]->possible_bits) == 1 &&
      (condition->args[1]->a == 0 || condition->args[1]->possible_bits == condition->args[0]->possible_bits);
  if (!tests_bit)
    return LG_APPLY(g, LG_XOR, LG_APPLY(g, LG_TO_INT, condition), lg_int(g, !holds));
  lg_expr *word = condition->args[0];
  bool holds_if_set = (condition->op == LG_NE) == (condition->args[1]->a == 0);
  return LG_APPLY(g, LG_XOR, lg_field(g, word, lg_trailing_zeros(word->possible_bits), 1),
                  lg_int(g, holds_if_set != holds));
}

// The bit in a factor of 1 - 2 * bit, or NULL.
static lg_expr *bit_of_factor(lg_expr *factor) {
  factor = factor->op == LG_TO_FLOAT ? factor->args[0] : factor;
  lg_affine sum = factor->type == LG_INT ? lg_affine_of(factor) : (lg_affine){0};
  bool flips = sum.count == 1 && sum.constant == 1 && sum.terms->factor == -2 && sum.terms->value->possible_bits == 1;
  return flips ? sum.terms->value : NULL;
}

// Parts a code into a magnitude and the bit that negates it. Returns NULL if it has no such bit.
static lg_expr *split_sign(lg_trace *g, lg_expr *code, lg_expr **magnitude) {
  if (code->op == LG_NEGATE_IF) {
    *magnitude = code->args[0];
    return code->args[1];
  }
  for (int side = 0; side < 2; side++) {
    if (code->op == LG_SELECT && is_negation_of(code->args[1 + side], code->args[2 - side])) {
      *magnitude = code->args[2 - side];
      return as_bit(g, code->args[0], side == 0);
    }
    if (code->op == LG_MUL && bit_of_factor(code->args[side])) {
      *magnitude = code->args[1 - side];
      return bit_of_factor(code->args[side]);
    }
  }
  return NULL;
}

static void adopt(lg_trace *g, lg_group *group, const lg_whole_table *whole) {
  group->offset = LG_APPLY(g, LG_ADD, group->offset, lg_int(g, whole->offset));
  if (whole->bias != 0)
    absorb(g, group, LG_ADD, 1, lg_float(g, whole->bias));
  group->scale = LG_APPLY(g, LG_MUL, group->scale, lg_float(g, whole->unit));
  group->rounding = whole->error;
}

// Entries whose elements have signs of their own become what lg_pack_grid takes.
static lg_obstacle restate_as_signed_grid(lg_lowering *l, lg_group *group) {
  lg_trace *g = l->graph;
  lg_expr *magnitudes[LG_MAX_GROUP], *signs[LG_MAX_GROUP];
  for (int i = 0; i < group->count; i++)
    if (!(signs[i] = split_sign(g, group->codes[i], &magnitudes[i])))
      return LG_NO_OBSTACLE;
  lg_tabulation t;
  lg_whole_table whole;
  lg_obstacle obstacle = lg_tabulate(g, magnitudes, group->count, &t);
  if (obstacle || (obstacle = lg_make_whole(l, &t, true, &whole)))
    return obstacle;
  lg_group grid = *group;
  for (int i = 0; i < group->count; i++) {
    lg_expr *index = lg_whole_index(g, &t, t.indices[i]);
    lg_expr draft = {.op = LG_LOOKUP, .type = LG_INT, .width = 1, .count = 1, .args = &index};
    draft.a = t.elements[i];
    draft.data = whole.book;
    grid.codes[i] = LG_APPLY(g, LG_NEGATE_IF, lg_make(g, &draft), signs[i]);
  }
  if (!lg_is_grid(&grid))
    return LG_LONE_SIGNS;
  *group = grid;
  adopt(g, group, &whole);
  group->path = LG_GRID_PATH;
  return LG_NO_OBSTACLE;
}

static lg_obstacle restate_as_table(lg_lowering *l, lg_group *group) {
  lg_tabulation *t = lg_trace_alloc(l->graph, 1, sizeof *t);
  lg_whole_table whole;
  lg_obstacle obstacle = lg_tabulate(l->graph, group->codes, group->count, t);
  if (obstacle || !t->saves_work)
    return obstacle;
  if (t->variant_bits > MOST_VARIANT_BITS)
    return LG_TOO_MANY_VARIANTS;
  if (group->count % 4 || t->width > 16 || (t->width & (t->width - 1)))
    return LG_ODD_COUNT;
  if ((obstacle = lg_make_whole(l, t, false, &whole)))
    return obstacle;
  adopt(l->graph, group, &whole);
  group->tabulation = t;
  group->book = whole.book;
  group->path = lg_fits_registers(t) ? LG_REGISTER_PATH : LG_TABLE_PATH;
  return LG_NO_OBSTACLE;
}

// A table in memory takes a shared bit for nothing, and leaves the offset a constant. One in registers takes an
// instruction for every four levels, which pays only where an offset that varies is dear.
static void restate_ints(lg_lowering *l, lg_group *group) {
  lg_group fields = *group;
  split_offset(l->graph, &fields);
  lg_group split = fields, joined = *group;
  bool packs_as_it_is =
      lg_fit_bytes(fields.codes, fields.count) && !lg_has_lookups(l->graph, fields.codes, fields.count);
  fields.obstacle = restate_as_table(l, &split);
  if (split.path == LG_REGISTER_PATH && (!l->makes_pairs || split.offset->op == LG_CONSTANT)) {
    *group = split;
  } else if (packs_as_it_is && split.path != LG_REGISTER_PATH) {
    *group = fields;
  } else {
    (void)restate_as_table(l, &joined);
    bool is_as_good = joined.path != LG_FIELD_PATH && joined.rounding <= split.rounding;
    *group = is_as_good ? joined : split.path != LG_FIELD_PATH ? split : fields;
  }
}

void lg_restate(lg_lowering *l, lg_group *group) {
  lg_trace *g = l->graph;
  group->offset = lg_int(g, 0);
  while (strip(group, LG_TO_FLOAT) || (!l->is_exact && group->count > 1 && move_shared_operand(g, group)))
    continue;
  if (are_ints(group) && lg_is_grid(group)) {
    group->path = LG_GRID_PATH;
    return;
  }
  lg_group plain = *group;
  if (are_ints(group))
    restate_ints(l, group);
  else
    group->obstacle = restate_as_table(l, group);
  if (group->path != LG_FIELD_PATH)
    return;
  lg_obstacle obstacle =
      lg_has_lookups(g, plain.codes, plain.count) ? restate_as_signed_grid(l, &plain) : LG_NO_OBSTACLE;
  if (plain.path == LG_GRID_PATH)
    *group = plain;
  else if (obstacle)
    group->obstacle = obstacle;
  if (!are_ints(group) || (group->path == LG_FIELD_PATH && !lg_fit_bytes(group->codes, group->count))) {
    group->path = LG_FLOAT_PATH;
    group->obstacle = group->obstacle ? group->obstacle : LG_NOT_BYTES;
  }
}
