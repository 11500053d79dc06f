// The range of each int, and which of its bits can be set.
#include "compiler/graph/graph.h"

typedef struct {
  int64_t low, high;
  uint32_t bits;
} facts;

static const facts unknown = {INT32_MIN, INT32_MAX, UINT32_MAX};

uint32_t lg_low_mask(int64_t bits) {
  return bits >= 32 ? UINT32_MAX : ((uint32_t)1 << bits) - 1;
}
int lg_bit_length(uint32_t value) {
  return value ? 32 - __builtin_clz(value) : 0;
}
int lg_trailing_zeros(uint32_t value) {
  return value ? __builtin_ctz(value) : 32;
}

static int64_t least(int64_t x, int64_t y) {
  return x < y ? x : y;
}
static int64_t most(int64_t x, int64_t y) {
  return x > y ? x : y;
}
static facts between(int64_t low, int64_t high) {
  return (facts){low, high, UINT32_MAX};
}
static facts of_bits(uint32_t bits) {
  return (facts){INT32_MIN, INT32_MAX, bits};
}

static facts of_sum(const lg_expr *x, const lg_expr *y, bool subtract) {
  uint32_t either = x->possible_bits | y->possible_bits, aligned = ~lg_low_mask(lg_trailing_zeros(either));
  if (subtract)
    return (facts){x->low - y->high, x->high - y->low, aligned};
  return (facts){x->low + y->low, x->high + y->high, x->possible_bits & y->possible_bits ? aligned : either};
}

static facts of_product(const lg_expr *x, const lg_expr *y) {
  int64_t p = x->low * y->low, q = x->low * y->high, r = x->high * y->low, s = x->high * y->high;
  int zeros = lg_trailing_zeros(y->possible_bits);
  uint32_t bits = y->op == LG_CONSTANT && __builtin_popcount(y->possible_bits) == 1
                      ? x->possible_bits << zeros
                      : ~lg_low_mask(lg_trailing_zeros(x->possible_bits) + zeros);
  return (facts){least(least(p, q), least(r, s)), most(most(p, q), most(r, s)), bits};
}

static facts of_binary(lg_opcode op, const lg_expr *x, const lg_expr *y) {
  switch (op) {
  case LG_ADD:
  case LG_SUB:
    return of_sum(x, y, op == LG_SUB);
  case LG_MUL:
    return of_product(x, y);
  case LG_DIV:
    return x->low >= 0 && y->low > 0 ? between(x->low / y->high, x->high / y->low) : unknown;
  case LG_MOD:
    return y->low > 0 ? between(0, y->high - 1) : unknown;
  case LG_AND:
    return of_bits(x->possible_bits & y->possible_bits);
  case LG_OR:
  case LG_XOR:
    return of_bits(x->possible_bits | y->possible_bits);
  case LG_SHL:
    return x->low >= 0 && y->low >= 0 && y->high < 32 ? between(x->low << y->low, x->high << y->high) : unknown;
  case LG_SHR:
    return x->low >= 0 ? between(0, x->high) : unknown;
  case LG_MIN:
    return (facts){least(x->low, y->low), least(x->high, y->high), x->possible_bits | y->possible_bits};
  case LG_MAX:
    return (facts){most(x->low, y->low), most(x->high, y->high), x->possible_bits | y->possible_bits};
  case LG_SELECT:
    return (facts){least(x->low, y->low), most(x->high, y->high), x->possible_bits | y->possible_bits};
  case LG_NEGATE_IF:
    return between(least(x->low, -x->high), most(x->high, -x->low));
  default:
    return unknown;
  }
}

static facts of_node(const lg_expr *node) {
  switch (node->op) {
  case LG_CONSTANT:
    return (facts){node->a, node->a, (uint32_t)node->a};
  case LG_INPUT:
    return between(node->a, node->b);
  case LG_FIELD: {
    const lg_expr *x = node->args[0];
    uint32_t bits = x->possible_bits >> node->a & lg_low_mask(node->b);
    return x->low >= 0 ? (facts){0, x->high >> node->a, bits} : of_bits(bits);
  }
  case LG_READ:
    return of_bits(lg_low_mask(node->b));
  case LG_LOAD:
  case LG_TABLE_LOAD:
    return node->b ? of_bits(lg_low_mask(8 * node->b)) : unknown;
  case LG_EXTEND:
    return between(-((int64_t)1 << (node->b - 1)), ((int64_t)1 << (node->b - 1)) - 1);
  case LG_LOOKUP: {
    const lg_book *book = node->data;
    return between(book->low, book->high);
  }
  case LG_POPCOUNT:
  case LG_LEADING_ZEROS:
    return between(0, 32);
  case LG_TO_F16:
    return of_bits(0xffff);
  case LG_TO_INT:
    return node->args[0]->type == LG_BOOL ? between(0, 1) : unknown;
  case LG_ABS:
    return between(0, most(node->args[0]->high, -node->args[0]->low));
  default:
    return node->count >= 2 ? of_binary(node->op, node->args[node->count - 2], node->args[node->count - 1]) : unknown;
  }
}

void lg_infer_facts(lg_expr *node) {
  facts known = node->type == LG_INT && node->width == 1 ? of_node(node) : unknown;
  if (known.low < INT32_MIN || known.high > INT32_MAX)
    known = of_bits(known.bits); // it may wrap
  if (known.low >= 0)
    known.bits &= lg_low_mask(lg_bit_length((uint32_t)known.high));
  if (known.bits <= INT32_MAX)
    known = (facts){most(known.low, 0), least(known.high, known.bits), known.bits};
  node->low = known.low;
  node->high = known.high;
  node->possible_bits = known.bits;
}
