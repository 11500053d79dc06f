// Folds constants and brings nodes to one form: a constant operand stands on the right, a left shift by a constant is
// a product, and a right shift or a low mask is a field. Floats are never reassociated.
#include "compiler/graph/graph.h"

#include <math.h>

static bool is_constant(const lg_expr *node) {
  return node->op == LG_CONSTANT;
}
static bool is_power_of_two(int64_t value) {
  return value > 0 && !(value & (value - 1));
}

int64_t lg_fold_integers(lg_opcode op, bool wide, int64_t x, int64_t y) {
  uint64_t ux = wide ? (uint64_t)x : (uint32_t)x, uy = wide ? (uint64_t)y : (uint32_t)y, shift = uy % (wide ? 64 : 32);
  uint64_t divisor = uy ? uy : 1;
  const uint64_t results[] = {
      [LG_ADD] = ux + uy,      [LG_SUB] = ux - uy,         [LG_MUL] = ux * uy,
      [LG_DIV] = ux / divisor, [LG_MOD] = ux % divisor,    [LG_AND] = ux & uy,
      [LG_OR] = ux | uy,       [LG_XOR] = ux ^ uy,         [LG_SHL] = ux << shift,
      [LG_SHR] = ux >> shift,  [LG_MIN] = x < y ? ux : uy, [LG_MAX] = x > y ? ux : uy,
      [LG_EQ] = x == y,        [LG_NE] = x != y,           [LG_LT] = x < y,
      [LG_LE] = x <= y,        [LG_BELOW] = ux < uy,
  };
  return (int64_t)results[op];
}

static lg_expr *fold_integers(lg_trace *g, const lg_expr *draft, int64_t x, int64_t y) {
  if ((draft->op == LG_DIV || draft->op == LG_MOD) && y == 0)
    lg_trace_fail(g, "division by zero");
  return lg_constant(g, draft->type, lg_fold_integers(draft->op, draft->args[0]->type == LG_LONG, x, y));
}

static lg_expr *by_constant(lg_trace *g, lg_opcode op, lg_expr *x, int64_t y) {
  lg_type type = x->type;
  bool is_int = type == LG_INT;
  if ((y == 0 && (op == LG_ADD || op == LG_OR || op == LG_XOR || op == LG_SHR)) ||
      (y == 1 && (op == LG_MUL || op == LG_DIV)))
    return x;
  if (y == 0 && (op == LG_MUL || op == LG_AND))
    return lg_constant(g, type, 0);
  if (type == LG_BOOL)
    return op == LG_AND ? x : op == LG_OR ? lg_constant(g, type, 1) : NULL;
  if ((op == LG_ADD || op == LG_MUL) && x->op == op && is_constant(x->args[1]))
    return LG_APPLY(g, op, x->args[0], LG_APPLY(g, op, x->args[1], lg_constant(g, type, y)));
  if (op == LG_SUB)
    return LG_APPLY(g, LG_ADD, x, lg_constant(g, type, (int64_t)-(uint64_t)y));
  if (op == LG_SHL && y >= 0 && y < (is_int ? 32 : 63))
    return LG_APPLY(g, LG_MUL, x, lg_constant(g, type, (int64_t)1 << y));
  if (!is_int)
    return NULL;

  if (op == LG_SHR && y > 0 && y < 32)
    return lg_field(g, x, (int)y, 32 - (int)y);
  if (op == LG_AND && !(x->possible_bits & ~(uint32_t)y))
    return x;
  if (op == LG_AND && is_power_of_two(y + 1))
    return lg_field(g, x, 0, lg_bit_length((uint32_t)y));
  if (op != LG_DIV && op != LG_MOD)
    return NULL;
  if (x->low >= 0 && x->high < y)
    return op == LG_DIV ? lg_int(g, 0) : x;
  if (is_power_of_two(y))
    return op == LG_DIV ? LG_APPLY(g, LG_SHR, x, lg_int(g, lg_trailing_zeros((uint32_t)y)))
                        : LG_APPLY(g, LG_AND, x, lg_int(g, y - 1));
  return lg_affine_divide(g, op, x, y);
}

static lg_expr *decide_by_range(lg_trace *g, lg_opcode op, lg_expr *x, lg_expr *y) {
  bool at_most = x->high <= y->low, at_least = x->low >= y->high;
  bool less = x->high < y->low, greater = y->high < x->low;
  if ((op == LG_MIN || op == LG_MAX) && (at_most || at_least))
    return (op == LG_MIN) == at_most ? x : y;
  if ((op == LG_EQ || op == LG_NE) && (less || greater))
    return lg_constant(g, LG_BOOL, op == LG_NE);
  if (op == LG_LT && (less || at_least))
    return lg_constant(g, LG_BOOL, less);
  if (op == LG_LE && (at_most || greater))
    return lg_constant(g, LG_BOOL, at_most);
  return NULL;
}

static lg_expr *float_binary(lg_trace *g, lg_opcode op, lg_expr *x, lg_expr *y) {
  if (!is_constant(y))
    return NULL;
  int exponent;
  float value = lg_float_value(y);
  if (op == LG_MUL && is_constant(x))
    return lg_float(g, lg_float_value(x) * value);
  if ((op == LG_MUL && value == 1) || (op == LG_ADD && value == 0 && signbit(value)))
    return x;
  if (op == LG_DIV && frexpf(value, &exponent) == 0.5f && isnormal(1 / value))
    return LG_APPLY(g, LG_MUL, x, lg_float(g, 1 / value));
  return NULL;
}

static lg_expr *binary(lg_trace *g, const lg_expr *draft) {
  lg_opcode op = draft->op;
  lg_expr *x = draft->args[0], *y = draft->args[1];
  bool commutes = op == LG_ADD || op == LG_MUL || op == LG_AND || op == LG_OR || op == LG_XOR;
  if (commutes && is_constant(x) && !is_constant(y))
    return LG_APPLY(g, op, y, x);
  if (x->type == LG_FLOAT)
    return float_binary(g, op, x, y);
  if (is_constant(x) && is_constant(y))
    return fold_integers(g, draft, x->a, y->a);
  lg_expr *simpler = is_constant(y) ? by_constant(g, op, x, y->a) : NULL;
  return simpler || x->type != LG_INT ? simpler : decide_by_range(g, op, x, y);
}

// A field of (x >> n), for a run-time n: shift x's whole word, so that its neighbours share the shift.
static lg_expr *field_of_shift(lg_trace *g, const lg_expr *shift, int position, int bits) {
  lg_expr *x = shift->args[0];
  lg_affine amount = lg_affine_of(shift->args[1]);
  int64_t start = position + amount.constant;
  bool inside_field = x->op == LG_FIELD && shift->args[1]->high + position + bits <= x->b;
  if (amount.constant < 0 || (!inside_field && !amount.constant))
    return NULL;
  start += inside_field ? x->a : 0;
  amount.constant = 0;
  lg_expr *variable = lg_affine_node(g, &amount);
  if (variable->low < 0 || start + bits > 32)
    return NULL;
  return lg_field(g, LG_APPLY(g, LG_SHR, inside_field ? x->args[0] : x, variable), (int)start, bits);
}

static lg_expr *field(lg_trace *g, lg_expr *x, int position, int bits) {
  int length = lg_bit_length(x->possible_bits);
  if (is_constant(x) || position >= length || bits == 0)
    return lg_int(g, position < 32 ? x->possible_bits >> position & lg_low_mask(bits) : 0);
  if (position + bits > length)
    return lg_field(g, x, position, length - position);
  if (position == 0 && bits == length)
    return x;
  if (x->op == LG_SHR)
    return field_of_shift(g, x, position, bits);

  lg_bits all = lg_bits_of(x);
  lg_bit first = all.at[position];
  int run = 1;
  while (run < bits && all.at[position + run].source == first.source &&
         all.at[position + run].position == first.position + run)
    run++;
  if (first.source && first.source != x && run == bits)
    return lg_field(g, first.source, first.position, bits);

  if (x->op != LG_ADD && x->op != LG_MUL)
    return NULL;
  if (position == 0)
    return lg_affine_divide(g, LG_MOD, x, (int64_t)1 << bits);
  lg_expr *quotient = lg_affine_divide(g, LG_DIV, x, (int64_t)1 << position);
  return quotient ? lg_field(g, quotient, 0, bits) : NULL;
}

static lg_expr *conversion(lg_trace *g, const lg_expr *draft) {
  lg_expr *x = draft->args[0];
  bool same_bits = draft->op == LG_AS_INT || draft->op == LG_AS_FLOAT;
  if (x->type == draft->type)
    return x;
  if (same_bits && (x->op == LG_AS_INT || x->op == LG_AS_FLOAT))
    return x->args[0];
  if (!is_constant(x) || (draft->op == LG_TO_INT && x->type == LG_FLOAT))
    return NULL;
  if (draft->op == LG_TO_FLOAT)
    return lg_float(g, (float)x->a);
  return lg_constant(g, draft->type, draft->op == LG_TO_LONG ? (uint32_t)x->a : x->a);
}

// A vector that is put together from all of another's elements, in order, is that other one.
static lg_expr *whole_vector(const lg_expr *draft) {
  if (draft->count == 1)
    return draft->args[0];
  lg_expr *whole = draft->args[0]->op == LG_ELEMENT ? draft->args[0]->args[0] : NULL;
  for (int i = 0; whole && i < draft->count; i++)
    if (draft->args[i]->op != LG_ELEMENT || draft->args[i]->args[0] != whole || draft->args[i]->a != i)
      return NULL;
  return whole && whole->width == draft->count ? whole : NULL;
}

// A position may be any function of the lane's index, so every operation on ints must fold.
static lg_expr *fold_unary(lg_trace *g, const lg_expr *draft, int64_t x) {
  const lg_book *book = draft->data;
  switch (draft->op) {
  case LG_ABS:
    return lg_int(g, x < 0 ? -x : x);
  case LG_POPCOUNT:
    return lg_int(g, __builtin_popcount((uint32_t)x));
  case LG_EXTEND:
    return lg_int(g, (x & lg_low_mask(draft->b)) - ((x >> (draft->b - 1) & 1) << draft->b));
  case LG_LOOKUP:
    return x >= 0 && x < book->entries ? lg_constant(g, draft->type, book->values[x * book->width + draft->a]) : NULL;
  default:
    return NULL;
  }
}

static lg_expr *simplify(lg_trace *g, const lg_expr *draft) {
  if (draft->count == 0)
    return NULL;
  if (draft->op >= LG_ADD && draft->op <= LG_BELOW)
    return binary(g, draft);
  if (draft->op >= LG_TO_INT && draft->op <= LG_AS_FLOAT)
    return conversion(g, draft);
  lg_expr *x = draft->args[0], *last = draft->args[draft->count - 1];
  switch (draft->op) {
  case LG_ABS:
  case LG_POPCOUNT:
  case LG_EXTEND:
  case LG_LOOKUP:
    return is_constant(x) && x->type == LG_INT ? fold_unary(g, draft, x->a) : NULL;
  case LG_NEGATE_IF:
    return !is_constant(last) ? NULL : last->a ? LG_APPLY(g, LG_NEG, x) : x;
  case LG_SELECT:
    return is_constant(x) || draft->args[1] == last ? draft->args[x->a ? 1 : 2] : NULL;
  case LG_NEG:
    return x->type == LG_FLOAT ? NULL : LG_APPLY(g, LG_SUB, lg_constant(g, x->type, 0), x);
  case LG_FMA:
    return is_constant(last) && last->a == INT32_MIN ? LG_APPLY(g, LG_MUL, x, draft->args[1]) : NULL; // adds -0
  case LG_FIELD:
    return field(g, x, (int)draft->a, (int)draft->b);
  case LG_FUNNEL:
    return is_constant(last) && last->a % 32 == 0 ? x : NULL;
  case LG_OFFSET:
    return is_constant(last) && last->a == 0 ? x : NULL;
  case LG_VECTOR:
    return whole_vector(draft);
  case LG_ELEMENT:
    return x->op == LG_VECTOR ? x->args[draft->a] : x->width == 1 ? x : NULL;
  default:
    return NULL;
  }
}

lg_expr *lg_make(lg_trace *g, const lg_expr *draft) {
  lg_expr *node = simplify(g, draft);
  node = node ? node : lg_intern(g, draft);
  return node->type == LG_INT && node->low == node->high ? lg_int(g, node->low) : node;
}
