// Follows each bit of an int back through shifts, masks and disjoint sums, and builds words from such bits. A template
// speaks of one element at a time; this is what lets four of them come out of a single shift and mask.
#include "compiler/graph/graph.h"

enum { MAX_DEPTH = 10 };

static bool is_zero(lg_bit bit) {
  return !bit.source && !bit.position;
}

static lg_bits shifted(const lg_bits *bits, int left, uint32_t mask) {
  lg_bits result = {0};
  for (int i = 0; i < 32; i++)
    if (mask >> i & 1 && i - left >= 0 && i - left < 32)
      result.at[i] = bits->at[i - left];
  return result;
}

static lg_bits trace(lg_expr *node, int depth) {
  lg_bits result = {0};
  lg_opcode op = depth < MAX_DEPTH ? node->op : LG_INPUT;
  const lg_expr *right = node->count == 2 ? node->args[1] : NULL;
  bool by_constant = right && right->op == LG_CONSTANT;
  if (op == LG_FIELD || op == LG_EXTEND) {
    lg_bits inner = trace(node->args[0], depth + 1);
    result = shifted(&inner, (int)-node->a, lg_low_mask(node->b));
    for (int i = (int)node->b; op == LG_EXTEND && i < 32; i++)
      result.at[i] = (lg_bit){node, i};
  } else if (by_constant && (op == LG_AND || (op == LG_MUL && __builtin_popcount(right->possible_bits) == 1))) {
    lg_bits inner = trace(node->args[0], depth + 1);
    result = shifted(&inner, op == LG_MUL ? lg_trailing_zeros(right->possible_bits) : 0, node->possible_bits);
  } else if (right && (op == LG_ADD || op == LG_OR || op == LG_XOR) &&
             !(node->args[0]->possible_bits & right->possible_bits)) {
    lg_bits x = trace(node->args[0], depth + 1), y = trace(node->args[1], depth + 1);
    for (int i = 0; i < 32; i++)
      result.at[i] = right->possible_bits >> i & 1 ? y.at[i] : x.at[i];
  } else {
    for (int i = 0; i < 32; i++)
      if (node->possible_bits >> i & 1)
        result.at[i] = node->op == LG_CONSTANT ? (lg_bit){NULL, 1} : (lg_bit){node, i};
  }
  return result;
}

lg_bits lg_bits_of(lg_expr *node) {
  return trace(node, 0);
}

lg_bits lg_bits_join(lg_expr *const *values, int count, int bits, int stride, int first) {
  lg_bits result = {0};
  for (int i = 0; i < count; i++) {
    lg_bits value = lg_bits_of(values[i]);
    for (int j = 0, to = first + i * stride; j < bits && to < 32; j++, to++)
      if (!is_zero(value.at[j]))
        result.at[to] = value.at[j];
  }
  return result;
}

int lg_bits_moves(const lg_bits *bits, lg_bit_move moves[32], uint32_t *constant) {
  int count = 0;
  *constant = 0;
  for (int i = 0; i < 32; i++) {
    lg_bit bit = bits->at[i];
    if (!bit.source) {
      *constant |= (uint32_t)bit.position << i;
      continue;
    }
    int j = 0;
    while (j < count && (moves[j].source != bit.source || moves[j].shift != i - bit.position))
      j++;
    if (j == count)
      moves[count++] = (lg_bit_move){bit.source, i - bit.position, 0};
    moves[j].mask |= 1u << i;
  }
  return count;
}

lg_expr *lg_bit_move_node(lg_trace *g, lg_bit_move move) {
  lg_expr *moved =
      LG_APPLY(g, move.shift < 0 ? LG_SHR : LG_SHL, move.source, lg_int(g, move.shift < 0 ? -move.shift : move.shift));
  return LG_APPLY(g, LG_AND, moved, lg_int(g, move.mask));
}

// One multiplication makes several shifted copies of a short field, if they do not overlap. NULL if they would.
static lg_expr *spread(lg_trace *g, const lg_bit_move *moves, int count, lg_expr *source) {
  uint32_t used = 0, mask = 0, multiplier = 0;
  int copies = 0;
  for (int i = 0; i < count; i++)
    if (moves[i].source == source) {
      used |= moves[i].shift < 0 ? moves[i].mask << -moves[i].shift : moves[i].mask >> moves[i].shift;
      mask |= moves[i].mask;
      copies++;
    }
  if (copies < 3)
    return NULL;
  int first = lg_trailing_zeros(used), bits = lg_bit_length(used) - first;
  uint64_t taken = 0;
  for (int i = 0; i < count; i++)
    if (moves[i].source == source) {
      int to = first + moves[i].shift;
      if (to < 0 || taken & (uint64_t)lg_low_mask(bits) << to)
        return NULL;
      taken |= (uint64_t)lg_low_mask(bits) << to;
      multiplier |= 1u << to;
    }
  return LG_APPLY(g, LG_AND, LG_APPLY(g, LG_MUL, lg_field(g, source, first, bits), lg_int(g, multiplier)),
                  lg_int(g, mask));
}

lg_expr *lg_bits_node(lg_trace *g, const lg_bits *bits) {
  lg_bit_move moves[32];
  uint32_t constant;
  int count = lg_bits_moves(bits, moves, &constant);
  lg_expr *word = lg_int(g, constant);
  for (int i = 0; i < count; i++) {
    lg_expr *source = moves[i].source;
    if (!source)
      continue;
    lg_expr *copies = spread(g, moves + i, count - i, source);
    word = LG_APPLY(g, LG_OR, word, copies ? copies : lg_bit_move_node(g, moves[i]));
    for (int j = i; copies && j < count; j++)
      if (moves[j].source == source)
        moves[j].source = NULL;
  }
  return word;
}
