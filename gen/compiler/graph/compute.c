// One operation on known values, each as the 32 bits of an int, a float or a bool.
#include "compiler/graph/graph.h"

#include <math.h>
#include <string.h>

static float as_float(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static uint32_t bits_of(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static float from_f16(uint32_t bits) {
  int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
  float magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                                   : ldexpf((float)(exponent ? 1024 + fraction : 2 * fraction), exponent - 25);
  return bits & 0x8000 ? -magnitude : magnitude;
}

bool lg_can_compute(const lg_expr *node) {
  for (int i = 0; i <= node->count; i++) {
    const lg_expr *part = i < node->count ? node->args[i] : node;
    if (part->width != 1 || (part->type != LG_BOOL && part->type != LG_INT && part->type != LG_FLOAT))
      return false;
  }
  if (node->op == LG_TO_INT)
    return node->args[0]->type == LG_BOOL;
  return node->op == LG_LOOKUP || (node->op <= LG_FROM_BF16 && node->op != LG_FUNNEL && node->op != LG_LEADING_ZEROS);
}

static uint32_t on_floats(lg_opcode op, float x, float y, float z) {
  switch (op) {
  case LG_ADD:
    return bits_of(x + y);
  case LG_SUB:
    return bits_of(x - y);
  case LG_MUL:
    return bits_of(x * y);
  case LG_DIV:
    return bits_of(x / y);
  case LG_MIN:
    return bits_of(fminf(x, y));
  case LG_MAX:
    return bits_of(fmaxf(x, y));
  case LG_FMA:
    return bits_of(fmaf(x, y, z));
  case LG_NEG:
    return bits_of(-x);
  case LG_ABS:
    return bits_of(fabsf(x));
  case LG_EQ:
    return x == y;
  case LG_NE:
    return x != y;
  case LG_LT:
    return x < y;
  case LG_LE:
    return x <= y;
  default:
    return bits_of(x);
  }
}

static uint32_t of_one_int(const lg_expr *node, uint32_t x) {
  const lg_book *book = node->data;
  switch (node->op) {
  case LG_NEG:
    return -x;
  case LG_ABS:
    return (int32_t)x < 0 ? -x : x;
  case LG_POPCOUNT:
    return (uint32_t)__builtin_popcount(x);
  case LG_FIELD:
    return x >> node->a & lg_low_mask(node->b);
  case LG_EXTEND:
    return (x & lg_low_mask(node->b)) - ((x >> (node->b - 1) & 1) << (node->b - 1) << 1);
  case LG_TO_FLOAT:
    return bits_of((float)(int32_t)x);
  case LG_FROM_F16:
    return bits_of(from_f16(x));
  case LG_FROM_BF16:
    return x << 16;
  case LG_LOOKUP:
    return (uint32_t)book->values[(x < (uint32_t)book->entries ? x : 0) * book->width + node->a];
  default:
    return x;
  }
}

uint32_t lg_compute(const lg_expr *node, uint32_t x, uint32_t y, uint32_t z) {
  if (node->op == LG_CONSTANT)
    return (uint32_t)node->a;
  if (node->op == LG_SELECT)
    return x ? y : z;
  if (node->args[0]->type == LG_FLOAT)
    return on_floats(node->op, as_float(x), as_float(y), as_float(z));
  if (node->op == LG_NEGATE_IF)
    return y ? -x : x;
  if (node->count == 1)
    return of_one_int(node, x);
  return (uint32_t)lg_fold_integers(node->op, false, (int32_t)x, (int32_t)y);
}
