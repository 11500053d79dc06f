// Covers a run's reads with as few words as it can. No piece leaves its block, so no load passes a tensor's end.
#include "compiler/lower/lower.h"

#include <stdlib.h>

// A read starts at bit variable + bit. Reads of one family have the same field and the same variable part.
typedef struct {
  lg_expr *node, *variable, *value;
  lg_affine position;
  int family, bit, bits;
} bit_read;

static int by_family_and_bit(const void *first, const void *second) {
  const bit_read *x = first, *y = second;
  return x->family != y->family ? x->family - y->family : x->bit != y->bit ? x->bit - y->bit : x->bits - y->bits;
}

// The greatest value that a node takes in any run of the block; with a sign of -1, the least.
static int64_t extreme(const lg_lowering *l, lg_expr *node, int sign) {
  int64_t best = INT64_MIN;
  for (int64_t part = l->part->low; part <= l->part->high; part++) {
    int64_t value = sign * lg_evaluate(l->graph, node, l->part, part);
    best = value > best ? value : best;
  }
  return sign * best;
}

static bit_read describe(lg_lowering *l, lg_expr *node) {
  bit_read r = {.node = node, .position = lg_affine_of(node->args[0]), .bits = (int)node->b};
  lg_affine variable = r.position;
  variable.constant = 0;
  variable.constant = -extreme(l, lg_affine_node(l->graph, &variable), -1); // an offset is never negative
  r.variable = lg_affine_node(l->graph, &variable);
  r.bit = (int)(r.position.constant - variable.constant);
  return r;
}

static int size_for(int bits) {
  return bits <= 8 ? 1 : bits <= 16 ? 2 : 4;
}

static int region_bytes(const lg_lowering *l, const bit_read *r) {
  return r->node->a == LG_HEADER_FIELD ? l->header_bytes : l->block_bytes;
}

static int widest_piece(const lg_lowering *l, const bit_read *r) {
  return region_bytes(l, r) >= 4 ? 4 : region_bytes(l, r) >= 2 ? 2 : 1;
}

// The read's value, from two reads of half its bits if some lane would need more than one piece for it.
static lg_expr *narrowed(lg_lowering *l, lg_expr *node) {
  lg_trace *g = l->graph;
  bit_read r = describe(l, node);
  if (r.bits == 1 || r.bit % 8 + extreme(l, lg_field(g, r.variable, 0, 3), 1) + r.bits <= 8L * widest_piece(l, &r))
    return node;
  lg_expr low = *node, high = *node, *middle = LG_APPLY(g, LG_ADD, node->args[0], lg_int(g, r.bits / 2));
  low.b = r.bits / 2;
  high.b = r.bits - low.b;
  high.args = &middle;
  lg_expr *lower = narrowed(l, lg_make(g, &low)), *upper = narrowed(l, lg_make(g, &high));
  return LG_APPLY(g, LG_OR, lower, LG_APPLY(g, LG_SHL, upper, lg_int(g, low.b)));
}

static lg_expr *add_piece(lg_lowering *l, const bit_read *r, lg_expr *variable, int at, int bytes) {
  lg_expr *word =
      lg_input(l->graph, LG_INT, bytes == 4 ? INT32_MIN : 0, bytes == 4 ? INT32_MAX : lg_low_mask(8L * bytes));
  l->pieces[l->piece_count++] = (lg_piece){
      .word = word, .variable = variable, .at = at, .bytes = bytes, .in_header = r->node->a == LG_HEADER_FIELD};
  return word;
}

// The end of the last of the family's reads that fits below bit `limit`.
static int reach(const bit_read *reads, int count, int limit) {
  int end = 0;
  for (int i = 0; i < count && reads[i].family == reads[0].family; i++)
    if (!reads[i].value && reads[i].bit + reads[i].bits <= limit && reads[i].bit + reads[i].bits > end)
      end = reads[i].bit + reads[i].bits;
  return end;
}

// Gives reads[0] a piece, and with it each later read of its family that fits.
static void cover(lg_lowering *l, bit_read *reads, int count) {
  lg_trace *g = l->graph;
  const bit_read *first = reads;
  int region = region_bytes(l, first);
  lg_expr *variable = lg_field(g, first->variable, 3, 29), *shift = lg_field(g, first->variable, 0, 3);
  int slack = (int)extreme(l, shift, 1), room = region - (int)extreme(l, variable, 1), at = first->bit / 8;
  int end = reach(reads, count, 8 * (at + widest_piece(l, first)) - slack);
  int bytes = size_for(end + slack - 8 * at);
  int alignment = 1 << lg_trailing_zeros(variable->possible_bits | (uint32_t)l->block_alignment | (uint32_t)bytes);
  if (end + slack <= 8 * (at - at % alignment + bytes))
    at -= at % alignment;
  lg_expr *word;
  if (at + bytes <= room || (slack == 0 && room >= bytes)) {
    at = at + bytes <= room ? at : room - bytes;
    word = add_piece(l, first, variable, at, bytes);
  } else {
    // Only the last lanes would leave the block: they start earlier and shift further.
    lg_expr *wanted = LG_APPLY(g, LG_ADD, variable, lg_int(g, at));
    lg_expr *start = LG_APPLY(g, LG_MIN, wanted, lg_int(g, region - bytes));
    shift = LG_APPLY(g, LG_ADD, shift, LG_APPLY(g, LG_MUL, LG_APPLY(g, LG_SUB, wanted, start), lg_int(g, 8)));
    word = add_piece(l, first, start, 0, bytes);
  }
  word = LG_APPLY(g, LG_SHR, word, shift);
  for (int i = 0; i < count && reads[i].family == first->family; i++)
    if (!reads[i].value && reads[i].bit + reads[i].bits <= end)
      reads[i].value = lg_field(g, word, reads[i].bit - 8 * at, reads[i].bits);
}

static lg_exprs all_of(lg_lowering *l, lg_opcode op) {
  lg_exprs roots = {0};
  for (const lg_group *group = l->groups; group < l->groups + l->group_count; group++) {
    for (int i = 0; i < group->count; i++)
      lg_exprs_push(l->graph, &roots, group->codes[i]);
    lg_exprs_push(l->graph, &roots, group->scale);
    if (group->bias)
      lg_exprs_push(l->graph, &roots, group->bias);
  }
  return lg_collect(l->graph, &roots, op);
}

static void rewrite_groups(lg_lowering *l) {
  for (lg_group *group = l->groups; group < l->groups + l->group_count; group++) {
    for (int i = 0; i < group->count; i++)
      group->codes[i] = lg_rewrite(l->graph, group->codes[i]);
    group->scale = lg_rewrite(l->graph, group->scale);
    if (group->bias)
      group->bias = lg_rewrite(l->graph, group->bias);
  }
}

static void narrow_reads(lg_lowering *l) {
  lg_exprs wide = all_of(l, LG_READ), narrow = {0};
  for (size_t i = 0; i < wide.count; i++)
    lg_exprs_push(l->graph, &narrow, narrowed(l, wide.items[i]));
  lg_rewrite_begin(l->graph);
  for (size_t i = 0; i < narrow.count; i++)
    lg_rewrite_replace(l->graph, wide.items[i], narrow.items[i]);
  rewrite_groups(l);
}

// The piece that can come shifted as this field wants it, or NULL. A funnel has seven bits to spare.
static lg_piece *piece_to_shift(lg_lowering *l, const lg_expr *field) {
  if (field->args[0]->op != LG_SHR)
    return NULL;
  lg_expr *word = field->args[0]->args[0], *shift = field->args[0]->args[1];
  lg_exprs inputs = lg_collect(l->graph, &(lg_exprs){&shift, 1, 1}, LG_INPUT);
  if (inputs.count != 1 || inputs.items[0] != l->part || shift->low < 0 || shift->high > 7 ||
      shift->high + field->a + field->b > 32)
    return NULL;
  for (lg_piece *piece = l->pieces; piece < l->pieces + l->piece_count; piece++)
    if (piece->word == word && piece->bytes == 4 && !piece->in_header && (!piece->shift || piece->shift == shift))
      return piece;
  return NULL;
}

static void shift_pieces(lg_lowering *l) {
  lg_trace *g = l->graph;
  lg_exprs fields = all_of(l, LG_FIELD), shifted = {0};
  for (size_t i = 0; i < fields.count; i++) {
    lg_expr *field = fields.items[i];
    lg_piece *piece = piece_to_shift(l, field);
    if (piece && !piece->shift) {
      piece->shift = field->args[0]->args[1];
      piece->shifted = lg_input(g, LG_INT, INT32_MIN, INT32_MAX);
    }
    lg_exprs_push(g, &shifted, piece ? lg_field(g, piece->shifted, (int)field->a, (int)field->b) : NULL);
  }
  lg_rewrite_begin(g);
  for (size_t i = 0; i < fields.count; i++)
    if (shifted.items[i])
      lg_rewrite_replace(g, fields.items[i], shifted.items[i]);
  rewrite_groups(l);
}

void lg_lower_reads(lg_lowering *l) {
  lg_trace *g = l->graph;
  narrow_reads(l);
  lg_exprs nodes = all_of(l, LG_READ);
  int count = (int)nodes.count;
  bit_read *reads = lg_trace_alloc(g, nodes.count, sizeof *reads);
  for (int i = 0; i < count; i++) {
    reads[i] = describe(l, nodes.items[i]);
    int j = 0;
    while (reads[j].node->a != reads[i].node->a || !lg_affine_same_terms(&reads[j].position, &reads[i].position))
      j++;
    reads[i].family = j;
  }
  qsort(reads, nodes.count, sizeof *reads, by_family_and_bit);

  l->pieces = lg_trace_alloc(g, nodes.count, sizeof *l->pieces);
  for (int i = 0; i < count; i++)
    if (!reads[i].value)
      cover(l, reads + i, count - i);
  lg_rewrite_begin(g);
  for (int i = 0; i < count; i++)
    lg_rewrite_replace(g, reads[i].node, reads[i].value);
  rewrite_groups(l);
  if (l->funnels_words)
    shift_pieces(l);
}
